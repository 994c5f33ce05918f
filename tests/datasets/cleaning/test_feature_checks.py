import numpy as np
import pytest
from ring_files import read

from nodebench.errors import InputError

NODES = 90
RANDOM = np.random.default_rng(0).random(NODES)


def table(name, values):
    lines = [f"{n},{n % 3},{RANDOM[n] - 0.5:.4f},{n % 2},{value}" for n, value in enumerate(values)]
    return {"nodes.csv": "\n".join([f"id,label,a,b,{name}", *lines])}


@pytest.mark.parametrize(
    ("name", "values", "told"),
    [
        ("account", (RANDOM * 1e15).astype(int), "looks like an id"),
        ("userId", (RANDOM * 900).astype(int), "looks like an id"),
        ("rank", RANDOM.argsort(), "looks like an id"),
        ("seen", (1.5e9 + RANDOM * 1e8).astype(int), "looks like a timestamp"),
        ("seen", 1.5e12 + RANDOM * 1e11, "looks like a timestamp"),
        ("join_date", 20200101 + np.arange(NODES) % 28, "looks like a timestamp"),
        ("income", RANDOM * 9e4, "is over 100 times as large"),
        ("rare", (RANDOM > 0.9) * 1e7, "is over 100 times as large"),
    ],
)
def test_a_column_that_spoils_a_study_is_named_with_the_way_out(name, values, told):
    said = read(table(name, values))[1]
    assert f'feature "{name}" {told}' in said and f'columns: {{ignore: ["{name}"]}}' in said
    for listed in ({}, {"features": ["a", "b", name]}):
        graph, said = read("g", columns=listed | {"ignore": [name]})
        assert graph.num_features == 2 and said == ""


def test_standardising_mends_a_scale_but_not_an_id():
    assert "normalize: standard" in read(table("income", RANDOM * 9e4))[1]
    assert read("g", normalize="standard")[1] == ""
    assert "an id" in read(table("account", (RANDOM * 1e15).astype(int)), normalize="standard")[1]


def test_ordinary_columns_pass():
    assert read(table("age", (18 + RANDOM * 40).astype(int)))[1] == ""


def test_an_array_is_checked_too():
    np.savez("g.npz", x=np.c_[RANDOM, RANDOM * 1e6], y=np.arange(NODES) % 3, edge_index=[[0], [1]])
    assert "feature 1 is over 100 times" in read("g.npz")[1]


def test_a_column_that_is_the_label_is_refused_with_two_ways_out():
    files = table("topic", np.array(["x", "y", "z"])[np.arange(NODES) % 3])
    with pytest.raises(InputError, match=r'"topic" only restates.*ignore: \["topic"\].*keep: \["topic"\]'):
        read(files)
    assert read("g", columns={"ignore": ["topic"]})[0].num_features == 2
    assert read("g", keep=["topic"])[0].num_features == 5
    with pytest.raises(InputError, match='keep has no key "topik". Did you mean "topic"'):
        read("g", keep=["topik"])


def test_an_amount_that_only_one_class_has_is_refused():
    with pytest.raises(InputError, match='"refund" only restates the label'):
        read(table("refund", (np.arange(NODES) % 3 == 1) * (1 + RANDOM)))
