import pytest
from helpers import TINY, records, run_here, suite
from planned_suites import planned
from user_models import Net

from nodebench.errors import InputError
from nodebench.orchestrator import load_model, plan

WALK = {"name": "AddRandomWalkPE", "walk_length": "$steps", "attr_name": None}


def lengths(**keys):
    recipes = [run.recipe for run in planned(seeds=1, **keys)]
    assert not any("steps" in recipe.settings for recipe in recipes)
    return [recipe.transforms[0].arguments["walk_length"] for recipe in recipes]


def test_a_transforms_argument_is_swept_searched_overridden_and_ablated():
    gcn = {"name": "gcn", "transform": WALK}
    assert lengths(models=[gcn | {"steps": [2, 3]}]) == [2, 3]
    assert lengths(models=[gcn], search={"space": {"steps": [4, 5]}}) == [4, 5]
    assert lengths(models=[gcn | {"steps": 2}], overrides=[{"settings": {"steps": 6}}]) == [6]
    assert lengths(models=[gcn | {"steps": 2}, {"like": "gcn", "label": "far", "steps": 7}]) == [2, 7]
    assert lengths(models=[{"name": "appnp", "transform": WALK | {"walk_length": "$hops"}}]) == [10]


def test_a_searched_argument_reaches_the_runs_the_tables_and_the_winners():
    search = {"space": {"steps": [2, 5], "normalize": ["rows", "standard"]}}
    result = run_here(models=[{"name": "mlp", "hidden": 1, "transform": WALK}], search=search, save="weights")
    for record in records("out"):
        assert record["parameters"] == TINY["features"] + record["settings"]["steps"] + 1 + 2 * 2
    assert len({record["data_hash"] for record in records("out")}) == 2
    assert "steps=" in result.tables["tuning"]["winner"][0]
    assert plan("out/winners.yaml", out="out").missing == 0
    assert load_model("out", result.runs["key"][0])


def test_a_rows_normalize_trains_as_the_datasets_does():
    result = run_here(models=[{"name": "mlp", "normalize": ["rows", "standard"]}], seeds=1)
    for word, loss in zip(["rows", "standard"], [record["val"] for record in records("out")], strict=True):
        run_here(word, models=["mlp"], datasets=[TINY | {"normalize": word}], seeds=1)
        assert records(word)[0]["val"] == loss
    assert result.tables["settings"]["preprocessing"].tolist() == ["normalize=rows", "normalize=standard"]


def test_a_models_own_normalize_is_its_own():
    class Mine(Net):
        def __init__(self, in_channels, out_channels, normalize=True):
            super().__init__(in_channels, out_channels + 0 * normalize)

    pyg = {"name": "torch_geometric.nn.models.GCN", "settings": {"normalize": False}}
    for run in planned(models=[{"name": Mine, "normalize": False}, pyg]):
        assert run.recipe.settings["normalize"] is False and not run.recipe.preprocessing


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"transform": WALK}, r"\$steps has no value"),
        ({"transform": WALK, "stesp": 2}, 'Did you mean "steps"'),
        ({"transform": WALK | {"walk_length": "$epochs"}}, "is a key of ours"),
        ({"normalize": "row"}, "should be 'auto', 'rows'"),
        ({"name": "torch_geometric.nn.models.GCN", "normalize": False}, "write settings: {normalize"),
    ],
)
def test_a_mistake_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        plan(suite(models=[{"name": "gcn"} | entry]))
