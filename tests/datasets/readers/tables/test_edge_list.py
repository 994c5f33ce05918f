import pytest
from ring_files import RING, N, nodes, read
from table_files import folder, reference


def test_a_row_that_looks_like_a_header_is_an_edge_and_a_hashtag_is_a_node():
    names = [*"abcuv", "#x"]
    files = {"nodes.csv": "id,label\n" + "".join(f"{name},{n % 2}\n" for n, name in enumerate(names))}
    graph, said = read(files | {"edges.csv": "#x,a\na,b\nu,v\nb,c\n"})
    assert (graph.num_nodes, graph.num_edges, said) == (6, 4, "")


@pytest.mark.parametrize("comment", ["# end", "% end", "#  3"])
def test_a_comment_as_wide_as_the_space_separated_rows_is_no_edge(comment):
    edges = RING.replace(",", " ")
    clean, _ = read(nodes() | {"edges.csv": edges})
    graph, said = read(nodes() | {"edges.csv": f"{edges}{comment}\n"})
    assert graph.digest == clean.digest and f"line {N + 2} and any like it are skipped" in said


def test_a_quoted_hash_among_space_separated_rows_is_an_id():
    table = {"nodes.csv": nodes()["nodes.csv"] + "#,a,1\n"}
    graph, _ = read(table | {"edges.csv": RING.replace(",", " ") + '"#" 3\n'})
    assert graph.digest == read(table | {"edges.csv": RING + "#,3\n"})[0].digest
    assert graph.num_nodes == N + 1


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
@pytest.mark.parametrize(
    "edges",
    [
        "a b\nb   c\n c\td \n",
        "# a comment\n# FromNodeId ToNodeId\na\tb\nb\tc\nc\td",
        "% a comment\na,b\n# b,d\nb,c\nc,d",
        "The edge list\na,b\nb,c\nc,d",
    ],
)
def test_an_edge_list_needs_no_header(edges):
    assert folder(edges=edges).digest == reference()
