"""Signs, in a trained model, that it was not trained as its author meant. Each is a row of the table of checks."""

import inspect
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parameter import is_lazy

from nodebench.errors import MINOR, some
from nodebench.models.base import GraphModel
from nodebench.models.batching import sample_of
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.ops.sparse import SparseMatrix
from nodebench.models.process_state import seed_everything
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task, input_matrix
from nodebench.models.torch_internals import components
from nodebench.models.user.adapter import PlainModel, unwrapped
from nodebench.models.user.broadcasting import Spy

UNCALLED_HOOKS = ("configure_optimizers", "training_step", "pretrain")
GRAVE_SHARE = 0.25  # of the parameters, if they are never trained
# By autograd's names for them.
BOUNDING = {
    "Relu": "a ReLU",
    "Hardtanh": "a ReLU6 or hardtanh",
    "Sigmoid": "a sigmoid",
    "Tanh": "a tanh",
    "Softmax": "a softmax",
}
PASSED_OVER = {"LogSoftmax", "View", "Clone", "Alias", "Squeeze", "Unsqueeze", "ToCopy", "ConstantPadNd"}


@dataclass(frozen=True)
class Trained:
    """A method or a module that has taken a training step or more."""

    spec: ModelSpec
    task: Task


@dataclass(frozen=True)
class TrainedModule(Trained):
    """A module, with the graph as it was before the module got its copy, and the parameters that were updated."""

    model: GraphModel
    original: Callable[[], PreparedGraph]
    updated: Collection[Tensor]


def unregistered_layers(module: TrainedModule) -> str | None:
    """Layers in a plain container, where no optimiser finds them."""
    registered = set(module.model.parameters())
    for layer in module.model.modules():
        for name, value in vars(layer).items():
            items = list(value.values()) if isinstance(value, dict) else value
            if isinstance(items, list | tuple) and any(_parameters(item) - registered for item in items):
                place = f"{type(layer).__name__}.{name}"
                return f"the layers in {place} would never be trained. Use nn.ModuleList or nn.ParameterList"
    return None


def _parameters(item: object) -> set[nn.Parameter]:
    if isinstance(item, nn.Module):
        return set(item.parameters())
    return {item} if isinstance(item, nn.Parameter) else set()


def untrained_parameters(module: TrainedModule) -> str | None:
    """Parameters without a gradient or a group. Published models often keep a few for options that are off."""
    named = unwrapped(module.model).named_parameters()
    learnt = {name: p for name, p in named if p.requires_grad and not is_lazy(p)}
    if not (names := [name for name, parameter in learnt.items() if parameter not in module.updated]):
        return None
    share = sum(learnt[name].numel() for name in names) / max(1, sum(p.numel() for p in learnt.values()))
    if share < GRAVE_SHARE:
        return f"{MINOR}some parameters are never trained: {some(names)}"
    return f"{share:.0%} of its parameters are never trained: {some(names)}"


@torch.no_grad()
def unsteady_evaluation(module: TrainedModule) -> str | None:
    """Two evaluations whose outputs differ, with the cause. A GPU may round them differently."""
    made: list[str] = []
    dropped = []

    def see(name: str, args: object, keywords: dict[str, Any]) -> None:
        dropped.append("dropout" in name and keywords.get("training") and keywords.get("p"))

    def same_as_first(seed: int) -> bool:
        seed_everything(seed)
        tolerance = 0 if first.is_cpu else 1e-3
        return torch.allclose(first, module.model(graph), rtol=tolerance, atol=tolerance, equal_nan=True)

    seed_everything(0)
    first = module.model.eval()(graph := module.task.example).clone()
    with register_module_parameter_registration_hook(lambda layer, *_: made.append(type(layer).__name__)):
        if same_as_first(seed=1):
            return None
    if made:
        return f"forward builds a new {made[0]} at each call, which is never trained. Build it in __init__"
    if not same_as_first(seed=0):
        return "two evaluations differ. It changes its state in evaluation, or draws from its own generator"
    with suppress(Exception), Spy(see):  # eagerly, since acceleration has a dropout of its own
        PlainModel(unwrapped(module.model), module.task)(sample_of(graph))
    if any(dropped):
        return "two evaluations differ, since dropout stays on. Give it training=self.training"
    return f"{MINOR}it draws random numbers in evaluation, so its score is that of one draw"


@torch.enable_grad()
def last_activation(module: TrainedModule) -> str | None:
    """An activation at the end that bounds the logits, or mixes the nodes. It is read off autograd's graph."""
    model, graph = module.model.eval(), module.task.example
    if isinstance(model, PlainModel) and model.prediction(graph).kind not in (None, "logits"):
        return None
    outputs = model(graph)
    if warning := module.task.target.misshapen(outputs.detach()):
        return warning
    step = outputs.grad_fn
    while step and (name := step.name().partition("Backward")[0]) in PASSED_OVER:
        step = step.next_functions[0][0]
    is_regression = module.task.target.standardized is not None  # whose values may well have bounds
    if step and name in BOUNDING and not is_regression:
        return f"forward ends in {BOUNDING[name]}, which bounds the logits and can cost many points. Leave it out"
    return None


def ignored_offers(module: TrainedModule) -> str | None:
    """What a plain module has that looks like a hook, and is none."""
    if not isinstance(model := module.model, PlainModel):
        return None
    own = model.module
    if hooks := [name for name in UNCALLED_HOOKS if inspect.isroutine(getattr(own, name, None))]:
        return f"{hooks[0]}() is never called. The methods that are used are loss() and parameter_groups()"
    if model.loss_call is None and callable(getattr(own, "loss", None)):
        return "self.loss is not used. To replace the loss, write a method loss(self, output, y, train_mask)"
    methods = (name for name, value in vars(type(own)).items() if inspect.isfunction(value))
    losses = [name for name in methods if "loss" in name.lower()]
    if losses and model.loss_call is None and not model.has_auxiliary_loss:
        return f'{losses[0]}() is not used. Return its result as "auxiliary_loss", or call it in a method named loss'
    if late := [name for name in ("train_defaults", "search_space") if name in vars(own)]:
        return f"self.{late[0]} is set too late to be used. Make it an attribute of the class"
    return None


def changed_graph(module: TrainedModule) -> str | None:
    """A change to the graph in place, also one that torch does not notice, such as one through `.data`."""
    if (task := module.task).sampling:  # each batch is a copy
        return None

    def tensors(graph: PreparedGraph) -> list[Tensor]:
        x = graph.x.values if isinstance(graph.x, SparseMatrix) else graph.x
        matrices = [input_matrix(graph, kind) for kind in task.inputs.values()]
        values = (components(each)[-1] for each in [*graph.attributes.values(), *matrices])
        return [x, *graph.arcs.values(), *values]

    original = module.original()
    pairs = list(zip(tensors(task.graph), tensors(original), strict=True))
    if isinstance(original.x, SparseMatrix) and "dense_x" in vars(task.graph):
        pairs.append((task.graph.dense_x, original.x.to_dense()))
    if all(torch.equal(a, b) or torch.equal(a.nan_to_num(), b.nan_to_num()) for a, b in pairs):
        return None
    return "it changes the graph in place, so each epoch sees what the last one left. Clone the tensor first"


def reseeded(method: Trained) -> str | None:
    if torch.initial_seed() != method.task.method_seed and "seed" not in method.spec.signature.supplied:
        return "it seeds torch itself. If that is with a fixed number, all seeds give one run: take an argument seed"
    return None


def unread(spec: ModelSpec, task: Task, names: Iterable[str]) -> set[str]:
    """Those of the names that only `args` carries, and that were never read. After a copy there is no telling."""
    if not spec.signature.takes_namespace or {"__dict__", "__reduce_ex__"} & task.args._read:
        return set()
    return set(names) - task.args._read - set(spec.signature.names)


def unread_settings(trained: Trained) -> str | None:
    if never_read := sorted(unread(trained.spec, trained.task, trained.task.settings)):
        return f"it never reads {some(f'args.{name}' for name in never_read)}, so that has no effect"
    return None
