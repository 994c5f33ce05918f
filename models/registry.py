"""The registry of models, built-in and users' alike."""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast
from unittest import mock

from nodebench.datasets.metrics import METRICS
from nodebench.datasets.perturb import OWN_PERTURBATIONS
from nodebench.datasets.splits import OWN_SPLITS
from nodebench.errors import InputError, suggest
from nodebench.registry import Function, Registry

from .base import OPTIMISER_GRID, GraphModel, Space
from .batching import KINDS
from .process_state import preserved_settings
from .settings import Settings, Signature
from .time_limit import TimeLimitExceeded, time_limit

IMPORT_SECONDS = 300.0
OWN_MODEL = "Your own needs its file under plugins: or --plugin."
# A user's model may have had any other name before a built-in one did, so it takes that one's place.
RESERVED_NAMES = """adalanczosnet appnp bernnet chebnet deepwalk dgi gat gat-res gcn gcn-res geom-gcn gprgnn graph-mlp
jknet lanczosnet mlp resnet sage sage-res sgc""".split()


@dataclass(eq=False)
class ModelSpec:
    """A registered model.

    Attributes:
        module: the module whose import registers it; None for a notebook's or a script's class.
        origin: the file and class name. Registering again from the same origin is an update, not a clash.
        inputs: the arguments of `forward` that get a sparse matrix, each with its kind.
        import_settings: what importing its module changed of the process, such as the default dtype.
            Its own runs get these values, and no other run does.
        method: whether it is a function with a training loop of its own.
    """

    name: str
    factory: Callable[..., Any]
    module: str | None = None
    origin: tuple[str, str] = ("", "")
    inputs: dict[str, str] = field(default_factory=dict)
    import_settings: dict[str, Any] = field(default_factory=dict)
    method: bool = False

    @property
    def built_in(self) -> bool:
        return (self.module or "").startswith(f"{__package__}.")

    @property
    def plain(self) -> bool:
        """Whether it is an ordinary torch module or a method, and not a `GraphModel`."""
        return not (isinstance(self.factory, type) and issubclass(self.factory, GraphModel))

    @property
    def declared(self) -> type[GraphModel]:
        """The class whose attributes say what it needs and takes. For a plain model, those are the usual ones."""
        return GraphModel if self.plain else cast(type[GraphModel], self.factory)

    @property
    def train_defaults(self) -> Settings:
        return getattr(self.factory, "train_defaults", GraphModel.train_defaults)

    @property
    def search_space(self) -> list[Space]:
        usual = GraphModel.search_space
        if self.method and not self.signature.takes_namespace:  # it has an optimiser of its own
            usual = [{key: values for key, values in OPTIMISER_GRID.items() if key in self.signature.names}]
        grids = getattr(self.factory, "search_space", usual)
        return [grids] if isinstance(grids, dict) else grids

    @property
    def batch_kinds(self) -> tuple[str, ...]:
        """The kinds of `sampling` that it takes. A method needs an argument `loader` for any."""
        if self.method:
            return KINDS if "loader" in self.signature.parameters else ()
        return KINDS if self.plain else self.declared.batch_kinds

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.factory, self.method)


MODELS = Registry[ModelSpec]("model")
# What a plugin can add to, by kind. Models aside, a user's item is their function, or has it as `own`.
REGISTRIES: dict[str, Registry[Any]] = {r.kind: r for r in (MODELS, METRICS, OWN_SPLITS, OWN_PERTURBATIONS)}


def register(name: str, inputs: Mapping[str, str] | None = None) -> Callable[[Function], Function]:
    """A decorator that makes a `torch.nn.Module` class available to suites under `name`.

    `inputs`, such as `{"adj": "gcn"}`, gives an argument of `forward` one of the graph's matrices.
    """
    return _decorator(name, inputs, method=False)


def register_method(name: str, inputs: Mapping[str, str] | None = None) -> Callable[[Function], Function]:
    """A decorator that makes a function with its own training loop available to suites under `name`.

    The function asks by name for `data`, which has the training labels only, and for `evaluate`, which scores
    predictions on the validation nodes. `inputs` is as for `register`.
    """
    return _decorator(name, inputs, method=True)


def _decorator(name: str, inputs: Mapping[str, str] | None, method: bool) -> Callable[[Function], Function]:
    if not isinstance(name, str) or not name.strip():
        raise InputError('register needs a name, as in @register("my-gnn").')
    caller = sys._getframe(2)
    module = caller.f_globals.get("__name__", "__main__")
    importable = caller.f_code.co_name == "<module>" and module != "__main__" and module in sys.modules
    file = caller.f_code.co_filename if importable else ""

    def decorate(factory: Function) -> Function:
        origin = (file, getattr(factory, "__qualname__", ""))
        if method and isinstance(factory, type):
            raise InputError("register_method takes a function. For a module's class, use register.")
        home = module if importable else None
        add(ModelSpec(name.strip().lower(), factory, home, origin, dict(inputs or {}), method=method))
        return factory

    return decorate


def add(spec: ModelSpec) -> None:
    other = MODELS.get(spec.name)
    if other and other.origin != spec.origin and (spec.name in RESERVED_NAMES or not other.built_in):
        owner = "a built-in model" if other.built_in else " in ".join(filter(None, other.origin[::-1]))
        raise InputError(f'the model name "{spec.name}" is already taken by {owner}. Choose another.')
    MODELS[spec.name] = spec


def find(name: str) -> ModelSpec:
    """A registered model, or a class by its import path such as `torch_geometric.nn.models.GCN`."""
    if name.lower() in MODELS:
        return MODELS[name.lower()]
    if "." not in name:
        raise InputError(f'there is no model "{name}". {suggest(name, MODELS)} {OWN_MODEL}')
    spec = spec_at(name)
    if not isinstance(spec.factory, type) or not hasattr(spec.factory, "forward"):
        raise InputError(f'"{name}" is not a torch.nn.Module class.')
    return spec


def spec_at(path: str) -> ModelSpec:
    """The class or function at an import path."""
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        with importing() as import_settings:
            factory = getattr(importlib.import_module(module), name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f'"{path}" cannot be imported ({cause}). {OWN_MODEL}') from error
    return ModelSpec(path, factory, import_settings=import_settings)


@contextmanager
def preserved_registry() -> Iterator[None]:
    """Around a second import of a user's code, which registers everything again."""
    with ExitStack() as stack:
        for registry in REGISTRIES.values():
            stack.enter_context(mock.patch.dict(registry))
        yield


@contextmanager
def importing() -> Iterator[dict[str, Any]]:
    """Around the import of a user's code: keep what it changes of the process for the models that it registers."""
    before = set(MODELS.values())
    try:
        with preserved_settings() as changed, time_limit(IMPORT_SECONDS):
            yield changed
    except TimeLimitExceeded as error:
        raise InputError(
            f"its import takes over {IMPORT_SECONDS:g} s, and is repeated for each run. "
            'Put any training under if __name__ == "__main__".'
        ) from error
    for spec in set(MODELS.values()) - before:
        spec.import_settings = changed
