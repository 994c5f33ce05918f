from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from table_files import EDGES, NODES, PAIRS, X, Y, folder, reference, rename

from nodebench.datasets import load
from nodebench.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")


def test_arrays_saved_without_names_give_the_same_graph():
    expected, nodes = reference(), rename("01234")(NODES)
    np.savetxt("e.txt", PAIRS)
    np.savez("pyg.npz", x=X, y=Y, edge_index=PAIRS.T)
    assert (
        load("pyg.npz", directed=False).digest
        == folder(nodes, Path("e.txt").read_text(), "savetxt").digest
        == expected
    )
    assert folder(nodes, pd.DataFrame(PAIRS).to_csv(), "indexed").digest == expected
    assert folder(edges=EDGES.replace("source,target", "0,1"), name="numbered").digest == expected
    with pytest.warns(InputWarning, match='"0,1" is read as an edge'):
        folder(nodes, pd.DataFrame(PAIRS[1:]).to_csv(index=False), "ambiguous")
    with pytest.raises(InputError, match="3 lines of 6 values.*Transpose"):
        folder(nodes, pd.DataFrame(np.tile(PAIRS.T, 2)).to_csv(index=False), "wide")
    with pytest.raises(InputError, match="half of a graph. Name its folder"):
        load("wide/nodes.csv")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"node_labels": np.array([{}] * 5)}, "pickled Python objects"),
        ({"edges": [[0, 5]]}, "edge 0 joins 0 and 5"),
        ({"node_features": np.where(X == 7, np.nan, X)}, "feature 0 of node 4 is nan"),
        ({"node_features": X[:4]}, "there are 5 labels"),
        ({"node_labels": [0, 1, 0.5, 1, 0]}, "node 2 has the label 0.5"),
        ({"train_masks": Y == 0, "val_masks": Y == 1, "test_masks": Y >= 1}, "node 1 is in val and test"),
        ({"train_masks": Y == 0}, "the val mask is missing"),
    ],
)
def test_wrong_arrays_are_named(arrays, message):
    np.savez("g.npz", **{"node_features": X, "node_labels": Y, "edges": PAIRS} | arrays)
    with pytest.raises(InputError, match=f"g.npz: .*{message}"):
        load("g.npz")
