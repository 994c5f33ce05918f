"""The cells of a study, put together from a store's manifests and records."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from .store import Record, Store


class Run(NamedTuple):
    """What the report reads of a record. `status` is "missing" for a run that has none yet."""

    key: str
    seed: int
    repeat: int
    status: str = "missing"
    reason: str | None = None
    traceback: str | None = None
    split_index: int | None = None
    sizes: list[int] | None = None
    val_score: float | None = None
    test_score: float | None = None
    majority: float | None = None
    test: dict[str, float] | None = None
    perturbed: dict[str, float] | None = None
    epochs: int | None = None
    best_epoch: int | None = None
    train_seconds: float | None = None
    parameters: int | None = None
    timing: dict[str, float] | None = None
    diagnostics: dict[str, list[float]] | None = None
    device: str | None = None
    hardware: str | None = None
    host: str | None = None
    versions: str | None = None


@dataclass(eq=False)
class Cell:
    """A manifest's entry, with its runs."""

    id: str
    fingerprint: str
    dataset: str
    dataset_name: str
    dataset_axes: dict[str, Any]
    split: str
    split_axes: dict[str, Any]
    model: str
    label: str
    model_axes: dict[str, Any]
    built_in: bool
    perturbation: list[Any] | None
    tests: list[list[Any]]
    metric: str
    settings: dict[str, Any]
    train: dict[str, Any]
    seeds: int
    repeats: int
    graph: dict[str, Any]
    data_hash: str
    suite: str
    store: Store
    runs: list[Run]
    out_of_reach: bool = False  # a flag added it, and the newest invocation lacked its plugin or its file
    search: dict[str, Any] | None = None
    tuning: list[Run] = field(default_factory=list)
    failed_extras: list[Run] = field(default_factory=list)  # refits for an added output or test-time rate

    @property
    def row(self) -> str:
        return with_axes(self.label, self.model_axes)

    @property
    def graph_name(self) -> str:
        return with_axes(self.dataset, self.dataset_axes)

    @property
    def axes(self) -> dict[str, Any]:
        """Every axis under its column's name in runs.csv."""
        groups = {"dataset": self.dataset_axes, "split": self.split_axes, "model": self.model_axes}
        axes: dict[str, Any] = {}
        for group, values in groups.items():
            for name, value in values.items():
                trains = group == "model" and name in self.train and name not in self.settings
                prefix = "train" if trains else group
                axes[f"{prefix}_{name}" if name in RESERVED or name in axes else name] = value
        return axes

    @property
    def expected(self) -> int:
        return self.seeds * self.repeats

    @property
    def ok(self) -> list[Run]:
        return [run for run in self.runs if run.status == "ok"]

    @property
    def statuses(self) -> Counter[str]:
        return Counter(run.status for run in self.runs) + Counter(missing=self.expected - len(self.runs))

    @property
    def single_split(self) -> bool:
        return self.split == "public" or (
            self.seeds > 1 and len({run.split_index for run in self.ok}) == 1 and self.split == "fixed"
        )

    def samples(self, value: Callable[[Run], Any] = lambda run: run.test_score) -> dict[Any, Any]:
        """Independent observations. Runs that share one of several splits are averaged into one."""
        groups, single = defaultdict(list), self.single_split or self.seeds == 1
        for run in self.ok:
            if (found := value(run)) is not None:
                groups[(run.seed, run.repeat) if single else run.split_index].append(found)
        return {
            unit: values[0] if len(values) == 1 else np.mean(values, axis=0)
            for unit, values in groups.items()
        }


RESERVED = {
    *Run._fields,
    *["dataset", "model", "label", "split", "metric", "perturb_kind", "perturb_rate", "kind", "when", "rate"],
    *["test_accuracy", "test_macro_f1", "test_roc_auc"],
}


def show(value: Any) -> str:
    return (
        f"{value:g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    )


def with_axes(name: str, axes: dict[str, Any]) -> str:
    return f"{name} ({', '.join(f'{key}={show(value)}' for key, value in axes.items())})" if axes else name


def collect(store: Store) -> tuple[list[Cell], list[dict[str, Any]]]:
    """The newest version of each cell that is still current, and each suite's newest manifest."""
    history: dict[str, list[dict[str, Any]]] = defaultdict(list)
    columns: dict[tuple[str, str], tuple[str, str]] = {}
    cells: dict[str, Cell] = {}
    shared: dict[str, str] = {}
    for manifest in store.manifests():
        entries, newer = manifest.pop("cells"), history[manifest["suite"]]
        newer.append(manifest)
        for entry in entries:
            if entry["id"] in cells or not _is_current(entry, newer):
                continue
            # A fingerprint leaves out the graph's content, which only the runs that load it can know.
            column = (manifest["suite"], with_axes(entry["dataset"], entry["dataset_axes"]))
            content = (entry["graph"], entry["metric"])
            if columns.setdefault(column, content) == content:
                entry |= {"suite": manifest["suite"], "out_of_reach": entry["id"] not in newer[0]["current"]}
                cells[entry["id"]] = _cell(entry, manifest["graphs"][entry["graph"]], store, shared)
    newest = [manifests[0] for manifests in history.values()]
    order = {id: n for n, id in enumerate(id for suite in reversed(newest) for id in suite["current"])}
    return sorted(cells.values(), key=lambda cell: order.get(cell.id, len(order))), newest


def _is_current(entry: dict[str, Any], history: list[dict[str, Any]]) -> bool:
    """Whether the newest manifest that knows the cell's dataset and model asks for the same thing.

    That is the newest of all, unless a flag added one of them and later invocations lacked its plugin or file.
    """
    names = {f"datasets:{entry['dataset']}", f"models:{entry['label']}"}
    judge = next(manifest for manifest in history if names <= manifest["entries"].keys())
    only_flags_are_unknown = all(
        judge["entries"][name] == "flag" for name in names - history[0]["entries"].keys()
    )
    same = (
        judge["current"].get(entry["id"]) == entry["fingerprint"]
        and judge["context"] == history[0]["context"]
    )
    return same and only_flags_are_unknown


def _cell(entry: dict[str, Any], graph: dict[str, Any], store: Store, shared: dict[str, str]) -> Cell:
    def read(key: str, seed: int, repeat: int, record: Record | None) -> Run:
        return _run(key, seed, repeat, record, entry["metric"], shared)

    runs, failed_extras = [], []
    for key, seed, repeat in entry["runs"]:
        record = store.get(key)
        runs.append(read(key, seed, repeat, record))
        if record and "later_failure" in record:
            tested = all(f"{kind}:{rate!r}" in record.get("perturbed", {}) for kind, rate in entry["tests"])
            if not tested or not set(entry["save"]) <= store.saved(record):
                failed_extras.append(read(key, seed, repeat, record["later_failure"]))
    tuning = [
        read(key, seed, repeat, store.get(key))
        for key, seed, repeat in entry.get("search", {}).get("runs", ())
    ]
    known: dict[str, Any] = {item.name: entry[item.name] for item in fields(Cell) if item.name in entry} | {
        "graph": graph,
        "runs": runs,
    }
    return Cell(**known, data_hash=entry["graph"], store=store, tuning=tuning, failed_extras=failed_extras)


def _run(key: str, seed: int, repeat: int, record: Record | None, metric: str, shared: dict[str, str]) -> Run:
    if record is None:
        return Run(key, seed, repeat)
    values = {name: record[name] for name in Run._fields if name in record}
    values["versions"] = ", ".join(
        f"{name} {version}" for name, version in record.get("versions", {}).items()
    )
    for name in ("status", "device", "hardware", "host", "versions"):
        if name in values:
            values[name] = shared.setdefault(values[name], values[name])
    if "perturbed" in record:
        values["perturbed"] = {name: scores.get(metric) for name, scores in record["perturbed"].items()}
    for name, part in [("val_score", "val"), ("test_score", "test"), ("majority", "majority")]:
        values[name] = record.get(part, {}).get(metric)
    return Run(**values)
