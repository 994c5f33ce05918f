from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ring_files import N, features, read, rows
from table_files import folder, reference

from nodebench.errors import InputError, InputWarning


def test_an_array_of_features_goes_by_id():
    Path("g").mkdir()
    np.save("g/features.npy", np.arange(N)[:, None] / 2)
    graph, message = read({"nodes.csv": rows("id,label", lambda n: f"{n},{n % 3}")})
    assert features(graph) == [[n / 2] for n in range(N)] and not message
    with pytest.raises(InputError, match="its rows could follow either. Sort the table by id"):
        read({"nodes.csv": rows("id,label", lambda n: f"{N - 1 - n},{n % 3}")})
    with pytest.raises(InputError, match='row 0 is the node with id 0.*no row for "24"'):
        read({"nodes.csv": rows("id,label", lambda n: f"{n + 1},{n % 3}")})


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_row_numbers_are_not_taken_for_features_in_silence():
    expected = reference()
    assert folder(pd.read_csv("reference/nodes.csv").reset_index().to_csv(index=False)).digest == expected
    rows = "".join(f"n{n},{n % 2},{n + 1}\n" for n in range(40))
    with pytest.warns(InputWarning, match='feature "row" looks like an id'):
        folder("id,label,row\n" + rows, "n0,n1\n", "h")
