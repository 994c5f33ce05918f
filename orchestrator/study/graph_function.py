"""A dataset's `function`: a user's code that reads a graph from files of any kind."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nodebench.datasets.cache.graphs import files_at
from nodebench.datasets.loading import is_path
from nodebench.models.code.files import Files
from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.schema import Settings


@dataclass(eq=False)
class GraphFunction:
    """A function with its arguments. Runs are keyed by the graph that it returns, and workers are sent that graph.

    Attributes:
        files: those that it has read. They are apart from the study's, which every worker and package gets.
    """

    code: Code
    arguments: Settings
    files: Files

    @cached_property
    def result(self) -> Any:
        """What it returns in the suite's folder."""
        with self.files.in_use():
            made = self.code(0, {}, **self.arguments)
        if isinstance(made, Path) or (isinstance(made, str) and is_path(made, self.files.home)):
            made = self.files.home / Path(made).expanduser()
            self.files.names.update(self.files.name(str(path)) for path in files_at(made, {}))
        return made

    @property
    def read(self) -> dict[str, Path]:
        """The files that its graph is made from, by their names from the suite's folder."""
        _ = self.result
        return self.files.paths(self.files.names)
