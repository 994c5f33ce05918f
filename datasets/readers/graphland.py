"""The folder of a GraphLand dataset. Its tables are matched by position, as its authors do."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError

from nodebench.datasets.cleaning.raw import PARTS, Matrix, RawGraph, with_gaps_noted
from nodebench.datasets.inductive import without_gaps
from nodebench.errors import InputError, some, warn

from .reader import ReadOptions, check_keys, reading
from .tables.values import side_by_side

QUANTILES_OF_FRACTIONS = ("avazu-ctr", "artnet-views")  # as the authors and PyG have it


def read_graphland(folder: Path, options: ReadOptions) -> RawGraph:
    with reading(folder / "info.yaml", YAMLError, TypeError):
        info = dict(YAML(typ="safe").load(folder / "info.yaml"))
    check_keys("files, for a GraphLand folder,", options.files, ["split"])
    split = options.files.get("split", "split_masks_RL.csv")
    if "split" not in options.files:
        other = "For another, add files: {split: split_masks_TH.csv}."
        warn(f"{folder}: the fixed split is read from {split}. {other}")
    edges = _csv(folder / "edgelist.csv")
    if unused := list(edges.columns[2:]):
        warn(f"{folder / 'edgelist.csv'}: not used: {some(unused)}.")
    if all(map(str.isdigit, edges.columns[:2])):
        raise InputError(f"{folder / 'edgelist.csv'}: it has no header. Start it with source,target.")
    targets = _csv(folder / "targets.csv")
    with reading(folder / "targets.csv"):
        labels = targets.iloc[:, 1:].to_numpy(dtype=float)
    masks = _csv(folder / split)
    with reading(folder / split):
        parts = [masks[part].to_numpy() for part in PARTS]
    features, quantile_columns = _features(folder, info, options)
    is_regression = "regression" in str(info.get("task"))
    is_binary = not is_regression and len(np.unique(labels[~np.isnan(labels)])) == 2
    runs_fit_quantiles = options.inductive and options.normalize == "auto" and features is not None
    raw = RawGraph(
        features,
        labels,
        edges.iloc[:, :2].to_numpy().T,
        parts,
        place=str(folder),
        undirected=info.get("graph_is_directed") is False,
        quantile_columns=quantile_columns if runs_fit_quantiles else None,
        metric="average_precision" if is_binary else "",
        target="regression" if is_regression else "class",
    )
    return with_gaps_noted(raw) if options.inductive else raw


def _features(folder: Path, info: Mapping[str, Any], options: ReadOptions) -> tuple[Matrix | None, int]:
    """The features as the authors treat them: normal quantiles, the most frequent value in gaps, one-hot categories.

    Also how many of the first become quantiles. For an inductive graph, each run fits those and fills the gaps.
    """
    from sklearn.preprocessing import OneHotEncoder

    table = _csv(folder / "features.csv")
    with reading(folder / "info.yaml"):
        numerical, fractions, categorical = (
            info[f"{kind}_features_names"] or [] for kind in ("numerical", "fraction", "categorical")
        )
        numerical = [name for name in numerical if name not in fractions]  # they are listed under both
        numbers = table[[*numerical, *fractions]].astype(float)
        categories = table[categorical]
    if unused := [name for name in table.columns[1:] if name not in {*numbers, *categories}]:
        warn(f"{folder / 'features.csv'}: not used, since info.yaml does not list them: {some(unused)}.")
    if empty := [name for name in numbers if numbers[name].isna().all()]:
        raise InputError(f"{folder / 'features.csv'}: {some(empty)} has no values. Remove it from info.yaml.")
    values = numbers.to_numpy(copy=True)
    has_all = info.get("dataset_name", folder.resolve().name) in QUANTILES_OF_FRACTIONS
    quantile_columns = len(numbers.columns if has_all else numerical) if options.normalize == "auto" else 0
    if values.size and not options.inductive:
        values = without_gaps(values, np.arange(len(values)), quantile_columns, by_mode=True)
    blocks = [values.astype(np.float32)] if values.size else []
    if categorical:
        blocks.append(OneHotEncoder(drop="if_binary", dtype=np.float32).fit_transform(categories))
    return side_by_side(blocks), quantile_columns


def _csv(path: Path) -> Any:
    import pandas as pd

    with reading(path):
        return pd.read_csv(path)
