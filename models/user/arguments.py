"""What the arguments of a user's `forward`, `loss` or method get, by their names."""

import inspect
import re
from collections.abc import Collection, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

from nodebench.datasets.cleaning.label_leaks import why_withheld
from nodebench.errors import InputError, suggest
from nodebench.models.settings import FOR_METHODS, SYNONYMS, Signature
from nodebench.models.task import COUNTS, OF_A_BATCH, Task

# What can be supplied, and the names under which it can be asked for.
NAMES = {
    "x": "x features feats feat",
    "edge_index": "edge_index edge_idx edges adj adj_t",
    "edge_weight": "edge_weight edge_weights",
    "batch": "batch",
    "data": "data graph g",
    "y": "y labels label target",
    "train_mask": "train_mask",
    "train_idx": "train_idx idx_train",
    "epoch": "epoch",
}
MEANING = {name: what for what, names in NAMES.items() for name in names.split()}
# Further names, which say what they mean only as the first argument of `forward`.
AS_FIRST = {"batch": "data"} | dict.fromkeys("X h input inputs feature node_features node_feats".split(), "x")
BATCH_MEANING = {name: what for what in OF_A_BATCH for name in (what, OF_A_BATCH[what])}
OUTPUT = "the output of forward"

Names = Collection[str]


class Call(NamedTuple):
    """What a function gets: in order while that is possible, and after that by keyword."""

    positional: list[str]
    keyword: dict[str, str]

    @property
    def supplies(self) -> list[str]:
        return [*self.positional, *self.keyword.values()]


def bind_forward(module: Any, task: Task) -> Call:
    """What `forward` gets."""
    parameters = parameters_of(module, "forward")
    call = bind(module, "forward", task)
    if any(p.kind is p.VAR_POSITIONAL for p in parameters) and call.positional in ([], ["x"]):
        call = call._replace(positional=["x", "edge_index"])
    if unknown := [name for name in task.inputs if name not in call.supplies and "data" not in call.supplies]:
        hint = suggest(unknown[0], (p.name for p in parameters))
        raise InputError(f'inputs: forward has no argument "{unknown[0]}". {hint}')
    return call


def bind_method(signature: Signature, task: Task) -> dict[str, str]:
    """What a method's arguments get, by name: what a module's constructor or `forward` would, unless a setting wins."""
    settings, graph = task.settings, task.graph
    attributes = [*graph.attributes, *graph.edge_set.values, *(["loader"] if task.sampling else [])]
    given = [p for p in signature.parameters.values() if settings.get(p.name) is None]
    meanings = _by_name(given, [*task.inputs, *attributes, "loader"], task.withheld) | signature.supplied
    bound = {}
    for parameter in given:
        what = meanings.get(parameter.name)
        if what is None and _is_required(parameter) and parameter.name not in settings:
            raise InputError(
                f'it needs "{parameter.name}". Give that a default, or make it a setting in the suite. nodebench '
                f"supplies {', '.join(dict.fromkeys([*FOR_METHODS, 'loader', *SYNONYMS, *NAMES, *attributes]))}."
            )
        absent = what in ("edge_weight", "loader") and what not in attributes
        asks = _is_required(parameter) or (parameter.default is None and not absent)
        if what and what != "epoch" and (asks or parameter.name in signature.supplied):
            bound[parameter.name] = what
    return bound


def _way_out(name: str) -> str:
    if name == "adjs":
        return "PyG's old NeighborSampler made that list, one item a layer. Take edge_index, and give it to each layer."
    if re.search(r"(?i)adj|laplac|support|^(a|l|lap)(_hat|_norm|_t)?$", name):
        return f"For a sparse matrix, add inputs: {{{name}: gcn}} to its entry."
    if re.search("val|test", name):
        return "No model is told the validation or test nodes: nodebench scores them."
    return "Rename it if it is one of those, or give it a default, or make it an attribute of the graph."


def parameters_of(model: Any, method: str) -> list[Parameter]:
    """The parameters of a module's method, without `self`."""
    return list(inspect.signature(getattr(model, method)).parameters.values())


def _by_name(parameters: Sequence[Parameter], own: Names, withheld: Names) -> dict[str, str]:
    """What the names ask for, where that is known. Raises InputError for one that asks for what is withheld."""
    meanings = {p.name: p.name if p.name in own else MEANING.get(p.name, "") for p in parameters}
    for parameter in parameters:
        what = meanings[parameter.name]
        name = parameter.name if parameter.name in withheld else what
        optional_in_pyg = name in ("edge_weight", "edge_attr")
        asks = _is_required(parameter) or (parameter.default is None and not optional_in_pyg)
        if asks and name in withheld and what not in (*own, "y", "train_mask", "train_idx"):
            raise InputError(why_withheld(name))
    return {name: what for name, what in meanings.items() if what}


def _left_at_none(meanings: Names, attributes: Names) -> set[str]:
    """What an optional argument does not get. As in PyG, None stands for no weights, one graph and no sampling."""
    absent = {"batch", *(what for what in ("edge_weight", *OF_A_BATCH) if what not in attributes)}
    if "batch" in meanings:  # beside which batch_size counts graphs
        absent.add("batch_size")
    if all(what in meanings and what in attributes for what in ("edge_weight", "edge_attr")):
        absent.update(COUNTS)  # PyG's models cannot trim both
    return absent


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is parameter.empty


def bind(module: Any, method: str, task: Task) -> Call:
    """What `forward` or `loss` gets. The first argument of `loss` gets the output, unless it names something else."""
    parameters = [p for p in parameters_of(module, method) if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    attributes = task.extras
    meanings = BATCH_MEANING | _by_name(parameters, own := [*task.inputs, *attributes], task.withheld)
    first = parameters[0].name if parameters else ""
    if method == "loss":
        meanings.setdefault(first, OUTPUT)
    elif first in AS_FIRST and first not in own:
        meanings[first] = AS_FIRST[first]
    call = Call([], {})
    in_order = True
    left_at_none = _left_at_none([meanings.get(parameter.name, "") for parameter in parameters], attributes)
    for parameter in parameters:
        what = meanings.get(parameter.name)
        if not _is_required(parameter):
            redundant = what in left_at_none or what in call.supplies
            is_option = parameter.default is not None and what != "epoch"
            what = None if redundant or is_option else what
        elif what is None or what in call.supplies:  # a second name must mean something else
            raise InputError(
                f'{method} needs "{parameter.name}", which nodebench cannot supply for this graph. It can supply '
                f"{', '.join(dict.fromkeys([*NAMES, *OF_A_BATCH, *attributes]))}. {_way_out(parameter.name)}"
            )
        in_order = in_order and what is not None and parameter.kind is not parameter.KEYWORD_ONLY
        if what and in_order:
            call.positional.append(what)
        elif what:
            call.keyword[parameter.name] = what
    return call
