"""The PyG functions that are replaced: its scatter and softmax, and its normalisations, whose results are kept."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from torch_geometric import utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from nodebench.models.acceleration.deferred import Rule, Session, concrete, is_dense, try_rules
from nodebench.models.ops.opaque import RECORDER
from nodebench.models.torch_internals import components, lazy_copy, without_overrides

from .message_rules import edge_ends, scatter

LAYOUTS = (torch.strided, torch.sparse_coo, torch.sparse_csr)
NORMALISATIONS = [
    gcn_norm,
    utils.add_remaining_self_loops,
    utils.add_self_loops,
    utils.remove_self_loops,
    utils.get_laplacian,
    utils.degree,
]


def softmax(
    session: Session, src: Any, index: Any = None, ptr: Any = None, num_nodes: int | None = None, dim: int = 0
) -> Any:
    if ptr is not None or dim != 0 or index is None or src.shape[:1] != index.shape:
        return None
    scores = concrete(src)
    if not is_dense(scores) or (target := edge_ends(session, index, num_nodes)) is None:
        return None
    session.sped_up.add("the softmax over edges uses sparse sums")
    weights = target.softmax(scores)
    return lazy_copy(weights) if weights.requires_grad else weights  # the backward pass needs them unchanged


def remembered(function: Callable[..., Any]) -> Rule:
    """A rule that keeps results by the content of the arguments, unless one of those is learnt. Callers get copies."""

    def recall(session: Session, *args: Any, **kwargs: Any) -> Any:
        if RECORDER.get() and any(map(is_dense, (*args, *kwargs.values()))):
            return None  # those weights may change, and a record cannot hold a look-up by content
        key: list[Any] = [function, *kwargs]
        for value in (*args, *kwargs.values()):
            if type(value) is Tensor and value.is_cpu and value.layout in LAYOUTS and not value.requires_grad:
                key.append((value.shape, *map(session.cache.content, components(value))))
            elif isinstance(value, int | float | str | torch.dtype | None):
                key.append((type(value), value))
            else:
                session.not_sped_up.add(f"{function.__name__} is computed each time: its weights are learnt")
                return None
        session.sped_up.add("normalisations are kept while the edges stay the same")
        kept = session.cache.get(tuple(key), lambda: _copies(function(*args, **kwargs), Tensor.clone))
        return _copies(kept, _copy)

    return recall


def _copy(kept: Tensor) -> Tensor:
    return lazy_copy(kept) if kept.layout == torch.strided else kept.clone()


def _copies(result: Any, copy: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(result, tuple):
        return tuple(_copies(part, copy) for part in result)
    return copy(result) if isinstance(result, Tensor) else result


def _replacement(function: Callable[..., Any], replacement: Rule) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with without_overrides():  # or the rules would be applied to our own operators
            result = try_rules([replacement], args, kwargs)
        return function(*args, **kwargs) if result is None else result

    return call


PYG_RULES: dict[Any, Rule] = {utils.scatter: scatter, utils.softmax: softmax}
PYG_RULES |= {function: remembered(function) for function in NORMALISATIONS}
REPLACEMENTS = {id(function): _replacement(function, rule) for function, rule in PYG_RULES.items()}
