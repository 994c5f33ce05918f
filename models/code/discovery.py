"""Loading users' models from files and from installed packages."""

import importlib
import importlib.metadata
import inspect
import traceback
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nodebench.datasets.metrics import METRICS
from nodebench.errors import InputError, located, suggest, warn
from nodebench.models.registry import MODELS, ModelSpec, add, importing, resolve

from .files import files_in_use
from .noting import as_users_code, plugin_name
from .revision import revision_of
from .shipping import Code, code_of
from .sources import PLUGIN_PACKAGE, Sources

ENTRY_POINT_GROUP = "nodebench.models"

_from_files: dict[str, ModelSpec | None] = {}  # by name, each with the built-in model that it hides
_metrics_from_files: dict[str, Path] = {}
_plugins: dict[Path, "_Plugin"] = {}


class _Plugin(NamedTuple):
    """What importing a plugin has shown: its code, and the functions and classes that it has by name."""

    code: Code
    callables: dict[str, object]


def load_plugins(paths: Sequence[Path], with_transforms: Collection[str] = ()) -> list[list[ModelSpec]]:
    """Import the files as they are now, in place of those loaded before. Returns the models that each adds.

    Args:
        with_transforms: the names of the files that a suite takes a transform from. These need no model.
    """
    load_entry_points()
    while _from_files:
        name, hidden = _from_files.popitem()
        MODELS.pop(name, None)
        if hidden:
            MODELS[name] = hidden
    while _metrics_from_files:
        METRICS.pop(_metrics_from_files.popitem()[0], None)
    _plugins.clear()
    added = []
    for path in paths:
        known = len(_from_files)
        _load_file(path.expanduser().resolve(), needs_model=path.stem not in with_transforms)
        added.append([MODELS[name] for name in list(_from_files)[known:]])
    return added


def files_of_plugin(path: Path) -> list[Path]:
    """A loaded plugin's file, and those of the user's that it imports."""
    return list(_plugins[path.expanduser().resolve()].code.sources.own_files().values())


def code_in_plugin(path: Path, name: str) -> Code:
    """The code of a function or class in a plugin, which is loaded if it has not been."""
    if (path := path.expanduser().resolve()) not in _plugins:
        _load_file(path, needs_model=False)
    code, callables = _plugins[path]
    if name not in callables:
        functions = [key for key, value in callables.items() if inspect.isfunction(value)]
        raise InputError(f'{path.name} has no function "{name}". {suggest(name, functions)}')
    return replace(code, name=name, path=f"{code.name}:{name}")


def code_at(name: str, plugins: Sequence[Path]) -> Code:
    """The code of a plugin's function, or of one at an import path."""
    module, _, attribute = name.partition(".")
    files = {path.stem: path for path in plugins}
    if module in files:
        return code_in_plugin(files[module], attribute)
    try:
        with importing() as import_settings:
            found = resolve(name)
    except Exception as error:
        hint = f" {suggest(module, files)}" if files else ""
        raise InputError(
            f'"{name}" cannot be imported ({type(error).__name__}: {error}). '
            f"A file of your own goes under plugins: or --plugin.{hint}"
        ) from error
    if not callable(found):
        raise InputError(f'"{name}" is not a function or a class.')
    return code_of(ModelSpec(name, found, import_settings=import_settings))


def _load_file(path: Path, needs_model: bool) -> None:
    if not path.is_file() or path.suffix != ".py" or "." in path.stem:
        problem = "a plugin is a Python file named like my_model.py" if path.exists() else "no such file"
        raise InputError(f"{path}: {problem}.")
    before = dict(MODELS)
    metrics_before = dict(METRICS)
    try:
        _plugins[path] = _imported_plugin(path)
    except (Exception, SystemExit) as error:
        raise InputError(_describe(error, path)) from error
    finally:
        added = {key: before.get(key) for key, spec in MODELS.items() if before.get(key) is not spec}
        _from_files.update({key: old for key, old in added.items() if old is None or old.built_in})
        metrics = {key for key, metric in METRICS.items() if metrics_before.get(key) is not metric}
        earlier = {name: metrics_before[name] for name in metrics & _metrics_from_files.keys()}
        _metrics_from_files.update(dict.fromkeys(metrics - earlier.keys(), path))
    for name, other in earlier.items():
        if _place_of(other.own) != _place_of(METRICS[name].own):
            raise InputError(
                f'{path}: the metric name "{name}" is already taken by {_metrics_from_files[name]}. Choose another.'
            )
    if needs_model and not added and not metrics:
        raise InputError(f'{path}: it registers no model. Put @register("a-name") above the class.')


def _place_of(function: object) -> object:
    """What is the same for a function that two plugins import, each anew."""
    if inspect.isfunction(function) and not function.__closure__:
        return function.__code__.co_filename, function.__code__, repr(function.__defaults__)
    return function


def _imported_plugin(path: Path) -> _Plugin:
    name = f"{PLUGIN_PACKAGE}.{path.stem}"
    before = set(MODELS.values())
    named = Sources(folder=path.parent)
    named.add(name, [path.parent])
    files_in_use().plugins.add(plugin_name(path.parent))
    with as_users_code(named), Sources(folder=path.parent).imported_anew(also=named.modules) as finder:
        with importing() as import_settings:
            contents = vars(importlib.import_module(name))
        for spec in set(MODELS.values()) - before:
            code_of(spec, finder)  # taken now, while its modules are there
        sources = finder.sources_of(name)
    code = Code(name, revision_of(sources, main=name), sources, import_settings=import_settings)
    return _Plugin(code, {key: value for key, value in contents.items() if callable(value)})


def _describe(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_relative_to(path.parent)
    ]
    frames = [frame for frame in frames if "site-packages" not in frame.filename and frame.name == "<module>"]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else str(path)
    return (
        f"{place}: {error}" if isinstance(error, InputError) else f"{place}: {type(error).__name__}: {error}"
    )


@cache
def load_entry_points() -> None:
    """Register installed packages' models. An entry point names a module that registers them, or a class."""
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        with located(f"entry point {entry.name} = {entry.value}"):
            try:
                with importing() as import_settings:
                    loaded = entry.load()
            except InputError:
                raise
            except Exception as error:
                warn(f"entry point {entry.value} was not loaded: {error!r}")
                continue
            registered = MODELS.get(entry.name.lower())
            if callable(loaded) and (registered is None or registered.factory is not loaded):
                origin = (entry.module, entry.attr)
                add(ModelSpec(entry.name.lower(), loaded, origin=origin, import_settings=import_settings))
