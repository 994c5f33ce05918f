"""Small random models, composed of torch and PyG operations, whose behaviour changes by epoch."""

import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric import utils

WIDTH, EPOCHS = 6, 3
W = WIDTH


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return -0.5 * grad


# The ways to write to a tensor: each gives something that shares its memory.
ALIASES = [
    lambda t: t.detach(),
    lambda t: t.data,
    lambda t: t.detach().cpu().numpy(),
    lambda t: np.asarray(t.detach()[:]),
    lambda t: np.from_dlpack(t.detach()),
    lambda t: torch.from_dlpack(torch.utils.dlpack.to_dlpack(t.detach())),
    lambda t: torch.empty(0, dtype=t.dtype).set_(
        t.untyped_storage(), t.storage_offset(), t.shape, t.stride()
    ),
]


def hook(step, t):
    t.register_hook(lambda grad: 0.3 * grad + 0.01)


def hook_on_node(step, t):
    t.grad_fn.register_prehook(lambda grads: tuple(None if grad is None else -2 * grad for grad in grads))


def hook_on_same(step, t):
    hook(step, t.to("cpu", torch.float32))


def retain(step, t):
    t.retain_grad()
    step.retained.append(t)


def penalise(step, t):
    step.penalised.append(t)
    t.grad_fn.name()


WATCHES = [hook, hook_on_node, hook_on_same, retain, penalise]


class Step:
    """What one call of the model shares among its layers."""

    def __init__(self, epoch, x, edge_index, weight, second_order):
        self.epoch, self.x, self.edge_index, self.weight = epoch, x, edge_index, weight
        self.second_order, self.recomputed = second_order, False
        self.retained, self.penalised = [], []


class Quirk:
    """From some epoch on, something unusual is done to a tensor."""

    def __init__(self, rng, chance=0.35):
        self.start = rng.randrange(EPOCHS) if rng.random() < chance else EPOCHS
        self.kind = rng.choice(["watch", "watch", "write", "write", "read", "reverse", "detach", "no_grad"])
        self.watch, self.alias = rng.choice(WATCHES), rng.choice(ALIASES)

    def __call__(self, step, t):
        if step.epoch < self.start:
            return t
        match self.kind:
            case "watch" if t.requires_grad and not step.recomputed:
                self.watch(step, t)
            case "write":
                t = t.clone()
                self.alias(t)[::2] *= 0.5
            case "read":
                return t + float(self.alias(t).sum()) / t.numel()
            case "reverse":
                return Reversed.apply(t)
            case "detach":
                return t + 0.5 * t.detach()
            case "no_grad":
                with torch.no_grad():
                    half = 0.5 * t
                return t + half
        return t

    def overwrite(self, step, t):
        """Of a tensor that has been used, and that no gradient depends on."""
        if step.epoch >= self.start:
            self.alias(t)[1::2] = 0


class Own(pyg.MessagePassing):
    def __init__(self, rng):
        super().__init__(aggr=rng.choice(["sum", "mean"]))
        self.linear, self.gate = nn.Linear(W, W), nn.Linear(2 * W, 1)
        self.form, self.quirks = rng.randrange(5), [Quirk(rng), Quirk(rng)]

    def forward(self, step, h):
        return self.propagate(step.edge_index, h=h, step=step)

    def message(self, h_i, h_j, step, index):
        h_j = self.quirks[0](step, h_j)
        if self.form == 1:
            h_j = step.weight[:, None] * h_j
        elif self.form == 2:
            h_j = self.linear(h_j) * 0.7
        elif self.form >= 3:
            scores = self.gate(torch.cat([h_i, h_j], dim=1))
            h_j = h_j * (scores.tanh() if self.form == 3 else utils.softmax(scores, index).mul_(2))
        return self.quirks[1](step, h_j)


class ByHand(nn.Module):
    """Gathers, and then may overwrite what it gathered from, or watch the rows after they were summed."""

    def __init__(self, rng):
        super().__init__()
        self.form, self.rows, self.after = rng.randrange(4), Quirk(rng), Quirk(rng, 0.6)
        self.late = Quirk(rng, 0.05)

    def forward(self, step, h):
        source, target = step.edge_index.clone()
        nodes = h.clone()
        rows = self.rows(step, nodes[source])
        self.after.overwrite(step, nodes)
        if not rows.requires_grad and not step.weight.requires_grad:
            weight = step.weight.clone()
            rows = rows * weight[:, None]
            self.after.overwrite(step, weight)
        if self.form == 0:
            out = utils.scatter(rows, target, 0, len(h), "mean")
        elif self.form == 1:
            out = h.new_zeros(h.shape).index_add_(0, target, rows)
        elif self.form == 2:
            out = torch.zeros(h.shape).scatter_add_(0, target[:, None].expand_as(rows), rows)
        else:
            out = utils.scatter(rows.tanh(), target, 0, len(h)) + utils.scatter(rows, target, 0, len(h))
        if step.epoch >= self.late.start and rows.requires_grad and not step.recomputed:
            self.late.watch(step, rows)
        return out


class Rewired(nn.Module):
    """Uses its own edges twice, and may change them in between through an alias that it took before."""

    def __init__(self, rng):
        super().__init__()
        self.conv, self.change = pyg.GCNConv(W, W), Quirk(rng, 0.8)

    def forward(self, step, h):
        edges, weight = step.edge_index.clone(), step.weight.detach().clone()
        aliases = self.change.alias(edges), self.change.alias(weight)
        first = self.conv(h, edges, weight)
        if step.epoch >= self.change.start:
            aliases[0][1, ::3] = 0
            aliases[1][::2] = 2
        return first + self.conv(h, edges, weight)


class Library(nn.Module):
    WEIGHTED = [
        lambda: pyg.GCNConv(W, W),
        lambda: pyg.GraphConv(W, W, aggr="mean"),
        lambda: pyg.APPNP(2, 0.2),
        lambda: pyg.SGConv(W, W, K=2),
        lambda: pyg.ChebConv(W, W, K=2),
        lambda: pyg.TAGConv(W, W, K=2),
    ]
    UNWEIGHTED = [
        lambda: pyg.SAGEConv(W, W),
        lambda: pyg.GINConv(nn.Linear(W, W), train_eps=True),
        lambda: pyg.GATConv(W, W // 2, heads=2),
        lambda: pyg.GATConv(W, W),
        lambda: pyg.GATv2Conv(W, W // 2, heads=2),
        lambda: pyg.TransformerConv(W, W // 2, heads=2),
    ]

    def __init__(self, rng):
        super().__init__()
        make = rng.choice(self.WEIGHTED + self.UNWEIGHTED)
        self.conv, self.weighted, self.quirk = make(), make in self.WEIGHTED, Quirk(rng, 1)
        self.hooked = rng.choice(["message", "aggregate", "forward", "backward", None, None, None])

    def forward(self, step, h):
        if isinstance(self.conv, pyg.TransformerConv):
            h = h.tanh()  # with scores in the hundreds, its gradients are rounding alone, eager too
        handle = self.register(step) if self.hooked and step.epoch >= self.quirk.start else None
        try:
            return self.conv(h, step.edge_index, *([step.weight] if self.weighted else []))
        finally:
            if handle:
                handle.remove()

    def register(self, step):
        if self.hooked == "backward":
            return self.conv.register_full_backward_pre_hook(lambda _, grads: (0.5 * grads[0],))
        name = "forward" if self.hooked == "forward" else f"{self.hooked}_forward"
        return getattr(self.conv, f"register_{name}_hook")(lambda _, inputs, out: self.quirk(step, out))


class Dense(nn.Module):
    def __init__(self, rng):
        super().__init__()
        self.form, self.linear, self.wide = rng.randrange(6), nn.Linear(W, W), nn.Linear(2 * W, W)
        self.scale, self.after = nn.Parameter(torch.tensor(0.8)), Quirk(rng)

    def forward(self, step, h):
        match self.form:
            case 0:
                return self.linear(h).tanh()
            case 1:
                return self.wide(torch.cat([h, step.x], dim=1))
            case 2:
                copy = h.clone()
                total = copy - step.x / 2
                self.after.overwrite(step, copy)
                return self.scale * total + copy
            case 3:
                matrix = torch.sparse_coo_tensor(step.edge_index, step.weight.detach(), (len(h), len(h)))
                return torch.spmm(matrix, h) / 3
            case 4:
                return torch.addmm(step.x, h, self.linear.weight, alpha=0.5)
        with torch.autocast("cpu", enabled=step.epoch >= self.after.start):
            return h + self.linear(torch.ones(h.shape)).float()


class Block(nn.Module):
    """A layer, with dropout and a quirk, which from some epoch on may be recomputed in the backward pass."""

    def __init__(self, rng, only_recomputed_dropout):
        super().__init__()
        self.layer = rng.choice([Library, Library, Library, Own, Own, ByHand, ByHand, Rewired, Dense, Dense])(
            rng
        )
        self.quirk, self.dropout = Quirk(rng), rng.choice([0, 0.3, 0.5])
        self.recomputed_from, self.reentrant = rng.randrange(4 * EPOCHS), rng.random() < 0.5
        self.only_recomputed_dropout = only_recomputed_dropout

    def forward(self, step, h):
        if step.epoch < self.recomputed_from:
            step.recomputed = False
            return self.quirk(step, self.run(step, h, 0 if self.only_recomputed_dropout else self.dropout))

        def recomputed(h):
            step.recomputed = True
            return self.run(step, h, self.dropout)

        # Torch allows the reentrant kind no second derivatives, and no gradient to what it was not given.
        allowed = h.requires_grad and not step.second_order and not step.weight.requires_grad
        return checkpoint(recomputed, h, use_reentrant=self.reentrant and allowed)

    def run(self, step, h, p):
        return self.layer(step, F.dropout(h, p, self.training))


class RandomModel(nn.Module):
    """With `only_recomputed_dropout`, it must draw torch's masks even where the rules would draw their own."""

    def __init__(self, seed):
        super().__init__()
        rng = random.Random(seed)
        torch.manual_seed(seed)
        self.only_recomputed_dropout = rng.random() < 0.3
        self.blocks = nn.ModuleList(
            Block(rng, self.only_recomputed_dropout) for _ in range(rng.randint(2, 4))
        )
        self.last, self.edge_gate, self.first = nn.Linear(W, 3), nn.Parameter(torch.tensor(1.0)), Quirk(rng)
        self.learnt_from, self.dropped_from, self.penalty_from, self.saliency_from = (
            rng.randrange(times * EPOCHS) for times in (2, 3, 2, 4)
        )

    def forward(self, x, edge_index, weight, epoch):
        """The logits, a penalty on gradients, and the tensors whose gradients are retained."""
        if epoch >= self.dropped_from:
            edge_index, kept = utils.dropout_edge(edge_index, 0.3, training=self.training)
            weight = weight[kept]
        if epoch >= self.learnt_from:
            weight = (self.edge_gate * weight).sigmoid()
        if epoch >= self.saliency_from:
            x = x.detach().requires_grad_()
        salient = [x] if epoch >= self.saliency_from else []
        step = Step(epoch, x, edge_index, weight, second_order=self.training and epoch >= self.penalty_from)
        h = x if salient else self.first(step, x)
        hidden = []
        for block in self.blocks:
            hidden.append(h := block(step, h))
        logits, penalty = self.last(h), torch.zeros(())
        if step.second_order:
            inputs = [t for t in (*salient, hidden[0], self.edge_gate, *step.penalised) if t.requires_grad]
            slopes = torch.autograd.grad(
                logits.logsumexp(1).sum(), inputs, create_graph=True, allow_unused=True
            )
            penalty = sum((slope.square().mean() for slope in slopes if slope is not None), penalty)
        return logits, penalty, step.retained
