"""Finding users' models and functions: in plugin files, at import paths and in installed packages."""

import importlib
import importlib.metadata
import inspect
import traceback
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from nodebench.errors import InputError, located, suggest, warn
from nodebench.models.registry import MODELS, REGISTRIES, ModelSpec, add, importing, spec_at

from .files import files_in_use
from .noting import as_users_code, plugin_name
from .revision import revision_of
from .shipping import Code, code_of
from .sources import PLUGIN_PACKAGE, Sources, is_installed

ENTRY_POINT_GROUP = "nodebench.models"

Key = tuple[str, str]  # a kind, such as "metric", and a name
# Each with the plugin that registered it first, and the item that it hides.
_taken: dict[Key, tuple[Path, Any]] = {}
Plugin = tuple[Code, dict[str, object]]  # its code, and its functions and classes by name
_plugins: dict[Path, Plugin] = {}


def load_plugins(paths: Sequence[Path]) -> list[list[ModelSpec]]:
    """Import the files as they are now, in place of those loaded before. Returns the models that each adds."""
    load_entry_points()
    while _taken:
        (kind, name), (_, hidden) = _taken.popitem()
        REGISTRIES[kind].pop(name, None)
        if hidden:
            REGISTRIES[kind][name] = hidden
    _plugins.clear()
    return [_load_file(path.expanduser().resolve()) for path in paths]


def files_of_plugin(path: Path) -> list[Path]:
    """A loaded plugin's file, and those of the user's that it imports."""
    code, _ = _plugins[path.expanduser().resolve()]
    return list(code.sources.own_files().values())


def code_at(name: str) -> Code:
    """The code of a function or class, given as `my_model.rewire` of a loaded plugin or by its import path."""
    module, _, attribute = name.partition(".")
    plugins = {path.stem: plugin for path, plugin in _plugins.items()}
    if module not in plugins:
        spec = spec_at(name)
        if not callable(spec.factory):
            raise InputError(f'"{name}" is not a function or a class.')
        return code_of(spec)
    code, callables = plugins[module]
    if attribute not in callables:
        functions = [key for key, value in callables.items() if inspect.isfunction(value)]
        raise InputError(f'{module}.py has no function "{attribute}". {suggest(attribute, functions)}')
    return replace(code, name=name, path=f"{code.name}:{attribute}")


def _registered() -> dict[Key, Any]:
    return {(kind, name): item for kind, registry in REGISTRIES.items() for name, item in registry.items()}


def _load_file(path: Path) -> list[ModelSpec]:
    if not path.is_file() or path.suffix != ".py" or "." in path.stem:
        problem = "a plugin is a Python file named like my_model.py" if path.exists() else "no such file"
        raise InputError(f"{path}: {problem}.")
    before = _registered()
    try:
        _plugins[path] = _imported_plugin(path)
    except (Exception, SystemExit) as error:
        raise InputError(_describe(error, path)) from error
    finally:
        new = {key: item for key, item in _registered().items() if item is not before.get(key)}
        _taken.update({key: (path, before.get(key)) for key in new if key not in _taken})
    for (kind, name), item in new.items():
        first, _ = _taken[kind, name]
        # `add` has refused any clash of models.
        if kind != "model" and first != path and _place_of(item) != _place_of(before[kind, name]):
            raise InputError(f'{path}: the {kind} name "{name}" is already taken by {first}. Choose another.')
    return [item for (kind, name), item in new.items() if kind == "model" and _taken[kind, name][0] == path]


def _place_of(item: object) -> object:
    """What is the same for a function that two plugins import, each anew."""
    function = getattr(item, "own", item)
    if inspect.isfunction(function) and not function.__closure__:
        return function.__code__.co_filename, function.__code__, repr(function.__defaults__)
    return function


def _imported_plugin(path: Path) -> Plugin:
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
    return code, {key: value for key, value in contents.items() if callable(value)}


def _describe(error: BaseException, path: Path) -> str:
    place = str(path)
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if frame.name == "<module>" and file.is_relative_to(path.parent) and not is_installed(file):
            place = f"{file}, line {frame.lineno}"
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{place}: {kind}{error}"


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
