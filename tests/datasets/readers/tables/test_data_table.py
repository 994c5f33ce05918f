from pathlib import Path

import pandas as pd
import pytest
from table_files import folder

from nodebench.datasets import load
from nodebench.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")


@pytest.mark.parametrize("column", ["label", "f1"])
def test_a_parquet_column_of_the_wrong_kind_is_named(column):
    folder()
    pd.read_csv("g/nodes.csv").assign(**{column: [["a"]] * 5}).to_parquet("g/nodes.parquet")
    Path("g/nodes.csv").unlink()
    with pytest.raises(InputError, match=f'column "{column}" holds list'):
        load("g", directed=False)
