"""A user's Python files held in memory, so that one text is hashed, imported here and sent to workers."""

import ast
import importlib
import importlib.abc
import importlib.util
import linecache
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType

from nodebench.models.process_state import COMPILED_BY_PYG

PLUGIN_PACKAGE = "_nodebench_plugin"  # stands for a plugin's folder, so that relative imports work too
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
EVERYWHERE = ("nodebench", "torch", "torch_geometric")  # every worker has these


@dataclass(frozen=True)
class SourceFile(importlib.abc.SourceLoader):
    """A module's file, and the loader that runs this text of it."""

    path: str
    text: bytes

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self.text if path == self.path else Path(path).read_bytes()

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self)


@dataclass
class Sources:
    """The files of some modules, by name.

    Attributes:
        libraries: those of them that are installed, and so are imported only once.
        folder: a plugin's, in which its imports are looked for.
    """

    modules: dict[str, SourceFile] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    folder: Path | None = None

    def add(self, name: str, roots: Sequence[Path], within: str = "") -> None:
        """Add a module under `roots` and, if their names start with `within`, those that it imports from there."""
        is_wanted = name not in self.modules and name.startswith(within)
        if not is_wanted or not (source := _read(name, roots, self.folder)):
            return
        self.modules[name] = source
        package = name if source.path.endswith("__init__.py") else name.rpartition(".")[0]
        for imported in [name.rpartition(".")[0], *imports_in(source.text, package, source.path)]:
            self.add(imported, roots, within)

    def own_files(self) -> dict[str, Path]:
        """The files by module, but for those that are installed or only stand for a folder."""
        paths = {name: Path(source.path) for name, source in self.modules.items() if name != PLUGIN_PACKAGE}
        return {name: path for name, path in paths.items() if path.is_file() and not is_installed(path)}

    @contextmanager
    def imported_anew(
        self, identity: bytes = b"", keep: bool = False, also: Collection[str] = ()
    ) -> Iterator["Finder"]:
        """Inside, `import` runs the user's files afresh. Afterwards the process has the modules that it had before.

        Args:
            identity: tells apart code that has the same files, such as two classes of a notebook.
            keep: leave the new modules in place where they displace none, for a model that goes to its user.
            also: further modules to put aside meanwhile.
        """
        finder = Finder(self)
        compiled = _compiled_layers(identity, *self.modules.values()) if self.modules or identity else {}

        def put_aside() -> dict[str, ModuleType]:
            own = {*self.modules, *finder.found, *also} - self.libraries
            packages = () if self.libraries else tuple(f"{name}." for name in own)
            names = [n for n in sys.modules if n in own or n.startswith(packages) or _is_compiled_layer(n)]
            return {name: sys.modules.pop(name) for name in names}

        displaced = put_aside()
        sys.modules.update(compiled)
        sys.meta_path.insert(0, finder)
        try:
            yield finder
        finally:
            sys.meta_path.remove(finder)
            sys.path[:] = finder.search_path
            if keep:
                sys.meta_path.append(finder)
            else:
                removed = put_aside()
                compiled.update({name: removed[name] for name in filter(_is_compiled_layer, removed)})
            sys.modules.update(displaced)


class Finder(importlib.abc.MetaPathFinder):
    """Serves modules from memory. Any other that the user's code reaches is read, and noted in `found`."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.search_path = list(sys.path)
        self.found: dict[str, SourceFile] = {}
        self.on_found: Callable[[str], object] = str  # it is told each such module's path

    @property
    def roots(self) -> list[Path]:
        return search_roots(self._sources.folder, self.search_path)

    def sources_of(self, module: str) -> Sources:
        """The files that a module needs: those that it names, and those that were imported without being named."""
        named = Sources(folder=self._sources.folder)
        plugin = next(name for name in self.found if name != PLUGIN_PACKAGE)
        named.add(plugin, self.roots)
        sources = Sources(folder=self._sources.folder)
        if module in self.found:
            sources.add(module, self.roots)
            sources.modules |= {name: self.found[name] for name in self.found.keys() - named.modules.keys()}
        return sources

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        source = self._sources.modules.get(fullname)
        if source is None and (source := _read(fullname, self.roots, self._sources.folder)):
            self.found[fullname] = source
            if fullname != PLUGIN_PACKAGE:
                self.on_found(source.path)
        return importlib.util.spec_from_loader(fullname, source) if source else None


def search_roots(folder: Path | None, usual: Collection[str]) -> list[Path]:
    """The folders of a user's own code, in the order in which a script in `folder` would search them.

    They are `folder`, the entries of `sys.path` under it, and the entries that are not `usual`.
    """
    roots = []
    for entry in sys.path:
        if entry in usual and folder:
            roots.append(folder)
        if entry not in usual or (folder and Path(entry).is_relative_to(folder)):
            roots.append(Path(entry).resolve())
    return [root for root in dict.fromkeys(roots) if root == folder or not is_installed(root)]


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _is_compiled_layer(name: str) -> bool:
    return name.endswith(COMPILED_BY_PYG) and not name.startswith("torch_geometric.")


@cache
def _compiled_layers(*code: object) -> dict[str, ModuleType]:
    """What PyG has compiled for this code's layers. It knows those by name alone, and making one is slow."""
    return {}


def root_of(module: ModuleType) -> Path:
    """The folder from which `module` was imported."""
    path = Path(module.__file__ or "")
    depth = module.__name__.count(".") + (path.name == "__init__.py")
    return path.parents[depth - module.__name__.startswith(PLUGIN_PACKAGE)]


def is_everywhere(name: str) -> bool:
    top = name.partition(".")[0]
    return top in EVERYWHERE or top in sys.stdlib_module_names


def _read(name: str, roots: Sequence[Path], folder: Path | None) -> SourceFile | None:
    """The module's file. A package without `__init__.py` has an empty one, and comes after any real module."""
    if name.startswith(PLUGIN_PACKAGE):
        roots = [folder] if folder else []
    paths = [path for root in roots if (path := _locate(name, root))]
    if not paths and not name.startswith(PLUGIN_PACKAGE) and (usual := _usual_root(name.partition(".")[0])):
        paths = list(filter(None, [_locate(name, usual)]))
    for path in paths:
        if path.is_file() and name != PLUGIN_PACKAGE:
            return SourceFile(str(path), path.read_bytes())
    return SourceFile(str(paths[0]), b"") if paths else None


def _locate(name: str, root: Path) -> Path | None:
    parts = [part for part in name.split(".") if part != PLUGIN_PACKAGE]
    if name == PLUGIN_PACKAGE:
        return root / "__init__.py"
    if not name or (is_everywhere(name) and not name.startswith(PLUGIN_PACKAGE)):
        return None
    base = root.joinpath(*parts)
    for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
        if path.is_file() and (len(parts) == 1 or _locate(name.rpartition(".")[0], root)):
            return path
    if not base.is_dir():
        return None
    # A folder without __init__.py is a package only if nothing installed has its name.
    usual = None if "." in name else _usual_spec(name)
    is_package = not usual or str(base) in (usual.submodule_search_locations or ())
    return base / "__init__.py" if is_package else None


def _usual_spec(top: str) -> ModuleSpec | None:
    others = [finder for finder in sys.meta_path if not isinstance(finder, Finder)]
    return next(filter(None, (finder.find_spec(top, None) for finder in others)), None)


def _usual_root(top: str) -> Path | None:
    """The folder in which Python finds a module of the user's, as through PYTHONPATH or `pip install -e`."""
    if not top or is_everywhere(top) or (spec := _usual_spec(top)) is None:
        return None
    place = Path(next(iter(spec.submodule_search_locations or ()), str(spec.origin))).absolute()
    return place.parent if place.exists() and not _is_library(place) else None


@cache
def _is_library(place: Path) -> bool:
    """Whether a module or a package is installed, or has compiled parts, which cannot be imported twice."""
    if is_installed(place) or place.is_relative_to(STANDARD_LIBRARY):
        return True
    return any(place.parent.glob("*.dist-info")) or any(place.rglob("*.so"))


def imports_in(text: bytes, package: str = "", path: str = "") -> Iterator[str]:
    for node in ast.walk(ast.parse(text, path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def _compiled(source: SourceFile) -> CodeType:
    linecache.cache.pop(source.path, None)
    return compile(source.text, source.path, "exec", dont_inherit=True)
