"""The one registry of models, built-in and users' alike."""

import copy
import importlib
import pickle
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..datasets.errors import InputError, suggest
from .adapter import PlainModel
from .base import GraphModel
from .settings import Signature
from .shipping import Code, code_of_module, code_of_object
from .sources import Sources

Factory = TypeVar("Factory", bound=Callable[..., Any])
OWN_MODEL = "Your own needs its file under plugins: or --plugin."


@dataclass
class ModelSpec:
    """A registered model.

    Attributes:
        module: the module whose import registers it; None for a notebook's or a script's class.
        origin: the file and class name. Registering again from the same origin is an update, not a clash.
    """

    name: str
    factory: Callable[..., Any]
    module: str | None = None
    origin: tuple[str, str] = ("", "")

    @property
    def built_in(self) -> bool:
        return (self.module or "").startswith(f"{__package__}.")

    @property
    def traits(self) -> type[GraphModel]:
        """The class whose attributes describe the model."""
        rich = isinstance(self.factory, type) and issubclass(self.factory, GraphModel)
        return self.factory if rich else PlainModel  # type: ignore[return-value]

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.factory)

    @cached_property
    def code(self) -> Code:
        if self.built_in:
            return Code(str(self.traits.revision), Sources(), module=self.module)
        return code_of_module(self.module) if self.module else code_of_object(self.factory)

    def build(self, in_channels: int, out_channels: int, settings: dict[str, Any]) -> GraphModel:
        model = self.factory(**self.signature.sizes(in_channels, out_channels), **copy.deepcopy(settings))
        return model if isinstance(model, GraphModel) else PlainModel(model, out_channels)


REGISTRY: dict[str, ModelSpec] = {}


def register(name: str) -> Callable[[Factory], Factory]:
    """A decorator that makes a `torch.nn.Module` class available to suites under `name`."""
    if not isinstance(name, str) or not name.strip():
        raise InputError('register needs a name, as in @register("my-gnn").')
    caller = sys._getframe(1)
    module = caller.f_globals.get("__name__", "__main__")
    importable = caller.f_code.co_name == "<module>" and module != "__main__" and module in sys.modules
    file = caller.f_code.co_filename if importable else ""

    def decorate(factory: Factory) -> Factory:
        origin = (file, getattr(factory, "__qualname__", ""))
        add(ModelSpec(name.strip().lower(), factory, module if importable else None, origin))
        return factory

    return decorate


def add(spec: ModelSpec) -> None:
    other = REGISTRY.get(spec.name)
    if other and other.origin != spec.origin:
        owner = "a built-in model" if other.built_in else " in ".join(filter(None, other.origin[::-1]))
        raise InputError(f'the model name "{spec.name}" is already taken by {owner}. Choose another.')
    REGISTRY[spec.name] = spec


def find(name: str) -> ModelSpec:
    """A registered model, or a class by its import path such as `torch_geometric.nn.models.GCN`."""
    if name.lower() in REGISTRY:
        return REGISTRY[name.lower()]
    if "." not in name:
        raise InputError(f'there is no model "{name}". {suggest(name, REGISTRY)} {OWN_MODEL}')
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        advice = " A file goes under plugins: or --plugin." if name.endswith(".py") else ""
        raise InputError(f'the model "{name}" cannot be imported ({error}).{advice}') from error
    if not isinstance(factory, type) or not hasattr(factory, "forward"):
        raise InputError(f'"{name}" is not a torch.nn.Module class.')
    return ModelSpec(name, factory)


def restore(name: str, code: Code) -> ModelSpec:
    """The model that `code` describes, in a process that may never have seen it."""
    code.sources.activate()
    if code.pickled is not None:
        return ModelSpec(name, pickle.loads(code.pickled))
    importlib.import_module(code.module or "")
    return REGISTRY[name]


def create(name: str, in_channels: int, out_channels: int, **settings: Any) -> Any:
    """An untrained model. A user's module comes back as it is; a built-in one takes a `PreparedGraph`."""
    from .plugins import load_entry_points

    load_entry_points()
    spec = find(name)
    model = spec.build(in_channels, out_channels, spec.signature.resolve(settings))
    return model.module if isinstance(model, PlainModel) else model
