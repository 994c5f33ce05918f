import shutil

from helpers import run_here
from small_studies import rows


def merge(source, target):
    shutil.copytree(f"{source}/store", f"{target}/store", dirs_exist_ok=True)


def test_copying_one_store_over_another_keeps_both_authors_rows():
    run_here("a", models=["gcn", "mlp", "appnp"])
    run_here("a", models=["gcn", "mlp"])
    run_here("b", models=["sgc", "mlp"])
    merge("b", "a")
    assert rows("a") == {"gcn": 2, "mlp": 2, "sgc": 2}
    run_here("a", models=["gcn", "mlp"], seeds=3)
    assert rows("a") == {"gcn": 3, "mlp": 3, "sgc": 2}
    run_here("a", models=["gcn", "mlp", "sgc"])
    run_here("a", models=["gcn"])
    assert rows("a") == {"gcn": 2}


def test_two_copies_of_one_store_that_went_their_own_ways_are_both_shown():
    run_here("a", models=["mlp"])
    merge("a", "b")
    run_here("a", models=["mlp", {"name": "gcn", "hidden": 8}])
    run_here("b", models=["mlp", {"name": "gcn", "hidden": 4}])
    merge("b", "a")
    assert rows("a") == {"mlp": 2, "gcn [s, store 1]": 2, "gcn [s, store 2]": 2}
