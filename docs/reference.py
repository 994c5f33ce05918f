"""Bring the manual's reference tables up to date with the code. `make docs` runs it.

A generated table stands between `<!-- reference: NAME -->` and `<!-- end -->`.
"""

import html
import importlib
import inspect
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from nodebench.models.registry import MODELS
from nodebench.orchestrator.cli.commands import app
from nodebench.orchestrator.config import schema
from nodebench.orchestrator.config.suite import Suite

DOCS = Path(__file__).resolve().parent
ATTRIBUTE = re.compile(
    r"^ {4}(\w+): (.*(?:\n {8}.*)*)", re.MULTILINE
)  # of a docstring, with its further lines
PUBLIC = ["orchestrator", "models", "datasets", "results"]
FAMILIES = {
    "Features alone or labels alone": "mlp resnet graph-mlp label-propagation correct-and-smooth",
    "Message passing": "gcn sage gat jknet gcnii gcn-res sage-res gat-res gt-res gcn-tuned sage-tuned gat-tuned",
    "Propagation apart from learning": "sgc sign appnp gprgnn",
    "Spectral filters": "chebnet chebnetii bernnet jacobiconv lanczosnet adalanczosnet",
    "Made for heterophily": "geom-gcn h2gcn acm-gcn fsgnn linkx dir-gnn",
    "Trees": "boosted-trees",
    "Transformers": "sgformer polynormer",
    "Self-supervised": "deepwalk dgi grace",
}
SECTIONS = {
    "suite": Suite,
    "dataset": schema.DatasetEntry,
    "model": schema.ModelEntry,
    "train": schema.Train,
    "search": schema.SearchOptions,
    "table": schema.TableOptions,
    "resources": schema.Resources,
}
ENTRIES = [schema.DatasetEntry, schema.ModelEntry]
EXPLAINED_AT = {  # for the keys of a suite and of its entries
    "accelerate": "own.md#acceleration",
    "replay": "own.md#replay",
    "cited": "submission.md#other-papers-scores",
    "columns": "own-graph.md#tables",
    "figures": "figures.md#figures",
    "files": "own-graph.md#tables",
    "inductive": "inductive.md",
    "inputs": "own.md#what-it-gets",
    "like": "#ablations",
    "metric": "metrics.md",
    "normalize": "datasets.md#features",
    "overrides": "#overrides-and-presets",
    "perturb": "datasets.md#perturbations",
    "preset": "#overrides-and-presets",
    "published": "statistics.md#published-scores",
    "resources": "#resources",
    "sampling": "large.md#training-on-batches",
    "save": "store.md#saved-outputs",
    "search": "statistics.md#tuning",
    "splits": "datasets.md#splits",
    "table": "figures.md#tables",
    "target": "targets.md",
    "track": "running.md#tensorboard-and-other-trackers",
    "train": "#training",
    "transform": "#transforms",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in [header, *rows]]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def as_yaml(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def assignments(values: dict[str, Any]) -> str:
    return " ".join(f"`{key}={as_yaml(value)}`" for key, value in values.items())


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def summary(thing: Any) -> str:
    """The first paragraph of its docstring."""
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def source(thing: Any) -> str:
    return f"../{Path(inspect.getfile(inspect.unwrap(thing))).resolve().relative_to(DOCS.parent).as_posix()}"


def keys(section: type[BaseModel]) -> str:
    """A section's keys, in the order and the words of its docstring's Attributes.

    An entry's docstring may leave out the keys that it shares with the suite.
    """
    described = ATTRIBUTE.findall(inspect.getdoc(section) or "")
    meanings = {name: " ".join(text.split()) for name, text in described}
    fields = {field.alias or name: field for name, field in section.model_fields.items() if not field.exclude}
    shared = [name for name in fields if name not in meanings]
    may_share = Suite.model_fields if section in ENTRIES else {}
    if missing := [name for name in shared if name not in may_share]:
        raise ValueError(f"the docstring of {section.__name__} should describe {', '.join(missing)}")
    rows = []
    for name, meaning in meanings.items():
        default = fields[name].default
        if isinstance(default, str | int | float) and default != "" and (section, name) != (Suite, "name"):
            meaning += f" Default: `{as_yaml(default)}`."
        key = f"[`{name}`]({EXPLAINED_AT[name]})" if name in EXPLAINED_AT else f"`{name}`"
        rows.append([key, meaning])
    if shared:
        rows.append(["the suite's keys", f"{listed(shared)}, for this entry alone."])
    return markdown(["key", "meaning"], rows)


def models() -> str:
    specs = {name: spec for name, spec in MODELS.items() if spec.built_in}
    if odd := specs.keys() ^ set(" ".join(FAMILIES.values()).split()):
        raise ValueError(f"FAMILIES and the built-in models differ in {sorted(odd)}")
    parts = []
    for family, names in FAMILIES.items():
        rows = []
        for spec in map(specs.__getitem__, names.split()):
            defaults = assignments(spec.signature.plain_defaults())
            if spec.train_defaults:
                defaults += f"<br>*train:* {assignments(spec.train_defaults)}"
            candidates = sum(math.prod(map(len, grid.values())) for grid in spec.search_space)
            name = f"[`{spec.name}`]({source(spec.factory)})"
            rows.append([name, summary(spec.factory), defaults, candidates])
        parts += [f"## {family}", markdown(["model", "form", "defaults", "grid"], rows)]
    return "\n\n".join(parts)


def batches() -> str:
    takers = defaultdict(list)
    for name in " ".join(FAMILIES.values()).split():
        takers[MODELS[name].batch_kinds].append(name)
    rows = [[listed(kinds) or "none", listed(names)] for kinds, names in takers.items()]
    return markdown(["kinds", "models"], rows)


def leaf_commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaf_commands(command, f"{name} ")
        else:
            yield prefix + name, command


def commands_and_options() -> dict[str, str]:
    commands = []
    takers = defaultdict(list)
    for name, command in leaf_commands(typer.main.get_command(app)):
        usage = [name]
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                usage.append(parameter.metavar)
                continue
            option = f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
            if parameter.required:
                usage.append(option)
            else:
                takers[option, parameter.help].append(name)
        commands.append([f"`{' '.join(usage)}`", command.help])
    options = [
        [f"`{option}`", ", ".join(names), html.escape(text, quote=False)]
        for (option, text), names in takers.items()
    ]
    return {
        "commands": markdown(["command", "what it does"], commands),
        "options": markdown(["option", "commands", "meaning"], options),
    }


def public_names() -> str:
    rows = []
    for folder in PUBLIC:
        module = importlib.import_module(f"nodebench.{folder}")
        for name in module.__all__:
            thing = getattr(module, name)
            first_sentence = re.split(r"(?<=\.) ", summary(thing))[0]
            rows.append([f"[`{folder}.{name}`]({source(thing)})", first_sentence])
    return markdown(["in `nodebench`", "what it is"], rows)


def tables() -> dict[str, str]:
    found = {f"{name}-keys": keys(section) for name, section in SECTIONS.items()}
    found |= commands_and_options()
    return found | {"models": models(), "batches": batches(), "api": public_names()}


def with_tables(page: str, tables: dict[str, str]) -> str:
    return re.sub(
        r"(<!-- reference: (\S+) -->).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n\n{tables[found[2]]}\n\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    current = tables()
    for path in DOCS.glob("*.md"):
        path.write_text(with_tables(path.read_text("utf-8"), current), "utf-8")
