"""A tuned study as a suite with no search in it."""

import io
import re
from copy import deepcopy
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from nodebench.results.store.manifest import Manifest, SuiteKeys
from nodebench.results.store.stored_cells import StoredCell


class _Representer(SafeRepresenter):
    """Writes 1e-05 as 1.0e-05, which YAML 1.1 readers such as PyYAML take for a number too."""

    def represent_float(self, data: float) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", re.sub(r"^(-?\d+)e", r"\1.0e", repr(data)))


_Representer.add_representer(float, _Representer.represent_float)


def winners_suite(cells: list[StoredCell], manifest: Manifest) -> str | None:
    """The suite with each winner as an override. It asks for the very runs that the table shows."""
    current = [cell for cell in cells if cell.id in manifest.current]
    tuned = [cell for cell in current if cell.search and not cell.perturbation]
    inductive = {cell.dataset for cell in current if "inductive" in cell.dataset_axes}
    overrides = [each for cell in tuned for each in _overrides(cell, cell.dataset in inductive)]
    if not overrides:
        return None
    suite = dict(manifest.resolved or manifest.definition)
    suite.pop("search", None)
    for kind, key in [("datasets", "path"), ("models", "name")]:
        names = [] if manifest.resolved else manifest.added[kind]
        added = [{key if "/" in name else "name": name} for name in names]
        suite[kind] = [{k: v for k, v in entry.items() if k != "search"} for entry in suite[kind]] + added
    suite |= {"name": f"{manifest.suite}-winners", "overrides": [*suite.get("overrides", []), *overrides]}
    notes = [
        "The settings that won on validation. Paths are relative to the original suite file: put this beside it.",
        "Where no candidate won, a cell keeps its defaults, or its override only repeats the settings that were run.",
    ]
    if any(cell.search and not cell.search.within_split and not cell.has_one_split for cell in tuned):
        notes.append("One winner serves all splits, and was chosen on nodes that some of them test on.")
        suite["description"] = f"{suite.get('description', '')} {notes[-1]}".strip()
    if any(cell.search and cell.perturbation for cell in cells):
        notes += ["Perturbations before training are left out, since their runs had searches of their own."]
        changes = [each for each in suite.get("perturb", []) if each.get("when") != "train"]
        suite["perturb"] = [each for each in changes if each["kind"] != "flip-labels"]
    return "".join(f"# {note}\n" for note in notes) + as_yaml(suite)


def _overrides(cell: StoredCell, has_inductive_runs: bool) -> list[SuiteKeys]:
    """An override for each distinct winner of a cell, once all its searches are over."""
    search = cell.search
    if not search or cell.like or not all(search.winners) or (search.has_no_winner and not cell.ok):
        return []
    split: str | SuiteKeys = cell.split_keys or cell.split
    if isinstance(split, str) and "/" in split:
        shares = [round(float(percent) / 100, 8) for percent in split.split("/")[:2]]
        split = {"train": shares[0], "val": shares[1]}
    override = {"dataset": cell.dataset, "split": split, "model": cell.label, "exact": True}
    where = cell.dataset_axes | cell.model_axes
    if has_inductive_runs:
        where.setdefault("inductive", False)
    won: dict[str, SuiteKeys] = {}
    for seed, winner in enumerate(filter(None, search.winners)):
        parts: SuiteKeys = {"where": where, "seeds": [], "settings": winner.settings, "train": winner.train}
        parts = won.setdefault(repr((winner.settings, winner.train)), parts)
        if search.within_split:
            parts["seeds"].append(seed)
    given = [{name: deepcopy(part) for name, part in parts.items() if part} for parts in won.values()]
    return [override | parts for parts in given]


def as_yaml(suite: SuiteKeys) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(suite, text := io.StringIO())
    return text.getvalue()
