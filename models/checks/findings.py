"""Signs that a user's model is not trained as its author meant. `check` and `run` show the same ones."""

import inspect
from collections.abc import Callable, Collection, Iterator

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parameter import is_lazy

from nodebench.datasets.targets import Target
from nodebench.errors import MINOR, some
from nodebench.models.base import GraphModel
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.ops.sparse import SparseMatrix
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Finding, Task, input_matrix
from nodebench.models.torch_internals import components
from nodebench.models.user.adapter import PlainModel, unwrapped
from nodebench.models.user.namespace import unread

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


@torch.no_grad()
def review(
    spec: ModelSpec,
    model: GraphModel,
    task: Task,
    original: Callable[[], PreparedGraph],
    trained: Collection[Tensor],
) -> list[Finding]:
    """The warnings about a user's model that has taken a training step or more, the grave ones first.

    Args:
        original: gives the graph as it was before the model got its copy.
        trained: the parameters that have had a gradient.
    """
    if spec.built_in:
        return []
    with torch.enable_grad():  # for the sake of its last operations
        outputs = model.eval()(task.example)
    found = [
        Finding("shapes", last_activation(outputs, task.target)),
        Finding("shapes", "" if task.sampling else changed_graph(task, original())),
        Finding("gradients", unregistered_layers(model)),
        Finding("gradients", ignored_offers(model)),
        Finding("gradients", unread_settings(spec, task)),
        Finding("repeatability", unsteady_evaluation(model, task.example)),
        Finding("repeatability", unshipped_modules(spec)),
        Finding("gradients", untrained_parameters(model, trained)),
    ]
    return [*task.warnings, *own_seed(task, "dropout"), *(finding for finding in found if finding.text)]


def review_method(spec: ModelSpec, task: Task) -> list[Finding]:
    """The warnings about a method that has run."""
    found = [
        Finding("gradients", unread_settings(spec, task)),
        Finding("repeatability", unshipped_modules(spec)),
    ]
    if torch.initial_seed() != task.method_seed and "seed" not in spec.signature.supplied:
        text = "it seeds torch itself, so every seed gets the same random numbers. Take an argument seed, and use that"
        found.insert(0, Finding("repeatability", text))
    return [*task.warnings, *(finding for finding in found if finding.text)]


def unregistered_layers(model: GraphModel) -> str:
    """Layers in a plain container, where no optimiser finds them."""
    registered = set(model.parameters())
    for module in model.modules():
        for name, value in vars(module).items():
            if set(_contained_parameters(value)) - registered:
                place = f"{type(module).__name__}.{name}"
                return f"the layers in {place} would never be trained. Use nn.ModuleList or nn.ParameterList"
    return ""


def _contained_parameters(value: object) -> Iterator[nn.Parameter]:
    items = list(value.values()) if isinstance(value, dict) else value
    for item in items if isinstance(items, list | tuple) else ():
        if isinstance(item, nn.Module):
            yield from item.parameters()
        elif isinstance(item, nn.Parameter):
            yield item


def untrained_parameters(model: GraphModel, trained: Collection[Tensor]) -> str:
    """Parameters without a gradient or a group. Published models often keep a few for options that are off."""
    learnt = {
        name: p for name, p in unwrapped(model).named_parameters() if p.requires_grad and not is_lazy(p)
    }
    names = [name for name, parameter in learnt.items() if parameter not in trained]
    if not names:
        return ""
    share = sum(learnt[name].numel() for name in names) / max(1, sum(p.numel() for p in learnt.values()))
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return (
        f"{MINOR if share < GRAVE_SHARE else ''}{amount} of its parameters are never trained: {some(names)}"
    )


def unsteady_evaluation(model: GraphModel, graph: PreparedGraph) -> str:
    """Two evaluations whose outputs differ, with the cause. A GPU may round them differently."""
    made: list[str] = []
    first = model(graph)
    generator = _generator_state(graph.device)
    with register_module_parameter_registration_hook(lambda layer, *_: made.append(type(layer).__name__)):
        second = model(graph)
    tolerance = 0 if first.is_cpu else 1e-3
    if torch.allclose(first, second, rtol=tolerance, atol=tolerance, equal_nan=True):
        return ""
    if made:
        return f"forward builds a new {made[0]} at each call, which is never trained. Build it in __init__"
    if not torch.equal(generator, _generator_state(graph.device)):
        return (
            "two evaluations differ, since it draws random numbers. Does dropout get training=self.training?"
        )
    return (
        "two evaluations differ. It changes its own state in evaluation, or draws from a generator of its own"
    )


def _generator_state(device: torch.device) -> Tensor:
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


def last_activation(outputs: Tensor, target: Target) -> str:
    """An activation at the end that bounds the logits, or mixes the nodes. It is read off autograd's graph."""
    if warning := target.misshapen(outputs.detach()):
        return warning
    step = outputs.grad_fn
    while step and (name := step.name().partition("Backward")[0]) in PASSED_OVER:
        step = step.next_functions[0][0]
    if step and name in BOUNDING:
        return f"forward ends in {BOUNDING[name]}, which bounds the logits and can cost many points. Leave it out"
    return ""


def unshipped_modules(spec: ModelSpec) -> str:
    if not spec.unshipped:
        return ""
    return (
        f"it imports {some(spec.unshipped)} only as it runs, so an edit there is not noticed and a cluster lacks it. "
        "Import it at the top of the file"
    )


def ignored_offers(model: GraphModel) -> str:
    """What a plain module has that looks like a hook, and is none."""
    if not isinstance(model, PlainModel):
        return ""
    module = model.module
    if hooks := [name for name in UNCALLED_HOOKS if inspect.isroutine(getattr(module, name, None))]:
        return f"{hooks[0]}() is never called. The methods that are used are loss() and parameter_groups()"
    if model.loss_call is None and callable(getattr(module, "loss", None)):
        return "self.loss is not used. To replace the loss, write a method loss(self, output, y, train_mask)"
    losses = [
        name
        for name, value in vars(type(module)).items()
        if "loss" in name.lower() and inspect.isfunction(value)
    ]
    if losses and model.loss_call is None and not model.has_auxiliary_loss:
        return f"{losses[0]}() is not used. Return its result from forward, or call it in a method named loss"
    if late := [name for name in ("train_defaults", "search_space") if name in vars(module)]:
        return f"self.{late[0]} is set too late to be used. Make it an attribute of the class"
    return ""


def changed_graph(task: Task, original: PreparedGraph) -> str:
    """A change to the graph in place, also one that torch does not notice, such as one through `.data`."""

    def tensors(graph: PreparedGraph) -> list[Tensor]:
        x = graph.x.values if isinstance(graph.x, SparseMatrix) else graph.x
        matrices = (components(input_matrix(graph, kind))[-1] for kind in task.inputs.values())
        attributes = (components(value)[-1] for value in graph.attributes.values())
        return [x, *graph.arcs.values(), *attributes, *matrices]

    pairs = list(zip(tensors(task.graph), tensors(original), strict=True))
    if isinstance(original.x, SparseMatrix) and "dense_x" in vars(task.graph):
        pairs.append((task.graph.dense_x, original.x.to_dense()))
    if all(
        a.shape == b.shape and (torch.equal(a, b) or torch.equal(a.nan_to_num(), b.nan_to_num()))
        for a, b in pairs
    ):
        return ""
    return "it changes the graph in place, so each epoch sees what the last one left. Clone the tensor first"


def own_seed(task: Task, purpose: str) -> list[Finding]:
    """A call that has seeded torch since we did so for `purpose`: init or dropout."""
    if torch.initial_seed() == task.seed_for(purpose):
        return []
    same = "initial weights" if purpose == "init" else purpose
    text = f"it seeds torch itself, so every seed gets the same {same}. Remove that call: each run is seeded for you"
    return [Finding("repeatability", text)]


def unread_settings(spec: ModelSpec, task: Task) -> str:
    """The settings that only the `args` namespace carries, and that the model has not read."""
    names = [name for name in task.settings if name not in spec.signature.names]
    if spec.signature.takes_namespace and (never_read := unread(task.args, names)):
        return f"it never reads {some(f'args.{name}' for name in never_read)}, so that has no effect"
    return ""
