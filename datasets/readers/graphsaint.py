"""The folder of a GraphSAINT dataset, such as Flickr or Reddit (Zeng et al. 2020)."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.label_forms import lists_several
from nodebench.datasets.cleaning.named_arrays import from_adjacency
from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.errors import InputError, located

from .reader import ReadOptions, check_keys, reading

FILES = {"edges": "adj_full.npz", "labels": "class_map.json", "features": "feats.npy", "split": "role.json"}
SPLIT_KEYS = {"train_idx": "tr", "val_idx": "va", "test_idx": "te"}


def is_graphsaint(folder: Path, options: ReadOptions) -> bool:
    files = FILES | dict(options.files)
    has_its_kinds = files["edges"].endswith(".npz") and files["labels"].endswith(".json")
    return has_its_kinds and (folder / Path(files["edges"]).expanduser()).is_file()


def read_graphsaint(folder: Path, options: ReadOptions) -> RawGraph:
    """Read the graph. Files that `files` does not name are looked for beside the edges."""
    check_keys("files, for a GraphSAINT folder,", options.files, FILES)
    named = {role: folder / Path(name).expanduser() for role, name in options.files.items()}
    home = named["edges"].parent if "edges" in named else folder
    paths = {role: home / name for role, name in FILES.items()} | named
    with reading(paths["edges"]):
        matrix = sp.load_npz(paths["edges"])
    with reading(paths["features"]):
        features = np.load(paths["features"], allow_pickle=False)
    with reading(paths["labels"]):
        classes = _json_object(paths["labels"])
        nodes = list(map(str, range(matrix.shape[0])))
        if odd := classes.keys() ^ set(nodes):
            raise InputError(f'it should list nodes 0 to {nodes[-1]}, but "{min(odd)}" is missing or extra.')
        first = next((label for label in classes.values() if label is not None), None)
        missing = [np.nan] * len(first) if isinstance(first, list) else ""
        labels = np.array([missing if classes[node] is None else classes[node] for node in nodes])
    split = {}
    if "split" in named or paths["split"].exists():
        with reading(paths["split"]):
            roles = _json_object(paths["split"])
            if not roles.keys() >= set(SPLIT_KEYS.values()):
                raise InputError("it should list node numbers under tr, va and te.")
            split = {name: np.array(roles[key]) for name, key in SPLIT_KEYS.items()}
    with located(str(home)):
        graph = from_adjacency(matrix, features, labels, split, str(home))
    if lists_several(labels):
        return replace(graph, target="multi-label", metric="micro_f1")
    return replace(graph, target="class")


def _json_object(path: Path) -> dict[str, object]:
    if not isinstance(content := json.loads(path.read_bytes()), dict):
        raise InputError("it should hold one JSON object.")
    return content
