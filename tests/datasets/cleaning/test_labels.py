import pytest
import torch
from ring_files import N, Y, data, nodes, read

from nodebench.errors import InputError


def test_a_stray_value_among_labels_or_categories_is_named():
    assert '"#DIV/0!" is read as a class' in read(nodes(label=lambda n: n % 3 if n else "#DIV/0!"))[1]
    assert (
        '"Nice" and "NICE" in "town"'
        in read(nodes("town", lambda n: ["Lyon", "Nice"][n % 2] if n else "NICE"))[1]
    )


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
    graph, _ = read(nodes(label=lambda n: f'"{names[n % 3]}"'))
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
