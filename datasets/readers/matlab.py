"""A MATLAB file with an adjacency matrix or a list of edges, labels and perhaps features, such as Facebook100's."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.named_arrays import from_adjacency, from_named_arrays
from nodebench.datasets.cleaning.raw import Matrix, RawGraph
from nodebench.datasets.features import one_hot
from nodebench.datasets.graph import dense
from nodebench.datasets.targets.classes import UNLABELLED
from nodebench.errors import InputError, some, suggest, warn

from .reader import ReadOptions, check_keys, column_names, reading
from .tables.columns import FIRST_ROW

USUAL_NAMES = {  # by the key of `columns` that overrules them
    "source": ("a", "adj", "adjacency", "network", "w", "edge_index"),
    "label": ("y", "label", "labels", "group", "gnd", "class"),
    "features": ("x", "attributes", "attrb", "features", "feature", "feat", "fea", "node_feat"),
}
MEANINGS = {"source": "adjacency matrix", "label": "labels", "features": "features"}
GENDER = 1  # the column of Facebook100's local_info that is the label


def read_matlab(path: Path, options: ReadOptions) -> RawGraph:
    from scipy.io import loadmat, matlab

    with reading(path, matlab.MatReadError, TypeError):
        check_keys("columns, for a .mat file,", options.columns, [*USUAL_NAMES, "id"])
        if matlab.matfile_version(path)[0] == 2:
            raise InputError("it is in MATLAB's format 7.3. Save it again there, with save(FILE, '-v7').")
        variables = {
            name: sp.csr_array(value) if sp.issparse(value) else np.atleast_1d(value)
            for name, value in loadmat(path, simplify_cells=True).items()
            if not name.startswith("__")
        }
        if "local_info" in variables and not options.columns.keys() & {"label", "features"}:
            variables |= _facebook100(variables.pop("local_info"))
        matrix = _take(variables, "source", options)
        labels = dense(_take(variables, "label", options))
        has_features = options.columns.get("features") or _with_usual_name(variables, "features")
        features = _take(variables, "features", options) if has_features else None
        # Any other variable may count nodes from 1, as MATLAB does, so only masks are used.
        masks = {name: variables.pop(name) for name in list(variables) if name.endswith(("_mask", "_masks"))}
        if variables:
            advice = " If one holds the features, add columns: {features: NAME}." if features is None else ""
            warn(f"{path}: not used: {some(variables)}.{advice}")
        if sp.issparse(matrix) or matrix.ndim != 2 or min(matrix.shape) != 2 or len(labels) == 2:
            return from_adjacency(matrix, features, labels, masks, str(path))
        pairs = matrix if len(matrix) == 2 else matrix.T
        return from_named_arrays(features, labels, _from_zero(pairs, len(labels), options), masks, str(path))


def _from_zero(pairs: np.ndarray, nodes: int, options: ReadOptions) -> np.ndarray:
    """A list of edges counts the nodes from 0 if Python wrote it, and from 1 if MATLAB did."""
    shown = 0 if pairs.min() == 0 else 1 if pairs.max() == nodes else None
    if (first := FIRST_ROW.get(str(options.columns.get("id")), shown)) is None:
        raise InputError(
            f"no edge has node 0 or node {nodes:,}, so they could count from 0 or from 1. "
            "Say which with columns: {id: row-from-0} or columns: {id: row-from-1}."
        )
    return pairs - np.int64(first)


def _take(variables: dict[str, Matrix], role: str, options: ReadOptions) -> Matrix:
    """Take the variable with that role out of `variables`."""
    found = _with_usual_name(variables, role)
    if given := options.columns.get(role):
        found = column_names(given)
        if found[0] not in variables:
            raise InputError(f'there is no variable "{found[0]}". {suggest(found[0], variables)}')
    if len(found) != 1:
        raise InputError(
            f"one of {some(found or variables, 12)} should hold the {MEANINGS[role]}. "
            f"Name it in the suite: columns: {{{role}: NAME}}."
        )
    return variables.pop(found[0])


def _with_usual_name(variables: dict[str, Matrix], role: str) -> list[str]:
    return [name for name in variables if name.lower() in USUAL_NAMES[role]]


def _facebook100(local_info: np.ndarray) -> dict[str, Matrix]:
    """Gender as the label, with 0 for unknown, and the six other columns one-hot, as Lim et al. (2021) have them."""
    blocks = []
    for column in np.delete(local_info, GENDER, axis=1).T:
        values, codes = np.unique(column, return_inverse=True)
        blocks.append(codes[:, None] if len(values) <= 2 else one_hot(codes, len(values)))
    gender = local_info[:, GENDER].astype(np.int64)
    return {
        "X": sp.hstack(list(map(sp.csr_array, blocks)), format="csr"),
        "Y": np.where(gender == 0, UNLABELLED, gender),
    }
