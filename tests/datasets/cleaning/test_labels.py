import re

import numpy as np
import pytest
import torch
from ring_files import N, Y, data, nodes, read

from nodebench.errors import InputError


@pytest.mark.parametrize("odd", ["#DIV/0!", "unknown", "N.A.", "not_labeled", "-1", "999"])
def test_a_label_that_may_mean_none_is_refused_until_its_meaning_is_given(odd):
    with pytest.raises(InputError, match=re.escape(f'add unlabelled: ["{odd}"]')):
        read(nodes(label=lambda n: n % 3 if n else odd))
    assert [len(read("g", unlabelled=said)[0].classes) for said in ([odd], [])] == [3, 4]


def test_of_two_classes_either_may_be_minus_one():
    assert read(nodes(label=lambda n: [1, -1][n % 2]))[0].class_names == ("-1", "1")


def with_labels(labels):
    return data(x=torch.ones(len(labels), 1), y=torch.tensor(labels))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: 1700 + 37 * rng.normal(0, 12, 200).astype(int),
        lambda rng: rng.integers(18, 80, 500),
        lambda rng: rng.poisson(8, 2000),
        lambda rng: rng.geometric(0.2, 1000) - 1,
    ],
    ids=["prices", "ages", "counts", "counts with a long tail"],
)
def test_amounts_are_no_classes_unless_the_entry_says_so(draw):
    given = with_labels(draw(np.random.default_rng(0)))
    with pytest.raises(InputError, match="amounts.*add target: regression.*add target: class"):
        read(given)
    assert read(given, target="regression")[0].labels[:, 0].tolist() == given.y.tolist()
    assert len(read(given, target="class")[0].classes) == len(given.y.unique())


@pytest.mark.parametrize("order", [np.array, np.sort], ids=["in any order", "by size"])
def test_many_classes_of_uneven_sizes_are_classes(order):
    sizes = order(np.random.default_rng(0).lognormal(3, 1, 40).astype(int) + 1)
    assert read(with_labels(np.repeat(np.arange(40), sizes)))[0].num_classes == 40


@pytest.mark.parametrize("names", [("Deep learning", "deep-learning"), ("chemistry", "chemsitry")])
def test_two_spellings_of_a_class_are_refused_until_they_are_confirmed(names):
    with pytest.raises(InputError, match="look like one class.*target: class"):
        read(nodes(label=lambda n: [names[n == 4], "logic"][n % 2]))
    assert read("g", target="class")[0].num_classes == 3


def test_labels_in_other_forms():
    assert read(data(y=torch.eye(3)[Y]))[0].labels.tolist() == Y.tolist()
    graph, said = read(data(y=torch.tensor(Y) * 1000, label=torch.tensor(Y), note="hello"))
    assert graph.labels.tolist() == Y.tolist() and not graph.attributes
    assert all(
        words in said for words in ("0, 1000, 2000 as 0 to 2", '"label" gives away labels', "not used: note")
    )
    for y, message in [(torch.ones(N, 3), "multi-label"), (torch.rand(N), "regression")]:
        with pytest.raises(InputError, match=message):
            read(data(y=y))


@pytest.mark.parametrize(
    "names",
    [
        ["10", "10,000", "100"],
        ["1", "1,100", "100"],
        ["10", "10.000", "100"],
        ["1", "1.0", "one"],
        ["1.1", "1.10", "1.2"],
        ["[0, 18)", "[18, 65)", "[65, 120)"],
        ["(18,65]", "(65,Inf]", "[0,18]"],
        ["[0, 17]", "[18, 64]", "[65, 120]"],
    ],
)
def test_labels_that_differ_are_classes_under_their_own_names(names):
    graph, _ = read(nodes(label=lambda n: f'"{names[n % 3]}"'), target="class")
    assert graph.class_names == tuple(names) and graph.labels.tolist() == Y.tolist()


@pytest.mark.parametrize("form", ["{}.0", "{:.3f}", "{:.18e}", "{:.1E}"])
def test_plain_numbers_are_integers_however_they_are_written(form):
    graph, said = read(nodes(label=lambda n: form.format([0, 2, 10, -1][n % 4])), unlabelled=[-1])
    assert graph.labels[:4].tolist() == [0, 2, 10, -1] and said == ""


@pytest.mark.parametrize(
    "names", [["[0, 1]", "[1, 2]", "[2]"], ["(0, 1)", "(1, 2)", "(0,)"], ["1", "2", "1,2"]]
)
def test_lists_of_classes_are_refused(names):
    with pytest.raises(InputError, match="multi-label"):
        read(nodes(label=lambda n: f'"{names[n % 3]}"'))
