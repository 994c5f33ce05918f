import copy

import paper_models
import torch
from helpers import records
from user_models import Net, net, run_model


def test_a_namespaces_settings_can_be_axes_and_be_searched():
    entry = {"model": paper_models.FromArgs, "width": [2, 4], "K": 1, "temperature": 1}
    report = run_model(entry | {"search": {"space": {"teleport": [0.1, 0.9]}, "seeds": 1}})
    assert report.runs["width"].tolist() == [2, 4] and report.runs["parameters"].is_unique
    assert report.tables["tuning"]["winner"].str.startswith("teleport=").all()


def test_a_namespace_is_also_a_dictionary_and_can_be_copied():
    def build(self, cfg):
        Net.__init__(self, cfg["num_features"], cfg.get("num_classes"))
        assert (
            vars(copy.deepcopy(cfg)) == dict(cfg) == {"a": 1} and getattr(cfg, "b", 2) == 2 and cfg.lr == 0.01
        )

    assert run_model({"model": net(__init__=build), "a": 1}).failed == 0


def prints_its_args(args, x, evaluate):
    print(args)
    evaluate(torch.randn(len(x), 3))


def test_a_record_lacks_what_was_only_printed():
    run_model({"model": prints_its_args, "depth": 3})
    (record,) = records("out")
    assert record["status"] == "ok" and not record["settings"] and "lr" not in record["train"]


def test_an_axis_that_is_never_used_gives_no_rows():
    own_rate = net(parameter_groups=lambda self: [{"params": list(self.parameters()), "lr": 0.01}])
    for model in (prints_its_args, own_rate):
        run_model({"model": model, "train": {"lr": [0.1, 0.2]}})
    assert ["lr cannot be an axis" in record["reason"] for record in records("out")] == [True] * 4
