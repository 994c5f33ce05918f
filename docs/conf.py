"""Sphinx's settings. The source folder is the checkout, so a page's links are the same as in its plain file.

The pages hold nothing of Sphinx's own. The menu and the API reference are added here, as they are read.
"""

import importlib.metadata
import inspect
import shutil
from pathlib import Path

from sphinx.application import Sphinx

MENU = {
    "Start": "tutorial",
    "How to": "methods large targets text inductive running cluster submission upgrading",
    "Reference": "commands suites own own-graph models datasets metrics statistics figures store api glossary",
    "Background": "reproduction performance pitfalls architecture",
}
PUBLIC = ["orchestrator", "models", "datasets", "results"]

project = "nodebench"
release = importlib.metadata.version("nodebench")
root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "results/reference/*.md", "benchmarks/timings/*.md"]
exclude_patterns = [".*", "build", "runs", "tests"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "model_config, model_post_init, with_changes, in_folder, place"}
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False


def directive(name: str, *lines: str) -> str:
    return "\n".join([f"\n```{{{name}}}", *lines, "```\n"])


def api_section(module_name: str) -> str:
    module = importlib.import_module(module_name)
    lines = []
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isfunction(thing):
            lines += [f".. autofunction:: {module_name}.{name}", ""]
        elif inspect.isclass(thing):
            lines += [f".. autoclass:: {module_name}.{name}", "   :members:", ""]
        else:
            shown_already = f"   :exclude-members: {', '.join(module.__all__)}"
            lines += [
                f".. automodule:: {module_name}.{name}",
                "   :members:",
                "   :imported-members:",
                shown_already,
                "",
            ]
    return f"\n## {module_name}\n" + directive("eval-rst", *lines)


def complete_page(app: Sphinx, name: str, source: list[str]) -> None:
    if name == root_doc:
        for caption, pages in MENU.items():
            entries = [f"docs/{page}" for page in pages.split()]
            source[0] += directive("toctree", f":caption: {caption}", ":hidden:", *entries)
    elif name == "docs/api":
        for folder in PUBLIC:
            source[0] += api_section(f"nodebench.{folder}")
    elif not name.startswith("docs/"):
        source[0] = f"---\norphan: true\n---\n{source[0]}"


def add_index(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copyfile(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
    app.connect("build-finished", add_index)
