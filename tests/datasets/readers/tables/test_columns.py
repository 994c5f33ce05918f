import pytest
from table_files import EDGES, NODES, folder, reference

from nodebench.datasets.splits import make_split

pytestmark = pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")


def test_columns_can_be_named():
    nodes = NODES.replace("id,label", "paper,topic").replace("\n", ",note\n")
    columns = {
        "id": "paper",
        "label": "Topic",
        "features": ["f1", "f2"],
        "source": "citing",
        "target": "cited",
    }
    assert (
        folder(nodes, EDGES.replace("source,target", "citing,cited"), columns=columns).digest == reference()
    )


def test_a_split_column_gives_the_fixed_split():
    graph = folder("id,label,split\na,x,Train\nb,y,valid\nc,x,test\nd,,test\ne,y,\n")
    assert [graph.ids[part].tolist() for part in make_split(graph, "fixed", 3)[:3]] == [["a"], ["b"], ["c"]]
