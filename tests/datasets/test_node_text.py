import pickle
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import records, run_here, suite, write_suite
from sklearn.feature_extraction.text import TfidfVectorizer
from torch_geometric.data import Data

from nodebench.datasets import load
from nodebench.datasets.cache.folders import no_cache
from nodebench.datasets.graph import dense
from nodebench.datasets.node_text import _counted
from nodebench.errors import InputError
from nodebench.orchestrator.api import ExecutionOptions, Planner, Store, execute, prepare
from nodebench.results import load as load_results

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
TOPICS = [["graph", "node", "edge", "network", "spectral"], ["protein", "gene", "cell", "enzyme", "tissue"]]
COLUMNS = {"text": ["title", "abstract"]}
ENTRY = {"name": "papers", "path": "papers", "columns": COLUMNS, "directed": False}
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"


def write_papers(last_words="", **columns):
    """Sixty papers, whose titles tell their topic. The abstracts of the test nodes end with `last_words`."""
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(60), "label": np.arange(60) % 2})
    nodes["title"] = [", ".join(rng.choice(TOPICS[label], 3)) for label in nodes["label"]]
    nodes.loc[0, "title"] = "1984"
    nodes["split"] = np.repeat(["train", "val", "test"], 20)
    nodes["abstract"] = [""] * 10 + ["We study it."] * 30 + [f"We study it. {last_words}".strip()] * 20
    Path("papers").mkdir(exist_ok=True)
    nodes.assign(**columns).to_csv("papers/nodes.csv", index=False)
    pd.DataFrame({"source": range(59), "target": range(1, 60)}).to_csv("papers/edges.csv", index=False)
    return (nodes["title"] + "\n" + nodes["abstract"]).str.strip().tolist()


def test_text_is_its_tf_idf_after_any_other_features():
    texts = write_papers()
    expected = TfidfVectorizer(min_df=2).fit_transform(texts).toarray()
    graph = load("papers", columns=COLUMNS)
    np.testing.assert_allclose(dense(graph.features), expected, atol=1e-6)
    assert graph.to_pyg().text == texts
    write_papers(pages=np.arange(60) % 7)
    both = load("papers", columns=COLUMNS).features
    np.testing.assert_allclose(dense(both), np.c_[np.arange(60) % 7, expected], atol=1e-6)


def test_text_is_read_as_it_was_written():
    cells = [
        'Graphs, "revisited"; "again"',
        "We study\nnodes, edges, walks, cuts, and more",
        "NA",
        "007",
    ] * 15
    write_papers(abstract=sorted(cells))
    assert load("papers", columns={"text": "abstract", "ignore": "title"}).texts.tolist() == sorted(cells)


def test_a_column_of_text_that_is_not_listed_is_pointed_there():
    write_papers()
    with pytest.raises(InputError, match=r"\{text: \[\.\.\.\]\}"):
        load("papers")


@pytest.mark.parametrize("encoder", [None, "counting"])
def test_text_that_holds_the_label_is_refused_unless_it_is_kept(encodings, encoder):
    write_papers(abstract=["Filed under networks", "Filed under biology"] * 30)
    with pytest.raises(InputError, match="biology.* only restates the label"):
        load("papers", columns=COLUMNS, encoder=encoder)
    assert load("papers", columns=COLUMNS, encoder=encoder, keep="text").num_nodes == 60


NAMES = np.array(["graph", "gene"])[np.arange(60) % 2]


@pytest.mark.parametrize(
    "abstract",
    [
        NAMES,
        [f"{node}, on {name}" for node, name in enumerate(NAMES)],
        ["C", "C++"] * 30,
        [""] * 20 + NAMES[20:].tolist(),
    ],
    ids=["a column", "a phrase", "no word", "held out"],
)
def test_a_label_in_the_text_is_refused_though_its_words_are_also_honest_ones(abstract):
    titles = [f"A graph and a gene in C, part {node}" for node in range(60)]
    split = np.repeat(["train", "val", "test"], [10, 10, 40])
    write_papers(title=titles, abstract=abstract, split=split)
    with pytest.raises(InputError, match="only restates the label"):
        load("papers", columns=COLUMNS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("किताब कातिब", ["कातिब", "किताब"]),
        ("用GNN分类。", ["gnn", "分", "用", "类"]),
        ("Re\u0301sume\u0301, мир", ["re\u0301sume\u0301", "мир"]),
    ],
)
def test_words_keep_their_marks_and_a_sentence_without_spaces_is_not_one_word(text, words):
    assert _counted(np.array([text, text]))[0].tolist() == words


@pytest.mark.parametrize("cell", [1984, ["graph", "node"]])
def test_a_cell_of_a_data_object_that_is_no_string_is_refused_unless_it_is_missing(cell):
    data = Data(y=torch.arange(5) % 2, edge_index=torch.tensor([[0], [1]]))
    data.title = ["graph", "graph", None, np.nan, pd.NA]
    assert load(data, columns={"text": "title"}).texts.tolist() == ["graph", "graph", "", "", ""]
    data.title[2] = cell
    with pytest.raises(InputError, match="a string for each node"):
        load(data, columns={"text": "title"})


def test_of_equally_common_words_the_first_in_sorted_order_are_kept(monkeypatch):
    monkeypatch.setattr("nodebench.datasets.node_text.MAX_WORDS", 3)
    write_papers(abstract=[f"w{node // 3:02}" for node in range(60)])
    x = dense(load("papers", columns={"text": "abstract", "ignore": "title"}).features)
    assert np.array_equal(x, np.eye(20)[np.arange(60) // 3, :3])


@pytest.mark.parametrize("inductive", [True, False])
def test_the_test_nodes_text_reaches_training_only_in_a_transductive_run(inductive):
    losses = []
    for out, last_words in [("a", ""), ("b", "A graph of unheard words")]:
        write_papers(last_words)
        keys = {"splits": ["fixed"], "seeds": 1, "save": ["curves"], "inductive": inductive}
        runs = run_here(out, datasets=[ENTRY], models=["mlp"], train={"epochs": 40}, figures=[], **keys).runs
        assert runs["test_score"].item() > 0.9
        losses.append(load_results(out).saved(runs["key"][0], "curves")["train_loss"])
    assert np.array_equal(*losses) == inductive


class Reader(torch.nn.Linear):
    """It fails unless each node's text comes with that node's length, which a transform has counted."""

    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, text, length, data):
        assert list(map(len, text)) == length.tolist() and data.text == text
        return super().forward(x)


def count_letters(data, text):
    assert data.text == text
    data.length = torch.tensor(list(map(len, text)))
    return data


@pytest.mark.parametrize("keys", [{}, {"inductive": True, "sampling": {"kind": "node", "batch": 8}}])
def test_a_model_and_a_transform_can_ask_for_the_text(keys):
    write_papers()
    models = [{"model": Reader, "transform": count_letters}]
    report = run_here(datasets=[ENTRY], models=models, splits=["fixed"], seeds=1, figures=[], **keys)
    (record,) = records("out")
    assert record["status"] == "ok" and not record.get("warnings"), report.runs["reason"][0]


@pytest.fixture
def encodings(monkeypatch):
    """Stands in for the library, with an encoder that counts letters. Lists whether each call had a progress bar."""

    class Counting(torch.nn.Linear):
        rounding, version = 0.0, 1.0

        def __init__(self, name):
            super().__init__(1, 1, bias=False)
            self.weight.data.fill_(self.version)

        def encode(self, texts, show_progress_bar):
            calls.append(show_progress_bar)
            return np.array([[len(text), text.count("g")] for text in texts]) + self.rounding

    calls = []
    monkeypatch.setitem(
        sys.modules,
        "sentence_transformers",
        SimpleNamespace(SentenceTransformer=Counting, __spec__="a stand-in"),
    )
    with no_cache():
        yield SimpleNamespace(calls=calls, model=Counting)


def test_an_encoder_runs_once_for_each_text(encodings):
    for last_words, inductive in [("", False), ("", True), ("More", False)]:
        texts = write_papers(last_words)
        graph = load("papers", columns=COLUMNS, encoder="counting", inductive=inductive)
        assert dense(graph.features)[:, 0].tolist() == list(map(len, texts))
    assert encodings.calls == [True, True]


def test_a_run_is_keyed_by_the_text_and_the_encoder_and_not_by_how_a_machine_rounds(encodings):
    def loaded(**keys):
        with no_cache():
            return load("papers", **{"columns": COLUMNS, "encoder": "counting"} | keys)

    write_papers()
    here = loaded()
    encodings.model.rounding = 1e-5
    assert loaded().digest != here.digest and loaded().identity == here.identity
    others = [loaded(inductive=True), loaded(normalize="standard"), loaded(encoder=None)]
    encodings.model.version = 2.0
    others.append(loaded())
    write_papers("More")
    others.append(loaded())
    assert len({graph.identity for graph in [here, *others]}) == 6


@pytest.mark.parametrize("folder", ["mine", "linked"])
@pytest.mark.parametrize("large_bytes", [0, 10**9])
def test_an_edit_to_an_encoders_folder_is_noticed(encodings, monkeypatch, large_bytes, folder):
    monkeypatch.setattr("nodebench.datasets.cache.graphs.LARGE_BYTES", large_bytes)
    write_papers()
    Path("mine").mkdir()
    Path("linked").mkdir()
    Path("mine/pooling").symlink_to("../linked")
    identities = []
    for content in ("a", "a", "b"):
        Path(folder, "config.json").write_text(content)
        identities.append(load("papers", columns=COLUMNS, encoder="mine").identity)
    assert identities[0] == identities[1] != identities[2] and len(encodings.calls) == 2


def test_a_study_that_is_sent_away_needs_no_encoder(encodings, monkeypatch):
    write_papers()
    sent = pickle.dumps(prepare(suite(datasets=[ENTRY | {"encoder": "counting"}]), "out").study)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    shutil.rmtree("papers")
    with no_cache():
        execute(Planner(pickle.loads(sent), Store(Path("out"))), ExecutionOptions(device="cpu", debug=True))
    assert [record["status"] for record in records("out")] == ["ok", "ok"]


def test_an_encoder_needs_text_and_its_library(monkeypatch):
    write_papers()
    with pytest.raises(InputError, match="name its text"):
        load("papers", columns={"ignore": COLUMNS["text"]}, encoder=MINI_LM)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install .*\[text\]"):
        load("papers", columns=COLUMNS, encoder="another")


def test_a_data_object_and_a_network_may_have_text():
    texts = write_papers()
    table = load("papers", columns=COLUMNS)
    data = Data(y=torch.tensor(table.labels), edge_index=torch.tensor(table.edges), raw_texts=texts)
    network = nx.path_graph(60)
    for node, text in enumerate(texts):
        network.nodes[node].update(name=f"{text} only{node}", label=node % 2)
    for source, column in [(data, "raw_texts"), (network, "name")]:
        assert np.array_equal(dense(load(source, columns={"text": column}).features), dense(table.features))
    with pytest.raises(InputError, match="data.title must be a list with a string for each node"):
        load(data, columns={"text": "title"})


@pytest.mark.parametrize("inductive", [False, True])
def test_saved_weights_predict_in_their_own_vocabulary_or_not_at_all(command, inductive):
    write_papers("Unheard words")
    keys = {"datasets": [ENTRY], "splits": ["fixed"], "inductive": inductive, "figures": []}
    for kind in ("weights", "predictions"):
        command("run", write_suite(save=[kind], **keys), "--out", kind, "--debug")
        command("predict", kind, "--out", f"{kind}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("weights.csv"), pd.read_csv("predictions.csv"), atol=1e-6)
    write_papers("Unheard wordz")  # the same numbers, for another word
    write_suite(save=["weights"], **keys)
    assert "graph papers" in command("predict", "weights", "--out", "new.csv", status=2)


def test_a_sentence_transformer_by_name_and_from_a_folder_that_a_package_takes_along(command):
    from sentence_transformers import SentenceTransformer

    texts = write_papers()
    model = SentenceTransformer(MINI_LM)
    model.save("saved")
    for encoder in (MINI_LM, "saved"):
        features = load("papers", columns=COLUMNS, encoder=encoder).features
        np.testing.assert_allclose(features, model.encode(texts), atol=1e-5)
    datasets = [ENTRY | {"label": "tf-idf"}, ENTRY | {"encoder": "saved"}]
    keys = {"models": ["mlp"], "splits": ["fixed"], "seeds": 1, "figures": [], "train": {"epochs": 40}}
    command("run", write_suite(datasets=datasets, **keys), "--out", "out", "--debug")
    assert load_results("out").runs["test_score"].min() > 0.9
    command("export", "out", "--out", "package.zip", "--graphs")
    shutil.unpack_archive("package.zip", "package")
    for folder in ("saved", "papers"):
        shutil.rmtree(folder)
    assert "2 of the 2 stored runs were trained again, and their scores agree" in command("verify", "package")
    assert "sentence_transformers==" in Path("package/requirements.txt").read_text()
