"""Files that are not the table that was expected: each is read rightly, or refused with its cause and a way out."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from ring_files import LABELS, PAIRS, RING, N, Y, features, read, rows
from scipy.io import savemat

from nodebench.errors import InputError

FROM_ONE = {"labels.csv": rows("id,label", lambda n: f"{n + 1},{n % 3}")}
PAIRS_FROM_ONE = rows("", lambda n: f"{n + 1} {(n + 1) % N + 1}")
NEIGHBOURS = rows("", lambda n: " ".join(str((n + step) % N) for step in range(1 + (n + 2) % 4)))
TEXTS = rows("", lambda n: "river " * (n % 4 + 2) + "stone")


def refusal(written, **options):
    with pytest.raises(InputError, match="function: my_data.load") as caught:
        read({"labels.csv": LABELS} | written, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("role", "name", "content", "cause", "taken_for"),
    [
        ("edges", "links.txt", NEIGHBOURS, "Its lines have 1 to 4 values", "each edge"),
        ("edges", "links.txt.gz", NEIGHBOURS, "Its lines have 1 to 4 values", "each edge"),
        (
            "edges",
            "g.mtx",
            "1 1 24\n" + RING.partition("\n")[2].replace(",", " "),
            "line of sizes",
            "each edge",
        ),
        ("features", "texts.txt", TEXTS, "as lists or free text do", "as numbers for each node"),
        ("labels", "tags.json", json.dumps({0: ["a"]}), "not a table, but a .json file", "each node's label"),
    ],
)
def test_a_refusal_shows_the_first_lines_and_what_they_were_taken_for(role, name, content, cause, taken_for):
    said = refusal({name: content}, files={"edges": "edges.csv", "labels": "labels.csv", role: name})
    first = "\n    ".join(content.splitlines()[:3])
    assert cause in said and f"{taken_for}. It starts:\n    {first}\n" in said and "quote" not in said


def test_a_scipy_matrix_is_no_spreadsheet_and_its_bytes_are_not_shown():
    Path("g").mkdir()
    sp.save_npz("g/adj.npz", sp.csr_array((np.ones(N), PAIRS)))
    said = refusal({}, files={"edges": "adj.npz", "labels": "labels.csv"})
    assert "but a .npz file" in said and "spreadsheet" not in said and "It starts" not in said


def test_a_file_that_is_cut_short_is_still_named():
    Path("g").mkdir()
    Path("g/e.csv.gz").write_bytes(gzip.compress(RING.encode())[:30])
    assert "e.csv.gz: cannot be read" in refusal({}, files={"edges": "e.csv.gz", "labels": "labels.csv"})


def test_a_line_of_sizes_that_passes_for_an_edge_is_refused():
    files = FROM_ONE | {"edges.csv": f"{N} {N - 2}\n" + "".join(PAIRS_FROM_ONE.splitlines(True)[:-2])}
    assert "line 1: this line seems to give the numbers of nodes and edges" in refusal(files)
    assert read(files, header={"edges": False})[0].num_edges == N - 1


@pytest.mark.parametrize("form", ["id,label\n{}", "{}"])
@pytest.mark.parametrize("names", [("Blue/Grey", "Red", "Sea Green"), ("1", "2", "10")])
def test_a_row_for_each_label(form, names):
    flags = (np.arange(N)[:, None] % 7 + 1) >> np.arange(3) & 1
    listed = "".join(f"{node},{names[label]}\n" for label, node in np.argwhere(flags.T))
    files = {"labels.csv": form.format(listed)}
    graph, _ = read(files, target="multi-label")
    assert (graph.labels.tolist(), graph.class_names) == (flags.tolist(), names)
    assert "target: multi-label" in refusal(files)
    files = {"labels.csv": form.format(listed + '3,"Arts, Crafts"\n')}
    assert "could be one label or several" in refusal(files, target="multi-label")


def test_a_row_for_each_label_with_padding_a_note_and_a_misspelling():
    listed = rows("id,label,note,", lambda n: f"{n},{['Red', 'Blue'][n % 2]},x,") + "1,RED,y,\n"
    options = {"target": "multi-label"}
    assert "ignore any further columns" in refusal({"labels.csv": listed}, **options)
    graph, said = read("g", columns={"ignore": ["note"]}, **options)
    assert (
        graph.labels[:2].tolist() == [[0, 0, 1], [1, 1, 0]] and '"Red" and "RED" look like one label' in said
    )
    with pytest.raises(InputError, match="no node has a label"):
        read({"labels.csv": rows("id,label", lambda n: f"{n},")}, **options)


def test_an_edge_of_gexf_or_pajek_without_a_weight_has_one():
    nodes = "".join(
        f'<node id="{n}"><attvalues><attvalue for="0" value="{n % 2}"/></attvalues></node>' for n in range(3)
    )
    Path("g.gexf").write_text(
        '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2"><graph><attributes class="node">'
        f'<attribute id="0" title="class" type="integer"/></attributes><nodes>{nodes}</nodes><edges>'
        '<edge id="0" source="0" target="1"/><edge id="1" source="1" target="2" weight="2.5"/></edges></graph></gexf>'
    )
    Path("g.net").write_text("*Vertices 3\n1 a\n2 b\n3 c\n*Edges\n1 2\n2 3 2.5\n")
    Path("g.clu").write_text("0\n1\n0\n")
    for name in ("g.gexf", "g.net"):
        assert read(name, columns={"label": "class"})[0].edge_weights.tolist() == [1, 2.5]


@pytest.mark.parametrize("edges", [PAIRS, PAIRS.T, PAIRS + 1.0, (PAIRS.T + 1).astype(np.uint8)])
def test_a_list_of_edges_in_a_mat_file(edges):
    savemat("g.mat", {"edge_index": edges, "node_feat": np.eye(N), "label": Y})
    graph, _ = read("g.mat", directed=True)
    assert (graph.edges.tolist(), features(graph)) == (PAIRS.tolist(), np.eye(N).tolist())


def test_a_mat_file_that_could_count_from_zero_or_one_is_refused_until_that_is_said():
    savemat("g.mat", {"links": PAIRS[:, 1:-1], "label": Y})
    with pytest.raises(InputError, match="columns: {id: row-from-1}"):
        read("g.mat", columns={"source": "links"})
    graph, _ = read("g.mat", columns={"source": "links", "id": "row-from-1"})
    assert graph.edges.tolist() == PAIRS[:, :-2].tolist()


def test_the_recipe_for_a_sparse_matrix_skips_comments():
    words = f"#rows\t{N}\n#words\t7\n" + rows("", lambda n: f"{n}\t{n % 7}\n{n}\t{(n + 3) % 7}")
    said = refusal({"labels.csv": rows("", lambda n: f"{n % 3}"), "features.txt": words})
    exec("import pandas; t = " + said.partition("t = ")[2].splitlines()[0], {})
    graph, _ = read("g", files={"edges": "edges.csv", "labels": "labels.csv", "features": "wide.csv"})
    assert (graph.num_features, features(graph)[1]) == (7, [0, 1, 0, 0, 1, 0, 0])
