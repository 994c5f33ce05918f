"""A user's model or function in a form that can travel to a worker, with the revision that tells when it changed."""

import copy
import importlib
import importlib.metadata
import inspect
import io
import pickle
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from nodebench.datasets.metrics import METRICS, MetricStyle
from nodebench.datasets.metrics.own import own_metric
from nodebench.errors import InputError, suggest
from nodebench.models import process_state
from nodebench.models.base import GraphModel
from nodebench.models.registry import MODELS, ModelSpec, preserved_registry

from .noting import Reads, as_users_code
from .revision import GENERATORS, content_hash, home_of, revision_of
from .sources import PLUGIN_PACKAGE, Finder, Sources, is_everywhere, is_installed, root_of, search_roots

BY_VALUE = "<dynamic-code>"  # what cloudpickle calls the file of a function that it sends by value
Offered = Mapping[str, Callable[[], Any]]  # each is made only if it is asked for


@dataclass(frozen=True)
class Code:
    """A model's or a function's code: a `built_in` class, a `module` that registers it, a `path`, or `pickled`.

    Attributes:
        revision: a hash of all that can change its results.
        sources: the user's files that it needs.
        plain: whether it is an ordinary torch module.
        method: whether it is a function with a training loop of its own.
        import_settings: what importing it changed of the process, such as the default dtype.
        shared_as: what to call code that runs beside every model, whose import must therefore change nothing.
    """

    name: str
    revision: str
    sources: Sources = field(default_factory=Sources)
    built_in: type[GraphModel] | None = None
    module: str | None = None
    path: str | None = None
    pickled: bytes = b""
    plain: bool = False
    method: bool = False
    import_settings: dict[str, Any] = field(default_factory=dict)
    shared_as: str = ""

    def __call__(self, seed: int, offered: Offered, /, *first: Any, **arguments: Any) -> Any:
        """Call a user's function, seeded and from a new import. It gets those of `offered` that it asks for."""
        with imported(self) as spec, process_state.seeded(seed):
            asked = inspect.signature(spec.factory).parameters
            given = {name: make() for name, make in offered.items() if name in asked}
            try:
                return spec.factory(*first, **copy.deepcopy(given | arguments))
            except (Exception, SystemExit) as error:
                own = {file.path: file.path for file in self.sources.modules.values()} | {BY_VALUE: self.name}
                frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in own]
                place = f"{own[frames[-1].filename]}, line {frames[-1].lineno}" if frames else self.name
                unknown = [name for name in arguments if name not in asked and not frames]
                hint = f". {suggest(unknown[0], asked)}" if unknown else ""
                raise InputError(f"{place}: {type(error).__name__}: {error}{hint}") from error


_registered: WeakKeyDictionary[ModelSpec, Code] = WeakKeyDictionary()


def code_of(spec: ModelSpec, finder: Finder | None = None) -> Code:
    """A model's code. A module's files are read once, as they were when it registered the model.

    `finder` is the one that has just served the import of the model's plugin.
    """
    if spec.built_in:
        return Code(spec.name, str(spec.declared.revision), built_in=spec.declared)
    if spec in _registered:
        return _registered[spec]
    code = _code_of_module(spec.name, spec.module, finder) if spec.module else _code_of_object(spec)
    is_plain = spec.plain and not spec.method
    code = replace(code, plain=is_plain, method=spec.method, import_settings=spec.import_settings)
    if spec.module or finder:  # a notebook's globals may still change
        _registered[spec] = code
    return code


def code_of_function(name: str, function: Callable[..., Any], shared_as: str = "") -> Code:
    """The code of a user's function of any kind, such as a metric. `imported` gives it back as the `factory`.

    Its revision is a hash of the function and all that it uses, but not of the rest of its plugin.
    """
    whole = partial(function) if inspect.ismethod(function) else function  # so that its object is hashed too
    with Sources().imported_anew(also=[PLUGIN_PACKAGE]):  # a plugin that cannot be imported is sent by value
        return replace(code_of(ModelSpec(name, whole)), shared_as=shared_as)


@contextmanager
def imported(code: Code, keep: bool = False) -> Iterator[ModelSpec]:
    """The model, from a new import of the user's code, so that nothing that an earlier run left can reach it.

    What it changes of the process is put back afterwards. With `keep`, its modules stay importable.
    """
    if code.built_in:
        with process_state.own_randomness():
            yield _built_in_spec(code.name, code.built_in)  # type: ignore[arg-type]
        return
    settings = {name: value for name, value in code.import_settings.items() if name != "working folder"}
    with (
        as_users_code(code.sources, code.pickled) as reads,
        process_state.preserved_settings(settings),
        preserved_registry(),
        code.sources.imported_anew(code.pickled, keep) as finder,
        _noting_late_modules(finder, reads),
    ):
        process_state.seed_everything(0)
        with process_state.changing_nothing(code.shared_as) if code.shared_as else nullcontext():
            spec = _loaded(code)
        yield spec


def _loaded(code: Code) -> ModelSpec:
    if code.module:
        importlib.import_module(code.module)
        return MODELS[code.name]
    factory = pkgutil.resolve_name(code.path) if code.path else pickle.loads(code.pickled)
    return ModelSpec(code.name, factory, method=code.method)


@contextmanager
def _noting_late_modules(finder: Finder, reads: Reads) -> Iterator[None]:
    """A module that planning did not find counts as a file that is read. So does one that this machine lacks."""
    finder.on_found = reads.add
    try:
        yield
    except ModuleNotFoundError as error:
        for root in finder.roots if error.name else ():
            base = root.joinpath(*str(error.name).split("."))
            for path in (f"{base}.py", f"{base}/__init__.py", str(base)):
                reads.add(path, "look")
        raise


@contextmanager
def for_its_user(spec: ModelSpec) -> Iterator[ModelSpec]:
    """The model as its user knows it: their own class or, from a plugin, one whose modules stay importable."""
    if spec.module and (spec.module.startswith(PLUGIN_PACKAGE) or spec.module not in sys.modules):
        with imported(code_of(spec), keep=True) as fresh:
            yield fresh
    else:
        with as_users_code(Sources()), process_state.preserved_settings(spec.import_settings):
            yield spec


@cache
def _built_in_spec(name: str, model: type[GraphModel]) -> ModelSpec:
    """A built-in model's spec. It is not from the registry, where a user's model may have taken its name."""
    return ModelSpec(name, model, model.__module__)


def _code_of_module(name: str, module: str, finder: Finder | None) -> Code:
    sources = finder.sources_of(module) if finder else Sources()
    version = "" if module in sources.modules else _add_module(sources, sys.modules[module])
    return Code(name, version + revision_of(sources, main=module), sources, module=module)


def _code_of_object(spec: ModelSpec) -> Code:
    """The code of a class from a notebook or a script, which is sent by value, or of one given by its import path."""
    factory = spec.factory
    try:
        _Pickler(pickled := io.BytesIO()).dump(factory)
        content, modules = content_hash(factory)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the model names a global that cannot be sent to a worker ({error}).") from error
    needed = list(filter(is_user_module, modules))
    if home := home_of(factory):
        content = factory.__qualname__
        needed = [home] if getattr(home, "__file__", None) else []
    sources = Sources()
    versions = "".join(sorted({_add_module(sources, module) for module in needed}))
    revision = versions + revision_of(sources, home.__name__ if home else "", content)
    return Code(spec.name, revision, sources, pickled=pickled.getvalue())


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle takes `self.classes` for a use of `torch.classes`, a module of a kind that it cannot send.
        if isinstance(value, ModuleType) and type(value) is not ModuleType and value.__name__ in sys.modules:
            return importlib.import_module, (value.__name__,)
        # PyG compiles these into a layer's class when it is first built. The worker's PyG does so again.
        if isinstance(value, FunctionType) and str(value.__module__).endswith(process_state.COMPILED_BY_PYG):
            return _uncompiled, (value.__name__,)
        if id(value) in GENERATORS:
            return pkgutil.resolve_name, (GENERATORS[id(value)],)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Without its tracking id, a class that is sent by value becomes a new one each time it is loaded.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def _uncompiled(name: str) -> Any:
    from torch_geometric.nn import MessagePassing

    return getattr(MessagePassing, name, None)


def _add_module(sources: Sources, module: ModuleType) -> str:
    """Add what a worker may lack. Returns an installed package's name and version."""
    if module.__name__.startswith(PLUGIN_PACKAGE):
        sources.folder = root_of(module)
    if not is_installed(Path(module.__file__ or "")):
        sources.add(module.__name__, search_roots(root_of(module), sys.path))
        return ""
    top = module.__name__.partition(".")[0]
    sources.add(module.__name__, [root_of(module)], within=top)
    sources.libraries = sources.modules.keys() - {module.__name__}
    return f"{top}-{_version(top)}+"


@cache
def _version(top: str) -> str:
    try:
        return importlib.metadata.version(top).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        owners = importlib.metadata.packages_distributions().get(top)
        return importlib.metadata.version(owners[0]) if owners else "unknown"


def is_user_module(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return bool(file and not is_everywhere(module.__name__) and not is_installed(Path(file)))


@dataclass(frozen=True)
class OwnMetric:
    """A user's metric, in a form that needs no registry."""

    style: MetricStyle
    reads: tuple[str, ...]
    code: Code

    @property
    def revision(self) -> str:
        return self.code.revision


def shipped_metric(name: str) -> OwnMetric:
    """A registered metric of the user's."""
    metric = METRICS[name]
    assert metric.own is not None
    style = MetricStyle(**{field.name: getattr(metric, field.name) for field in fields(MetricStyle)})
    return OwnMetric(style, metric.reads, code_of_function(name, metric.own, f"the metric {name}"))


@contextmanager
def imported_metrics(metrics: Mapping[str, OwnMetric]) -> Iterator[None]:
    """Inside, `METRICS` has these, from a new import of their code."""
    with preserved_registry(), ExitStack() as stack:
        specs = {name: stack.enter_context(imported(own.code)) for name, own in metrics.items()}
        METRICS.update({name: own_metric(spec.factory, metrics[name].style) for name, spec in specs.items()})
        yield
