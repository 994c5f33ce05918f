"""A layer whose message is the neighbour, or a weight times it, goes from `propagate` straight to the sparse product.

The rules of `message_rules` reach the same product, but by way of some twenty calls of PyG's.
"""

import dis
import inspect
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from types import CodeType, MethodType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn import MeanAggregation, MessagePassing, SumAggregation

from nodebench.models.acceleration.deferred import Session, is_dense, try_rules
from nodebench.models.ops.edge_values import EdgeEnds, EdgeMatrix
from nodebench.models.torch_internals import has_global_module_hooks, without_overrides

from .feature_rules import is_matrix
from .message_rules import SPARSE_PRODUCT, as_mean, propagated

# A `message` is recognised by its instructions, whatever its arguments are called.
WITH_OPTIONAL_WEIGHTS: list[Callable[..., Any]] = [
    lambda self, x_j, w: x_j if w is None else w.view(-1, 1) * x_j
]
MESSAGES: list[Callable[..., Any]] = [
    lambda self, x_j: x_j,
    lambda self, x_j, w: w.view(-1, 1) * x_j,
    lambda self, x_j, w: x_j * w.view(-1, 1),
    lambda self, x_j, w: w.unsqueeze(-1) * x_j,
    lambda self, x_j, w: x_j * w.unsqueeze(-1),
    *WITH_OPTIONAL_WEIGHTS,
]
STEPS = {"message", "aggregate", "update"}
PYG_HOOKS = [
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate")
    for kind in ("pre_hooks", "hooks")
]
_pyg_hooks = itemgetter(*PYG_HOOKS)
_module_hooks = itemgetter(
    *(name for name in vars(nn.Module()) if name.endswith("ward_hooks") or "ward_pre" in name)
)


class Message(NamedTuple):
    """The names of `propagate`'s arguments that a recognised `message` reads."""

    nodes: str
    weights: str | None
    needs_weights: bool


def shortcut(layer: nn.Module) -> MethodType | None:
    """A `propagate` for the layer, or None unless it is of this kind."""
    has_hooks = isinstance(layer, MessagePassing) and vars(layer).keys() >= set(PYG_HOOKS)
    return MethodType(propagate, layer) if has_hooks and _message_of(layer) else None


def propagate(layer: Any, *args: Any, **kwargs: Any) -> Any:
    with without_overrides():
        result = try_rules([weighted_sum], (layer, *args), kwargs)
    return type(layer).propagate(layer, *args, **kwargs) if result is None else result


def weighted_sum(session: Session, layer: Any, edge_index: Any, size: Any = None, **given: Any) -> Any:
    message = _message_of(layer)
    if not message or size is not None or given.keys() != {message.nodes, message.weights} - {None}:
        return None
    nodes = given[message.nodes]
    if type(nodes) is tuple and len(nodes) == 2 and nodes[0] is nodes[1]:
        nodes = nodes[0]
    if not (_is_edge_list(edge_index) and (is_dense(nodes, 2) or is_matrix(nodes)) and _only_sums(layer)):
        return None
    weights = given[message.weights] if message.weights else None
    are_fixed = is_dense(weights) and weights.shape == edge_index.shape[1:] and not weights.requires_grad
    if not are_fixed and (weights is not None or message.needs_weights):
        return None
    cache = session.cache
    key = (cache.content(edge_index), nodes.shape[0], layer.flow)
    if (found := cache.get(key, lambda: _edges(key[0].array, *key[1:]))) is None:
        return None
    edges, target = found
    content = None if weights is None else cache.content(weights)
    matrix = cache.get((edges, content), lambda: edges.weighted(content.tensor if content else None))
    session.sped_up.add(SPARSE_PRODUCT)
    total = propagated(matrix, nodes)
    return as_mean(total, target) if type(layer.aggr_module) is MeanAggregation else total


def _edges(pairs: Any, nodes: int, flow: str) -> tuple[EdgeMatrix, EdgeEnds] | None:
    if pairs.min() < 0 or pairs.max() >= nodes:
        return None
    rows = pairs if flow == "source_to_target" else pairs[::-1]
    source, target = (EdgeEnds(row, nodes, torch.device("cpu")) for row in rows)
    return EdgeMatrix(target, source), target


def _is_edge_list(value: Any) -> bool:
    if type(value) is not Tensor or value.layout != torch.strided or value.dim() != 2:
        return False
    return value.dtype == torch.int64 and value.is_cpu and value.shape[0] == 2 and value.numel() > 0


def _only_sums(layer: Any) -> bool:
    """Whether all that the layer does with its messages is their sum or mean, with no hook on the way."""
    kind = type(layer)
    compiled_by_pyg = kind.propagate.__module__ == f"{kind.__module__}_{kind.__name__}_propagate"
    aggregation = layer.aggr_module
    return (
        (compiled_by_pyg or kind.propagate is MessagePassing.propagate)
        and kind.aggregate is MessagePassing.aggregate
        and kind.update is MessagePassing.update
        and vars(layer).keys().isdisjoint(STEPS)
        and type(aggregation) in (SumAggregation, MeanAggregation)
        and layer.node_dim in (0, -2)
        and layer.decomposed_layers == 1
        and not layer.explain
        and not any(_pyg_hooks(vars(layer)))
        and not any(_module_hooks(vars(aggregation)))
        and not has_global_module_hooks()
    )


def _message_of(layer: Any) -> Message | None:
    function = type(layer).message
    return _recognised(function.__code__) if inspect.isfunction(function) else None


@lru_cache(maxsize=256)
def _recognised(code: CodeType) -> Message | None:
    def is_one_of(functions: list[Callable[..., Any]]) -> bool:
        return _instructions(code) in [_instructions(function.__code__) for function in functions]

    names = code.co_varnames[1:]
    nodes = [name.removesuffix("_j") for name in names if name.endswith("_j")]
    weights = [name for name in names if not name.endswith("_j")]
    if code.co_argcount != len(code.co_varnames) or len(nodes) != 1 or len(weights) > 1:
        return None
    if any(name.endswith("_i") or name in MessagePassing.special_args for name in names):
        return None
    if not is_one_of([message for message in MESSAGES if message.__code__.co_argcount == code.co_argcount]):
        return None
    return Message(
        nodes[0], next(iter(weights), None), bool(weights) and not is_one_of(WITH_OPTIONAL_WEIGHTS)
    )


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    roles = ("self", *("x_j" if name.endswith("_j") else "w" for name in code.co_varnames[1:]))
    return [(step.opname, step.argval) for step in dis.get_instructions(code.replace(co_varnames=roles))]
