from pathlib import Path

import pytest
from helpers import records, run_here, suite
from plugin_files import PLUGIN, USUAL, plugin, with_helper

from nodebench.errors import InputError, InputWarning
from nodebench.models.code import discovery as plugins
from nodebench.models.code.shipping import code_of, code_of_function, imported
from nodebench.models.registry import MODELS, REGISTRIES
from nodebench.orchestrator import plan
from nodebench.registry import Registry
from nodebench.results import load


def test_a_run_without_a_rows_plugin_says_so_and_does_not_fail_for_it():
    first = run_here(flags={"plugins": [plugin(output="1 / 0")]})
    assert (first.failed, first.notes) == (2, [])
    later = run_here()
    assert later.failed == 0 and "Shown as last run: mine on csbm" in later.notes[0]


def test_two_plugins_may_each_have_a_module_of_one_name():
    paths = [
        with_helper("a", 1, "one"),
        with_helper("b", 0, "zero"),
        with_helper("c", 0, "relative", "from .layers import Mean"),
    ]
    models = [{"name": name, "output": "logits"} for name in ("one", "zero", "relative")]
    runs = run_here(plugins=paths, models=models, seeds=1, save=["predictions"]).runs
    assert [load("out").saved(key, "predictions")["logits"].any() for key in runs["key"]] == [
        True,
        False,
        False,
    ]


def test_an_entry_point_of_an_installed_package(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    (site / "labgnn-1.2.dist-info").mkdir(parents=True)
    (site / "labgnn-1.2.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: labgnn\nVersion: 1.2\n")
    (site / "labgnn-1.2.dist-info/entry_points.txt").write_text("[nodebench.models]\nlab = labgnn:Net\n")
    (site / "labgnn.py").write_text(PLUGIN.format(**USUAL).replace('@register("mine")', ""))
    monkeypatch.syspath_prepend(site)
    plugins.load_entry_points.cache_clear()
    assert run_here(models=["lab"]).runs["status"].tolist() == ["ok", "ok"]
    assert "labgnn-1.2" in records("out")[0]["revision"] and list(code_of(MODELS["lab"]).sources.modules) == [
        "labgnn"
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "GCN"}, 'mine.py, line 8: the model name "gcn" is already taken by a built-in'),
        ({"imports": "import not_installed"}, "mine.py, line 6: ModuleNotFoundError"),
        ({"imports": "def ("}, r"invalid syntax \(mine.py, line 6"),
        ({"imports": "register = lambda name: lambda cls: cls"}, 'there is no model "mine"'),
        ({"arguments": "in_channels, out_channels, width"}, 'mine needs the setting "width"'),
    ],
)
def test_a_broken_plugin_is_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        plan(suite(plugins=[plugin(**changes)], models=["mine"]))


def test_two_plugins_cannot_share_a_name():
    with pytest.raises(InputError, match="b.py, line 8: .*already taken by Net in .*a.py"):
        plan(suite(plugins=[plugin("a.py"), plugin("b.py")]))


def test_a_flag_adds_the_models_that_its_file_imports():
    plugin("neighbour.py")
    Path("all.py").write_text("import neighbour")
    assert plan(suite(), plugins=["all.py"]).cells["model"].tolist() == ["gcn", "mine"]


def test_a_flag_that_adds_no_model_is_pointed_out():
    with pytest.warns(InputWarning, match="--plugin adds no model"):
        plan(suite(), plugins=[plugin(imports="register = lambda name: lambda cls: cls")])


def test_a_missing_dependency_is_named(tmp_path, monkeypatch):
    plugin("labpackage/nets.py", imports="import not_installed")
    Path("labpackage/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="No module named 'not_installed'"):
        plan(suite(models=["labpackage.nets.Net"]))


def test_a_plugin_may_register_from_inside_a_function():
    path = with_helper("a", 2)
    text = Path(path).read_text().replace('@register("mine")', "")
    Path(path).write_text(
        text
        + "def add():\n    register('mine')(lambda in_channels, out_channels: Net(in_channels, out_channels))\nadd()"
    )
    assert run_here(plugins=[path], models=["mine"], figures=[]).runs["status"].tolist() == ["ok", "ok"]


def test_two_plugins_share_a_metrics_name_only_if_they_share_its_function():
    metric = "from nodebench.datasets import register_metric\n@register_metric('m')\ndef m(labels): return {}"
    Path("a.py").write_text(metric.format(1))
    Path("b.py").write_text(metric.format(2))
    Path("c.py").write_text("import a")
    plugins.load_plugins([Path("a.py"), Path("c.py")])
    with pytest.raises(InputError, match='b.py: the metric name "m" is already taken by .*a.py'):
        plugins.load_plugins([Path("a.py"), Path("b.py")])


def test_a_further_kind_of_function_needs_only_a_registry(monkeypatch):
    monkeypatch.setitem(REGISTRIES, "recipe", recipes := Registry("recipe"))
    text = (
        "import types, nodebench.models.registry as r\ndef f(): return {}\n"
        "r.REGISTRIES['recipe']['mine'] = types.SimpleNamespace(own=f)"
    )
    Path("a.py").write_text(text.format(1))
    Path("b.py").write_text(text.format(2))
    plugins.load_plugins([Path("a.py")])
    code = code_of_function("mine", recipes["mine"].own)
    with pytest.raises(InputError, match='the recipe name "mine" is already taken by .*a.py'):
        plugins.load_plugins([Path("a.py"), Path("b.py")])
    plugins.load_plugins([])
    Path("a.py").unlink()
    with imported(code) as spec:
        assert spec.factory() == 1 and not recipes
