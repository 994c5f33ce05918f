"""The steps of a model's `transform:`, with their names and arguments checked, in a form that can travel."""

import copy
import difflib
import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from nodebench.errors import InputError, located, suggest
from nodebench.models.code.discovery import code_at
from nodebench.models.code.shipping import Code, code_of_function, imported

FORMS = "as in AddSelfLoops, {name: SIGN, K: 3} or my_model.rewire"
OFFERED = ("text", "device")


@dataclass(frozen=True)
class Transform:
    """One of PyG's transforms by its `name`, or a user's with its `code`, and what it `asks` for of OFFERED."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    code: Code | None = None
    asks: frozenset[str] = frozenset()

    @property
    def key(self) -> list[Any]:
        """All that decides what it does."""
        return [self.name, self.arguments, self.code and self.code.revision]

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """Its class or function. A user's comes from a new import of their code."""
        if self.code is None:
            yield pyg_transforms()[self.name]
        else:
            with imported(self.code) as spec:
                yield spec.factory

    def call(self, loaded: Any, data: Any, device: torch.device) -> Any:
        """A class is built with the arguments, and a function gets them after the `Data`."""
        arguments, is_class = copy.deepcopy(self.arguments), bool(inspect.isclass(loaded))
        arguments |= {name: device if name == "device" else data[name] for name in self.asks}
        return loaded(**arguments)(data) if is_class else loaded(data, **arguments)


Transforms = tuple[Transform, ...]


def pyg_transforms() -> dict[str, type]:
    from torch_geometric import transforms  # PyG takes seconds to import

    names = sorted(set(transforms.__all__) - {"BaseTransform", "Compose", "ComposeFilters"})
    return {name: getattr(transforms, name) for name in names}


def find_transforms(given: Any) -> Transforms:
    """The steps of `transform:`, which may name the functions of the loaded plugins."""
    if given is None:
        return ()
    steps = []
    for index, item in enumerate(given if isinstance(given, list) else [given]):
        with located(f"transform[{index}]"):
            steps.append(_step(item))
    return tuple(steps)


def _step(item: Any) -> Transform:
    arguments = dict(item) if isinstance(item, dict) else {"name": item}
    name = arguments.pop("name", None)
    try:
        arguments = json.loads(json.dumps(arguments))
    except TypeError as error:
        raise InputError(
            f"its arguments must be numbers, text, lists or mappings ({error}). From Python, pass the transform itself."
        ) from None
    if callable(name):
        label = getattr(name, "__name__", type(name).__name__)
        step = Transform(label, arguments, code_of_function(label, name))
    elif not isinstance(name, str):
        raise InputError(f"a transform is a name, or a mapping of its name and arguments, {FORMS}.")
    elif "." in name:
        step = Transform(name, arguments, code_at(name))
    elif name in pyg_transforms():
        step = Transform(name, arguments)
    else:
        raise InputError(
            f'torch_geometric.transforms has no "{name}". {suggest(name, pyg_transforms())} '
            "Your own is named with its plugin, as in my_model.rewire."
        )
    return _checked(step)


def _checked(step: Transform) -> Transform:
    with step.loaded() as loaded:
        signature = inspect.signature(loaded)
        data = [] if inspect.isclass(loaded) else [None]
        for key in sorted(step.arguments.keys() - signature.parameters.keys()):
            # PyG hands further arguments to a solver, which a small graph never calls.
            if step.code is None and difflib.get_close_matches(key, signature.parameters, cutoff=0.8):
                raise InputError(f'{step.name} has no argument "{key}". {suggest(key, signature.parameters)}')
        later = list(signature.parameters.values())[len(data) :]
        required = frozenset(each.name for each in later if each.default is each.empty)
        asks = required.intersection(OFFERED).difference(step.arguments) if step.code else frozenset()
        try:
            signature.bind(*data, **dict.fromkeys(asks), **step.arguments)
        except TypeError as error:
            raise InputError(
                f"{step.name}: {error}. A transform takes a Data, and its arguments stand beside its name, "
                "as in {name: SIGN, K: 3}."
            ) from None
    return replace(step, asks=asks)
