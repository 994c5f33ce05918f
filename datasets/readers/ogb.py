"""The folder of an OGB node-property dataset, in its CSV or its binary form. Its pickles are never opened."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv

from nodebench.datasets.cleaning.label_forms import lists_several
from nodebench.datasets.cleaning.named_arrays import from_named_arrays
from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.errors import InputError, located, some, warn

from .npz import npz_arrays
from .reader import ReadOptions, check_keys, reading

UNDIRECTED = ("products", "proteins")  # OGB keeps this outside the folder
HETEROGENEOUS = ("triplet-type-list.csv.gz", "edge_index_dict.npz")
OGB_MARKS = ("edge.csv.gz", "data.npz", *HETEROGENEOUS)  # in raw/


def read_ogb(folder: Path, options: ReadOptions) -> RawGraph:
    raw = folder / "raw"
    if any((raw / name).exists() for name in HETEROGENEOUS):
        raise InputError(f"{folder}: the graph is heterogeneous. Give one kind of node and of edge.")
    if (raw / "data.npz").exists():
        arrays = _npz(raw / "data.npz") | _npz(raw / "node-label.npz")
    else:
        files = {path.name.removesuffix(".csv.gz").replace("-", "_"): path for path in raw.glob("*.csv.gz")}
        arrays = {name: _csv(path) for name, path in sorted(files.items())}
        arrays["edge_index"] = arrays.pop("edge").T
        if unread := [path.name for path in sorted(raw.glob("[!.]*")) if path not in files.values()]:
            warn(f"{raw}: not read, as OGB's files end in .csv.gz: {some(unread)}.")
    arrays |= _split(folder, options)
    with located(str(folder)):
        if "node_label" not in arrays:
            raise InputError("raw/ has no node labels, so this is no node-property dataset.")
        labels = arrays.pop("node_label")
        edges = arrays.pop("edge_index")
        for kind, found in [("node", len(labels)), ("edge", edges.shape[1])]:
            counts = arrays.pop(f"num_{kind}_list", arrays.pop(f"num_{kind}s_list", found))
            if (stated := np.ravel(counts).tolist()) != [found]:
                raise InputError(
                    f"it should have {some(stated)} {kind}s, and its files hold {found:,}. Is one cut short?"
                )
        if "edge_feat" in arrays:
            arrays["edge_attr"] = arrays.pop("edge_feat")
        graph = from_named_arrays(arrays.pop("node_feat", None), labels, edges, arrays, str(folder))
    graph = replace(graph, undirected=folder.resolve().name.endswith(UNDIRECTED))
    if lists_several(labels):
        return replace(graph, target="multi-label", metric="roc_auc", features_from="edge_attr")
    return replace(graph, target="class")


def _split(folder: Path, options: ReadOptions) -> dict[str, np.ndarray]:
    check_keys("files, for an OGB folder,", options.files, ["split"])
    found = [folder / name] if (name := options.files.get("split")) else sorted(folder.glob("split/*/"))
    if not found:
        return {}
    split = found[0]
    if len(found) > 1:
        advice = f"Choose one: files: {{split: split/{split.name}}}."
        raise InputError(f"{folder}: it has several splits. {advice}")
    if (split / "split_dict.pt").exists() and not (split / "train.csv.gz").exists():
        advice = "Save train, valid and test as .csv.gz."
        raise InputError(f"{split}: split_dict.pt is a pickle, and is never opened. {advice}")
    return {f"{part}_idx": _csv(split / f"{part}.csv.gz") for part in ("train", "valid", "test")}


def _csv(path: Path) -> np.ndarray:
    """The file as a matrix. An empty line is a missing value, so that later rows keep their numbers."""
    with reading(path):
        options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 26)
        table = pyarrow.csv.read_csv(path, options, pyarrow.csv.ParseOptions(ignore_empty_lines=False))
        blocks = []
        batches = table.to_batches()
        del table  # so that each batch is freed once it is converted
        while batches:
            block = np.stack([column.to_numpy(zero_copy_only=False) for column in batches.pop(0)], axis=1)
            is_single = block.dtype.kind == "f" and path.name.endswith("-feat.csv.gz")
            blocks.append(block.astype(np.float32) if is_single else block)
            pyarrow.default_memory_pool().release_unused()
        return np.concatenate(blocks)


def _npz(path: Path) -> dict[str, Any]:
    with reading(path):
        arrays = npz_arrays(path)
        if pickled := [name for name, array in arrays.items() if array is None]:
            raise InputError(f"{some(pickled)} is damaged or pickled. Save plain arrays.")
    return arrays
