"""The scores are those of the selected epoch, and a model that is scored again is that epoch's, or its user is told."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, records, run_here
from torch_geometric.nn import GCNConv

from nodebench.errors import InputWarning
from nodebench.models import GraphModel, ops
from nodebench.orchestrator import load_model
from nodebench.orchestrator.trained import predictions
from nodebench.results import load

KEYS = {
    "datasets": [TINY | {"nodes": 300, "degree": 16, "epsilon": 12, "phi": 0.8}],
    "seeds": 1,
    "train": {"epochs": 30, "stop": "never", "lr": 0.05},
    "figures": [],
}
DROP = {"kind": "drop", "rates": [0.01]}


class TwoStage(torch.nn.Module):
    """Its last epochs, or with `good_last` its first, turn the logits round."""

    def __init__(self, in_channels, out_channels, good_last: bool = False):
        super().__init__()
        self.conv, self.good_last, self.steps = GCNConv(in_channels, out_channels), good_last, 0

    def count(self):
        self.steps += self.training
        return self.steps

    def forward(self, x, edge_index):
        logits = self.conv(x, edge_index)
        return logits if (self.count() > 25) == self.good_last or self.training else -logits


class InAClosure(TwoStage):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        steps = []
        self.count = lambda: steps.append(self.training) or sum(steps)


def selected_score():
    (run,) = load("out").runs.itertuples()
    return load("out").saved(run.key, "curves")["val_accuracy"][run.best_epoch - 1]


@pytest.mark.parametrize("good_last", [False, True])
@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_a_stage_comes_back_with_its_weights(good_last):
    model = {"model": TwoStage, "good_last": good_last}
    (run,) = run_here(models=[model], save=["curves", "weights"], perturb=DROP, **KEYS).runs.itertuples()
    assert run.val_score == pytest.approx(selected_score()) and run.test_score > 0.8
    assert records("out")[0]["perturbed"]["drop:0.01"]["accuracy"] > 0.8
    assert load_model("out", run.key).steps == run.best_epoch


def test_state_that_cannot_be_put_back_costs_only_what_needs_it():
    report = run_here(models=[InAClosure], save=["curves", "weights"], perturb=DROP, **KEYS)
    (run,) = report.runs.itertuples()
    assert run.val_score == pytest.approx(selected_score()) and run.test_score > 0.8
    assert records("out")[0]["perturbed"] == {"drop:0.01": {}}
    assert "It gets no scores under perturbation" in report.notes[0]


def test_load_model_tells_of_a_stage_that_it_cannot_put_back():
    class Late(InAClosure):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)
            self.good_last = True

    key = run_here(models=[Late], save=["weights"], **KEYS).runs["key"][0]
    with pytest.warns(InputWarning, match="on validation with its saved weights"):
        load_model("out", key)


def test_a_shortcut_whose_model_cannot_be_put_back_gives_no_score():
    class Shortcut(GraphModel):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.linear, steps = ops.Linear(in_channels, out_channels), []
            self.count = lambda: steps.append(self.training) or sum(steps)

        def forward(self, graph):
            logits = graph.adjacency @ self.linear(graph.x)
            return logits if self.count() < 25 or self.training else -logits

        def predict(self, graph, nodes):
            return self(graph)[nodes]

    assert "its predictions differ from that epoch" in run_here(models=[Shortcut], **KEYS).runs["reason"][0]


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_a_late_parameter_is_loaded_too():
    class LateParameter(torch.nn.Linear):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)

        def forward(self, x):
            if not hasattr(self, "gate"):
                self.gate = torch.nn.Parameter(torch.ones(len(x), 1))
            return self.gate * super().forward(x)

    key = run_here(models=[LateParameter], save=["weights"], **KEYS).runs["key"][0]
    np.testing.assert_array_equal(
        load_model("out", key).gate.detach(), load("out").saved(key, "weights")["gate"]
    )
    assert len(predictions(Path("out"), None, None, None, False, None)[0]) == 300


def write_ring(node, classes):
    Path("g").mkdir(exist_ok=True)
    Path("g/nodes.csv").write_text(
        "id,f,label\n" + "".join(f"{node}{i:02},{i % 3}.5,{classes[i % 2]}\n" for i in range(40))
    )
    Path("g/edges.csv").write_text(
        "source,target\n" + "".join(f"{node}{i:02},{node}{i + 2:02}\n" for i in range(38))
    )


def test_renamed_ids_and_classes_reach_every_output_without_training():
    for node, classes in [("a", ["cat", "dog"]), ("b", ["ant", "bee"])]:
        write_ring(node, classes)
        key = run_here(datasets=["g"], seeds=1, save=["predictions", "embeddings"], figures=[]).runs["key"][0]
    frame, _ = predictions(Path("out"), None, None, None, True, None)
    assert len(records("out")) == 1
    assert list(frame) == ["id", "prediction", "p_ant", "p_bee"] and frame["id"][0] == "b00"
    assert load("out").saved(key, "embeddings")["classes"].tolist() == ["ant", "bee"]


def test_renamed_classes_reach_the_figure_by_class():
    for classes in (["cat", "dog"], ["ant", "bee"]):
        write_ring("a", classes)
        run_here(datasets=["g"], seeds=1, figures=[{"kind": "slices", "by": "class", "name": "f"}])
    assert "ant" in (table := Path("out/figures/f.csv").read_text()) and "cat" not in table
