"""Each part of a paper's experiments as a whole command, on a graph of a thousand nodes and one of a million.

    python benchmarks/paper.py

A study is one seed of three epochs under --debug, so that the time is that of all but the training.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recording import Row, save
from studies import Cost, nodebench, suite

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/paper"
SIZES = [1_000, 1_000_000]
WORDS, WORDS_IN_A_TITLE, FEATURES, DEGREE = 20_000, 10, 16, 10
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
OWN = """
import pandas as pd
import torch
from torch_geometric.data import Data
from nodebench.datasets import register_metric

@register_metric("gap")
def gap(labels, predictions, region):
    right = labels == predictions
    return right[region == 0].mean() - right[region == 1].mean()

def load(folder):
    nodes, edges = (pd.read_parquet(f"{folder}/{name}.parquet") for name in ("nodes", "edges"))
    x = torch.tensor(nodes.filter(regex="^f").to_numpy())
    return Data(x=x, y=torch.tensor(nodes["label"].to_numpy()), edge_index=torch.tensor(edges.to_numpy().T.copy()))
"""


def write_graphs(nodes: int) -> None:
    """The same edges and labels in two folders: with numbers for features, and with titles."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(nodes), "label": rng.integers(2, size=nodes)})
    numbers = pd.DataFrame(rng.standard_normal((nodes, FEATURES), np.float32)).add_prefix("f")
    words = rng.zipf(1.2, (nodes, WORDS_IN_A_TITLE)) % WORDS
    titles = [" ".join(f"w{word}" for word in title) for title in words.tolist()]
    edges = pd.DataFrame(rng.integers(nodes, size=(nodes * DEGREE // 2, 2)), columns=["source", "target"])
    tables = {
        "numbers": table.join(numbers).assign(region=rng.integers(2, size=nodes)),
        "titles": table.assign(title=titles),
    }
    for folder, each in tables.items():
        Path(folder).mkdir()
        each.to_parquet(f"{folder}/nodes.parquet", index=False)
        edges.to_parquet(f"{folder}/edges.parquet", index=False)


def study(name: str, **keys: Any) -> Cost:
    usual = {"datasets": [graph("numbers", columns={"attributes": ["region"]})], "models": ["gcn"]}
    usual |= {"splits": ["dense"], "seeds": 1, "train": {"epochs": 3}}
    return nodebench("run", suite(name, **usual | keys), "--debug", "--device", "cpu")


def graph(folder: str, **keys: Any) -> dict[str, Any]:
    return {"name": folder, "path": folder, "directed": False} | keys


def commands(nodes: int) -> Iterator[tuple[str, Cost]]:
    saved = {"save": ["predictions"]}
    yield "`gcn`, with the first reading of the graph", study("plain", **saved)
    yield "`predict`", nodebench("predict", "runs/plain", "--all", "--out", "labels.csv")
    yield "`export`", nodebench("export", "runs/plain", "--out", "plain.zip")
    yield "`verify`", nodebench("verify", "runs/plain")
    gap = {"plugins": ["own.py"], "table": {"metrics": ["accuracy", "gap"]}}
    yield "a fairness gap, from the saved predictions", study("plain", **saved, **gap)
    gated = {"name": "gated", "hops": 1, "transform": {"name": "gated.with_context", "radius": "$radius"}}
    search = {"space": {"radius": [1, 2]}}
    tuned = {"plugins": ["gated.py"], "models": [gated], "search": search}
    yield "a model that logs, with a search over two transforms", study("tuned", **tuned)
    own = {"splits": ["long-tail"], "perturb": [{"kind": "cut-hubs", "rates": [0.1]}]}
    yield "an own split and perturbation", study("own", plugins=["protocol.py"], **own)
    loaded = {"name": "loaded", "function": "own.load", "arguments": {"folder": "numbers"}, "directed": False}
    yield "a graph from `function`", study("function", plugins=["own.py"], datasets=[loaded])
    titles = graph("titles", columns={"text": ["title"]})
    yield "TF-IDF of titles", study("text", datasets=[titles])
    yield "the same, inductive", study("inductive", datasets=[titles], inductive=True)
    if nodes == min(SIZES):
        yield "titles through all-MiniLM-L6-v2", study("encoded", datasets=[titles | {"encoder": ENCODER}])


def rows() -> Iterator[Row]:
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))  # the encoder stays downloaded
    for nodes in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"  # so that nothing is left of an earlier time
            for plugin in EXAMPLE.glob("*.py"):
                shutil.copy(plugin, ".")
            Path("own.py").write_text(OWN)
            write_graphs(nodes)
            yield from ({"work": work, "nodes": nodes} | cost._asdict() for work, cost in commands(nodes))


if __name__ == "__main__":
    save("paper", rows())
