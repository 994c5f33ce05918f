"""A record as one Python function, with a line for each operation. Interpreting it would cost what it saves."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nodebench.models.torch_internals import below_autograd

from .record import Memory, Op, Value, leaves


def as_function(ops: list[Op], held: dict[Value, Tensor], returned: list[Any]) -> Callable[[], list[Any]]:
    """It frees each tensor after its last use, and returns the tensors that `returned` has the values of."""
    scope: dict[str, Any] = {"below_autograd": below_autograd, "no_grad": torch.no_grad}
    names: dict[Memory, dict[Value, str]] = defaultdict(dict)
    last_use = {value.memory: op for op in ops for value in [*op.inputs, *leaves([op.result], Value)]}
    dying = defaultdict(list)
    for memory in last_use.keys() - {value.memory for value in leaves(returned, Value)}:
        dying[last_use[memory]].append(memory)

    def text(item: Any) -> str:
        if isinstance(item, Value):
            if item in (known := names[item.memory]):
                return known[item]
            if not (item.memory.made and item.memory.varies):
                return text(held[item])
            base = next(known[each] for each in known if each.dtype == item.dtype and each.is_dense)
            return f"{base}.as_strided({tuple(item.shape)}, *{item.layout})"
        if type(item) in (list, tuple) and leaves(item, Value):
            return f"[{', '.join(map(text, item))}]"
        scope[name := f"constant{len(scope)}"] = item
        return name

    def target(result: Any, name: str) -> str:
        if type(result) in (list, tuple):
            return f"[{', '.join(target(each, f'{name}_{place}') for place, each in enumerate(result))}]"
        return names[result.memory].setdefault(result, name) if isinstance(result, Value) else "_"

    lines = []
    for number, op in enumerate(ops):
        arguments = [*map(text, op.args), *(f"{name}={text(item)}" for name, item in op.kwargs.items())]
        call = f"{text(getattr(op.function, 'op', op.function))}({', '.join(arguments)})"
        lines.append(f"{target(op.result, f'v{number}')} = {call}")
        lines += [f"del {name}" for memory in dying[op] for name in names[memory].values()]
    lines.append(f"return {text(returned)}")
    exec("def epoch():\n with no_grad(), below_autograd():\n  " + "\n  ".join(lines), scope)
    return scope.pop("epoch")


def captured(function: Callable[[], list[Any]]) -> Callable[[], list[Any]]:
    """The function as a CUDA graph. Each call overwrites the tensors that the last one returned.

    Capturing calls it once. The graph draws from a copy of the random state as it was before that, so that a failed
    capture spoils only the copy.
    """
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    shared, own = generator.graphsafe_get_state(), generator.clone_state()
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # the memory of earlier runs' graphs
    try:
        with torch.cuda.stream(_side_stream()):
            function()  # cuBLAS makes a workspace for each stream, which it must not do in a capture
            generator.graphsafe_set_state(own)
            graph.capture_begin()
            try:
                result = function()
            finally:
                graph.capture_end()
    finally:
        generator.graphsafe_set_state(shared)
        torch.cuda.synchronize()

    def replay(keeps_its_constants: object = function) -> list[Any]:
        graph.replay()
        return result

    return replay


@cache
def _side_stream() -> Any:
    return torch.cuda.Stream()
