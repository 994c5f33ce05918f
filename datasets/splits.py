"""Training, validation and test nodes. A split depends on the graph, its rule and the seed alone."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np

from nodebench.errors import InputError, located, recording_warnings, some, suggest, warn
from nodebench.registry import Function, OwnFunctions

from .graph import Graph, dense
from .metrics import METRICS
from .sampling import seed_for, stream

BALANCED = {"sparse": (0.025, 0.025), "dense": (0.6, 0.2), "dense-20": (0.2, 0.2)}
GIVEN = ("public", "fixed")  # these come with the graph
NAMES = (*GIVEN, *BALANCED)
OWN_SPLITS = OwnFunctions("split", NAMES)
Functions = Mapping[str, Callable[..., Any]] | None  # users' own, by names such as "split long-tail"


def register_split(name: str) -> Callable[[Function], Function]:
    """A decorator that makes a function a split."""
    return OWN_SPLITS.decorator(name)


class Shares(NamedTuple):
    """A split stratified by class; the test set is the remainder."""

    train: float
    val: float

    def __str__(self) -> str:
        return f"{100 * self.train:g}/{100 * self.val:g}/{100 * (1 - self.train - self.val):g}"


class PerClass(NamedTuple):
    """A split with `train` nodes of each class, then others for validation and test. No `test` means the rest."""

    train: int
    val: int
    test: int | None = None

    def __str__(self) -> str:
        return f"{self.train} per class/{self.val}/{self.test or 'rest'}"


class ClassQuotas(NamedTuple):
    """A split with `train` nodes of each class, or `train / imbalance` in the later half of the classes.

    Validation takes `val_per_class` nodes of each class, as in Shchur et al. 2018, or else `val` of any.
    No `test` means the rest.
    """

    train: int
    val_per_class: int | None = None
    val: int | None = None
    test: int | None = None
    imbalance: float = 1.0

    def __str__(self) -> str:
        ratio = f" at {self.imbalance:g}:1" if self.imbalance > 1 else ""
        val = f"{self.val_per_class} per class" if self.val_per_class else self.val
        return f"{self.train} per class{ratio}/{val}/{self.test or 'rest'}"

    def quotas(self, classes: int) -> list[int]:
        """Each class's number of training nodes. Of an odd number of classes, the middle one has the full quota."""
        few = max(1, round(self.train / self.imbalance))
        return [self.train if 2 * number < classes else few for number in range(classes)]


class ByColumn(NamedTuple):
    """Nodes with a value up to and including `train` train, the next up to `val` validate, and the rest test.

    The values are numbers, or ISO dates for a column of dates.
    """

    column: str
    train: float | str
    val: float | str

    def __str__(self) -> str:
        return f"by {self.column}: {self.train}/{self.val}"


class ByValues(NamedTuple):
    """A split that lists, for each part, the values that its nodes have in a column: numbers or text."""

    column: str
    train: tuple[float | str, ...]
    val: tuple[float | str, ...]
    test: tuple[float | str, ...]

    def __str__(self) -> str:
        return f"by {self.column}: {'/'.join(some(values, 4) for values in self[1:])}"


class OwnSplit(NamedTuple):
    """A user's split, with the keys of its entry."""

    name: str
    arguments: tuple[tuple[str, Any], ...]

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{key}={value}" for key, value in self.arguments)])


SplitRule = str | Shares | PerClass | ClassQuotas | ByColumn | ByValues | OwnSplit


class Split(NamedTuple):
    """The sorted nodes of each part. Two splits of one rule and graph are the same when their `number` is."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    number: int

    @property
    def parts(self) -> dict[str, np.ndarray]:
        return {"train": self.train, "val": self.val, "test": self.test}


def make_split(graph: Graph, rule: SplitRule, seed: int, own: Functions = None) -> Split:
    if isinstance(rule, OwnSplit) and own:
        with located(f"the split {rule} of {graph.name}"):
            return _by_function(graph, rule, seed, own[f"split {rule.name}"])
    if rule in GIVEN:
        return _given(graph, str(rule), seed)
    if isinstance(rule, ByColumn | ByValues):
        return _by_column(graph, rule)
    rng = stream("split", seed)
    order = rng.permutation(np.flatnonzero(graph.labelled))
    by_class = [order[members] for members in graph.target.strata(graph.labels[order])]
    if isinstance(rule, PerClass):
        rule = ClassQuotas(rule.train, val=rule.val, test=rule.test)
    quotas, held = _counts(rule, list(map(len, by_class)))
    train = np.concatenate([nodes[:quota] for nodes, quota in zip(by_class, quotas, strict=True)])
    # Shuffled again: the quotas leave the large classes over-represented at the front of `order`.
    rest = rng.permutation(order[~np.isin(order, train)])
    if isinstance(held, list):
        counts = zip(by_class, quotas, held, strict=True)
        val = np.concatenate([nodes[quota:][:count] for nodes, quota, count in counts])
    else:
        val = rest[:held]
    test = rest[~np.isin(rest, val)]
    if isinstance(rule, ClassQuotas):
        if len(rest) < (wanted := (rule.val or len(val)) + (rule.test or 1)):
            raise InputError(
                f"the split {rule} needs {wanted:,} labelled nodes beside those for training, "
                f"and there are {len(rest):,}."
            )
        test = test[: rule.test]
    return Split(np.sort(train), np.sort(val), np.sort(test), seed)


def _counts(rule: SplitRule, sizes: list[int]) -> tuple[list[int], list[int] | int | None]:
    """The training nodes of each class, and the validation nodes of each class or else of any."""
    if isinstance(rule, ClassQuotas):
        return rule.quotas(len(sizes)), [rule.val_per_class] * len(sizes) if rule.val_per_class else rule.val
    if isinstance(rule, Shares):
        quotas = [max(1, round(rule.train * size)) for size in sizes]
        return quotas, [round(rule.val * size) for size in sizes]
    if rule not in BALANCED:
        raise InputError(f'there is no split "{rule}". {suggest(rule, NAMES)}')
    train, val = BALANCED[rule]  # GPR-GNN's rule: the same quota from each class
    return [round(train * sum(sizes) / len(sizes))] * len(sizes), round(val * sum(sizes))


def present_nodes(graph: Graph, rule: SplitRule, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of an inductive run's graphs for training and for validation. A mask's unlabelled nodes are there."""
    if rule in GIVEN and graph.masks is not None:
        train, val, _ = graph.masks[split.number]
        return np.flatnonzero(train), np.flatnonzero(train | val)
    return split.train, np.union1d(split.train, split.val)


def is_random(rule: SplitRule) -> bool:
    return rule not in GIVEN and not isinstance(rule, ByColumn | ByValues)


def held_out_parts(graph: Graph, rules: Sequence[SplitRule]) -> list[np.ndarray]:
    """A mask for each validation and test set that these rules give. A random rule may hold out any labelled node."""
    parts = [graph.labelled] if any(map(is_random, rules)) else []
    for rule in rules:
        if isinstance(rule, ByColumn | ByValues):
            # A rule's faults are for `check_split` to report.
            with suppress(InputError), recording_warnings([]), catch_warnings(action="ignore"):
                _, val, test, _ = make_split(graph, rule, 0)
                parts += [np.bincount(nodes, minlength=graph.num_nodes) > 0 for nodes in (val, test)]
    if graph.masks is not None and any(rule in GIVEN for rule in rules):
        parts += [mask & graph.labelled for masks in graph.masks for mask in masks[1:]]
    return parts


def check_split(graph: Graph, rule: SplitRule, seed: int, metrics: list[str], own: Functions = None) -> Split:
    """The split, unless it cannot give a meaningful score by each of these built-in metrics."""
    split = make_split(graph, rule, seed, own)
    if graph.twins is not None:
        _check_snapshots(graph, graph.twins, rule, split)
    way_out = "Use other shares, such as {train: 0.5, val: 0.25}." if graph.masks is None else "Use fixed."
    if isinstance(rule, ByColumn | ByValues):
        way_out = "Use other limits." if isinstance(rule, ByColumn) else "Use other values."
    if isinstance(rule, OwnSplit):
        way_out = "Change its function or its arguments."
        if not seed and split.number != make_split(graph, rule, seed, own).number:
            raise InputError(f"the split {rule} differs each time. Give its generator the argument seed.")
    target = graph.target
    for part, nodes in split.parts.items():
        labels = graph.labels[nodes]
        if not len(nodes):
            raise InputError(f"the {rule} split of {graph.name} has no {part} nodes. {way_out}")
        fragile = [name for name in metrics if part != "train" and METRICS[name].needs_variety]
        undefined = fragile and fragile != list(target.trivial_scores(labels, fragile))
        if undefined or (part == "test" and (labels == labels[0]).all()):
            raise InputError(
                f"the {rule} split of {graph.name} has only {target.one_value} among its {part} nodes. {way_out}"
            )
    if isinstance(rule, ClassQuotas):
        _warn_of_small_classes(graph, rule)
    return split


def _check_snapshots(graph: Graph, twins: np.ndarray, rule: SplitRule, split: Split) -> None:
    """Refuse a split of snapshots that is random, or that parts nodes from their twins with the very same labels."""
    is_parted = np.any([np.isin(twins, nodes).sum(axis=0) == 1 for nodes in split.parts.values()], axis=0)
    first, second = np.nan_to_num(graph.labels[twins[:, is_parted & graph.labelled[twins].all(axis=0)]])
    if is_random(rule) or (20 * len(first) > twins.size and np.array_equal(first, second)):
        raise InputError(
            f"{graph.name} is several snapshots of one graph, and the {rule} split would train on its test nodes. "
            "Give the last snapshot alone. Or, if the labels change between snapshots, hold out whole ones by the "
            "column that numbers them, as in splits: [{by: graph, train: [0], val: [1], test: [2]}]."
        )


def keys_of(rule: SplitRule) -> dict[str, object] | None:
    """The split as a suite writes it, unless it is a name or shares."""
    if isinstance(rule, OwnSplit):
        return {"name": rule.name, "arguments": dict(rule.arguments)}
    if isinstance(rule, PerClass | ClassQuotas):
        given = {key: value for key, value in rule._asdict().items() if value is not None}
        return {"per_class": given.pop("train")} | given
    if isinstance(rule, ByValues):
        return {"by": rule.column, "train": list(rule.train), "val": list(rule.val), "test": list(rule.test)}
    return {"by": rule.column, "train": rule.train, "val": rule.val} if isinstance(rule, ByColumn) else None


def _warn_of_small_classes(graph: Graph, rule: ClassQuotas) -> None:
    sizes = graph.target.sizes(graph.labels[graph.labelled])
    needed = (quota + (rule.val_per_class or 0) for quota in rule.quotas(len(sizes)))
    if small := [name for name, count in zip(sizes, needed, strict=True) if sizes[name] <= count]:
        warn(f"{graph.name}: the split {rule} takes every node of class {some(small)}, leaving none to test.")


def _given(graph: Graph, rule: str, seed: int) -> Split:
    if graph.masks is None:
        raise InputError(f"{graph.name} has no {rule} split. Use sparse, dense or {{train: 0.6, val: 0.2}}.")
    if rule == "public" and len(graph.masks) > 1:
        raise InputError(f"{graph.name} has no public split, but {len(graph.masks)} fixed ones. Use fixed.")
    number = seed % len(graph.masks)
    train, val, test = (np.flatnonzero(mask & graph.labelled) for mask in graph.masks[number])
    return Split(train, val, test, number)


def _by_function(graph: Graph, rule: OwnSplit, seed: int, own: Callable[..., Any]) -> Split:
    """Its number is a checksum, so that seeds which give the same nodes count as one split."""
    offered: dict[str, Any] = {name: partial(graph.values_of, name) for name in graph.attributes}
    offered |= {"y": graph.labels.view, "x": lambda: dense(graph.features), "ids": lambda: graph.names["ids"]}
    offered |= {"edge_index": lambda: graph.edge_set.arcs().pairs, "seed": lambda: seed % 2**32}
    offered = {name: cache(make) for name, make in offered.items()}
    returned = own(seed_for("split", seed), offered, **dict(rule.arguments))
    asked = {name for name, make in offered.items() if make.cache_info().currsize}
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        raise InputError("it must return three arrays: the training, validation and test nodes.")
    train, val, test = (_checked(graph, *named) for named in zip(Split._fields, returned, strict=False))
    if len(twice := np.flatnonzero(np.bincount(np.concatenate([train, val, test])) > 1)):
        raise InputError(f"it lists node {some(twice)} twice. A node can be in only one part, and only once.")
    has_numbers = any(np.asarray(part).dtype != bool for part in returned)
    if has_numbers and asked <= {"ids", "seed"} and _could_be_ids(graph, np.r_[train, val, test]):
        raise InputError("its numbers could be positions or ids. Return masks, such as np.isin(ids, wanted).")
    return Split(train, val, test, zlib.crc32(np.r_[train, -1, val, -1, test].data))


def _could_be_ids(graph: Graph, nodes: np.ndarray) -> bool:
    """Whether these positions are all ids too, and of other nodes."""
    ids, numbers = graph.names["ids"].astype(str), nodes.astype(str)
    return not np.array_equal(ids[nodes], numbers) and set(numbers.tolist()) <= set(ids.tolist())


def _checked(graph: Graph, part: str, given: object) -> np.ndarray:
    nodes, count = np.asarray(given), graph.num_nodes
    nodes = np.flatnonzero(nodes) if nodes.dtype == bool and nodes.shape == (count,) else nodes
    if not nodes.size:
        raise InputError(f"it gives no {part} nodes.")
    if nodes.ndim != 1 or nodes.dtype.kind not in "iu" or nodes.min() < 0 or nodes.max() >= count:
        raise InputError(f"its {part} nodes must be integers from 0 to {count - 1}, or a boolean mask.")
    if len(blank := nodes[~graph.labelled[nodes]]):
        raise InputError(f"its {part} node {some(blank)} has no label. Leave out those whose y is -1 or NaN.")
    return np.sort(nodes).astype(np.int64)


def _by_column(graph: Graph, rule: ByColumn | ByValues) -> Split:
    name = rule.column
    values = graph.attributes.get(name, graph.attributes.get(f"node_{name}"))
    if name in graph.withheld:
        raise InputError(f'"{name}" was withheld: it gives away labels. To split by it, add keep: [{name}].')
    if values is None:
        raise InputError(f'{graph.name} has no column "{name}". {suggest(name, graph.attributes)}')
    if values.size != graph.num_nodes:
        raise InputError(f'"{name}" has several values for each node, so it cannot split them.')
    if isinstance(rule, ByValues):
        masks = [np.isin(values, _codes(graph, name, values, wanted)) for wanted in rule[1:]]
    elif name in graph.attribute_names:
        raise InputError(
            f'"{name}" is text, so it has no order. List each part\'s values, as in '
            f"{{by: {name}, train: [a, b], val: [c], test: [d]}}."
        )
    else:
        first, second = as_number(rule.train), as_number(rule.val)
        masks = [values <= first, (values > first) & (values <= second), values > second]
    train, val, test = (np.flatnonzero(mask.ravel() & graph.labelled) for mask in masks)
    if left := int(graph.labelled.sum()) - len(train) - len(val) - len(test):
        warn(f'{graph.name}: {left:,} labelled nodes are left out of the split: no part has their "{name}".')
    return Split(train, val, test, 0)


def _codes(graph: Graph, column: str, values: np.ndarray, wanted: Sequence[float | str]) -> list[float]:
    """The numbers that stand for the `wanted` values of a column."""
    names = graph.attribute_names.get(column)
    codes = {name: code for code, name in enumerate(names)} if names else {v: v for v in np.unique(values)}
    keys = [str(value) if names else value for value in wanted]
    if absent := [key for key in keys if key not in codes]:
        hint = suggest(absent[0], names) if names else f"It has {some(f'{code:g}' for code in codes)}."
        raise InputError(f'no node of {graph.name} has the {column} "{absent[0]}". {hint}')
    return [codes[key] for key in keys]


def as_number(limit: float | str) -> float:
    """A limit as a number: for a date, its last second since 1970. Raises ValueError for other text."""
    if not isinstance(limit, str):
        return limit
    return float((np.datetime64(limit) + 1).astype("datetime64[s]").astype(int) - 1)
