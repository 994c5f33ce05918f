"""A tuned study as a suite with no search in it."""

import json
from collections import Counter
from typing import Any

import yaml

from .cells import Cell


def winners_suite(cells: list[Cell], manifest: dict[str, Any]) -> str | None:
    """The suite with each winner as an override. It asks for the very runs that the table shows."""
    tuned = [
        cell for cell in cells if cell.search and not cell.perturbation and cell.id in manifest["current"]
    ]
    overrides = [override for cell in tuned if (override := _override(cell))]
    if not overrides:
        return None
    suite = {key: value for key, value in manifest["definition"].items() if key != "search"}
    for kind, key in [("datasets", "path"), ("models", "name")]:
        added = [{key if "/" in name else "name": name} for name in manifest["added"][kind]]
        suite[kind] = [{k: v for k, v in entry.items() if k != "search"} for entry in suite[kind]] + added
    suite |= {"name": f"{manifest['suite']}-winners", "overrides": [*suite.get("overrides", []), *overrides]}
    notes = [
        "The settings that won on validation. Paths are relative to the original suite file: put this beside it."
    ]
    if any((cell.search or {})["within_split"] for cell in tuned):
        notes.append("Where each split had its own winner, the most frequent one stands here.")
    if len(overrides) < len(manifest["current"]):
        notes.append("A cell that has no override below was not tuned, and keeps its defaults.")
    return "".join(f"# {note}\n" for note in notes) + yaml.safe_dump(
        suite, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _override(cell: Cell) -> dict[str, Any] | None:
    votes = Counter(json.dumps([w["settings"], w["train"]]) for w in (cell.search or {})["winners"] if w)
    if not votes:
        return None
    settings, train = json.loads(votes.most_common(1)[0][0])
    shares = [float(share) / 100 for share in cell.split.split("/")[:2]] if "/" in cell.split else None
    split = {"train": round(shares[0], 8), "val": round(shares[1], 8)} if shares else cell.split
    override = {"dataset": cell.dataset, "split": split, "model": cell.label, "exact": True}
    parts = {"where": cell.dataset_axes | cell.model_axes, "settings": settings, "train": train}
    return override | {name: part for name, part in parts.items() if part}
