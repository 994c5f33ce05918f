"""What `list` and `data inspect` print."""

import inspect
from pathlib import Path
from typing import Any

from nodebench.datasets import Graph, load
from nodebench.datasets.builtin.catalogue import catalogue
from nodebench.errors import InputError, located, suggest
from nodebench.orchestrator.config.suite import Suite, built_in
from nodebench.orchestrator.config.yaml_file import read_yaml
from nodebench.orchestrator.study.graph_sources import dataset_label, lone_source
from nodebench.results.store.stored_cells import show
from nodebench.results.tables.formats import print_table, printable
from nodebench.results.tables.table import simple_table


def show_listing(what: str, plugins: list[Path]) -> None:
    if what == "suites":
        for name, path in built_in().items():
            print(f"{name:22}{read_yaml(path).values['description']}")
    elif what == "models":
        from nodebench.models.code.discovery import load_plugins
        from nodebench.models.registry import MODELS

        load_plugins(plugins)
        for name, spec in sorted(MODELS.items()):
            summary = inspect.cleandoc(spec.factory.__doc__ or "").partition("\n")[0]
            settings = [f"{key}={show(value)}" for key, value in spec.signature.plain_defaults().items()]
            print(printable(f"{name:14} {summary}"), printable(f"{'':14} {' '.join(settings)}"), sep="\n")
    elif what == "datasets":
        sizes = ["nodes", "edges", "features", "classes"]
        rows = [[name, source.credit, source.metric, *source.counts] for name, source in catalogue().items()]
        rows.append(["csbm", "generated; Deshpande et al. 2018", "accuracy", None, None, None, None])
        records = [dict(zip(["name", "credit", "metric", *sizes], row, strict=True)) for row in rows]
        print_table(simple_table("datasets", "Datasets", "", records, dict.fromkeys(sizes, ","), labels=3))
    else:
        advice = suggest(what, ["suites", "models", "datasets"])
        raise InputError(f'list: there is no list of "{what}". {advice}')


def named_graph(name: str, data_dir: Path | None) -> Graph:
    """A built-in graph, a path, or as SUITE:NAME one that a suite describes."""
    file, _, wanted = name.rpartition(":")
    if not file or Path(name).exists():
        return load(name, data_dir=data_dir)
    suite = Suite.load(file)
    labels = [dataset_label(entry, suite.folder) for entry in suite.datasets]
    for index, (entry, label) in enumerate(zip(suite.datasets, labels, strict=True)):
        if wanted.lower() in (label.lower(), (entry.name or "").lower()):
            with located(suite.place("datasets", index)):
                return lone_source(entry, suite, data_dir).graph
    raise InputError(f'{file}: it has no dataset "{wanted}". {suggest(wanted, labels)}')


def show_audit(audit: dict[str, Any]) -> None:
    cleaned = audit["cleaned_edges"]
    lines = {
        key.replace("_", " "): f"{value:.3f}" if isinstance(value, float) else str(value)
        for key, value in audit.items()
        if value is not None and not isinstance(value, dict)
    }
    largest_first = sorted(audit["class_sizes"].items(), key=lambda item: -item[1])
    lines["class sizes"] = ", ".join(f"{name}: {size}" for name, size in largest_first)
    lines["cleaned edges"] = (
        f"{cleaned['self_loops']} self-loops removed, {cleaned['repeated']} repeats removed, "
        f"{cleaned['reversed']} merged with their reverse"
    )
    lines["duplicate nodes"] += " repeat another's neighbours and label, which can leak across splits"
    lines["duplicate features"] += " nodes repeat another's features"
    for rule, split in audit["splits"].items():
        absent = [f"absent from {part}: {', '.join(lost)}" for part, lost in split["absent_classes"].items()]
        lines[f"split {rule}"] = "; ".join([f"{split['train']}/{split['val']}/{split['test']}", *absent])
    for name, value in lines.items():
        if value != "":
            print(printable(f"{name:20}{value}"))
