import copy

import paper_models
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
