"""The steps of a model's `transform:`, with their names and arguments checked, in a form that can travel."""

import copy
import difflib
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from nodebench.errors import InputError, located, suggest
from nodebench.models.code.discovery import code_at
from nodebench.models.code.shipping import Code, code_of_function, imported

FORMS = "as in AddSelfLoops, {name: SIGN, K: 3} or my_model.rewire"


@dataclass(frozen=True)
class Transform:
    """One of PyG's transforms by its `name`, or a user's function or class with its `code`."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    code: Code | None = None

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

    def bound(self, loaded: Any) -> Callable[[Any], Any]:
        """A function of a `Data`. A class is built with the arguments, and a function gets them after the `Data`."""
        arguments = copy.deepcopy(self.arguments)
        if inspect.isclass(loaded):
            return cast(Callable[[Any], Any], loaded(**arguments))
        return lambda data: loaded(data, **{name: data[name] for name in self.asks(loaded)}, **arguments)

    def asks(self, loaded: Any) -> set[str]:
        """What a function needs from the `Data` as an argument of its own: the text, or nothing."""
        later = [] if inspect.isclass(loaded) else list(inspect.signature(loaded).parameters.values())[1:]
        return {each.name for each in later if each.default is each.empty} & {"text"} - self.arguments.keys()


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
    _check_arguments(step)
    return step


def _check_arguments(step: Transform) -> None:
    with step.loaded() as loaded:
        signature = inspect.signature(loaded)
        data = [] if inspect.isclass(loaded) else [None]
        for key in sorted(step.arguments.keys() - signature.parameters.keys()):
            # PyG hands further arguments to a solver, which a small graph never calls.
            if step.code is None and difflib.get_close_matches(key, signature.parameters, cutoff=0.8):
                raise InputError(f'{step.name} has no argument "{key}". {suggest(key, signature.parameters)}')
        try:
            signature.bind(*data, **dict.fromkeys(step.asks(loaded)), **step.arguments)
        except TypeError as error:
            raise InputError(
                f"{step.name}: {error}. A transform takes a Data, and its arguments stand beside its name, "
                "as in {name: SIGN, K: 3}."
            ) from None
