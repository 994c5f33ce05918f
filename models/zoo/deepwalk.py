"""DeepWalk: Perozzi et al. 2014, arXiv 1403.6652, with negative sampling for its hierarchical softmax."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from nodebench.models.base import BEST_OF_ALL_EPOCHS, Classified, Count, Positive
from nodebench.models.ops import Linear, PreparedGraph, linear
from nodebench.models.registry import register

WALKS_PER_STEP = 128
NOISE_NODES = 64  # drawn once a step and shared by its walks, so that the negatives are one matrix product


@register("deepwalk")
class DeepWalk(Classified):
    """Skip-gram embeddings of random walks, then logistic regression. It never reads the features.

    The embeddings belong to the training graph, so edges that change later have no effect.
    """

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 300, "lr": 0.01, "weight_decay": 5e-4}
    uses_edges = False
    ignores = ("direction", "weights")
    batch_kinds = ()
    cost = 20.0
    embeddings: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 128,
        walks: Count = 20,
        length: Annotated[int, Field(ge=2, le=1000)] = 40,
        context: Count = 10,
        negatives: Count = 5,
        pretrain_lr: Positive = 0.01,
    ) -> None:
        super().__init__()
        self.classifier = Linear(hidden, out_channels)
        self.register_buffer("embeddings", torch.empty(0, hidden))
        self.walks = walks
        self.length = length
        self.context = context
        self.negatives, self.pretrain_lr = negatives, pretrain_lr

    def pretrain(self, graph: PreparedGraph) -> None:
        nodes, hidden = graph.num_nodes, self.embeddings.shape[1]
        centres = ((torch.rand(nodes, hidden, device=graph.device) - 0.5) / hidden).requires_grad_()
        contexts = torch.zeros_like(centres, requires_grad=True)
        degree = graph.undirected.neighbour_mean.pattern.indptr.diff()  # how often a walk visits each node
        noise = (degree + 1e-9) ** 0.75
        starts = torch.cat([torch.randperm(nodes, device=graph.device) for _ in range(self.walks)])
        optimizer = torch.optim.Adam([centres, contexts], self.pretrain_lr, fused=True)
        steps = math.ceil(len(starts) / WALKS_PER_STEP)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for batch in starts.split(WALKS_PER_STEP):
            optimizer.zero_grad()
            walks = random_walks(graph, batch, self.length)
            drawn = noise.multinomial(NOISE_NODES, replacement=True)
            self.skip_gram(centres, contexts, walks, drawn).backward()
            optimizer.step()
            schedule.step()
        self.embeddings = normalize(centres.detach())

    def skip_gram(self, centres: Tensor, contexts: Tensor, walks: Tensor, noise: Tensor) -> Tensor:
        """The mean over pairs within `context` steps of −log σ(u·v) − k · mean log σ(−u·n) over noise nodes n."""
        visited = walks.flatten()
        u, v = (table.index_select(0, visited).view(*walks.shape, -1) for table in (centres, contexts))
        step = torch.arange(walks.shape[1], device=walks.device)
        near = ((step[:, None] - step).abs() <= self.context).float().fill_diagonal_(0)
        attraction = (logsigmoid(u @ v.transpose(1, 2)) * near).sum(dim=2)
        repulsion = logsigmoid(-linear(u.flatten(0, 1), contexts[noise].T)).mean(dim=1).view(walks.shape)
        return -(attraction + self.negatives * near.sum(dim=1) * repulsion).sum() / (len(walks) * near.sum())

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.embeddings

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        return self.classifier(self.embeddings[nodes])


def random_walks(graph: PreparedGraph, starts: Tensor, length: int) -> Tensor:
    """(walks, length) nodes. A walk from an isolated node stays there."""
    pattern = graph.undirected.neighbour_mean.pattern
    if not len(pattern.indices):
        return starts[:, None].repeat(1, length)
    visited = [starts]
    for _ in range(length - 1):
        here = visited[-1]
        first, degree = pattern.indptr[here], pattern.indptr[here + 1] - pattern.indptr[here]
        pick = first + torch.randint(1 << 62, here.shape, device=here.device) % degree.clamp(min=1)
        neighbour = pattern.indices[pick.clamp(max=len(pattern.indices) - 1)]
        visited.append(torch.where(degree > 0, neighbour, here))
    return torch.stack(visited, dim=1)
