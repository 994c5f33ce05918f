from pathlib import Path

import pytest

from nodebench.errors import InputError, InputWarning
from nodebench.orchestrator import Suite
from nodebench.orchestrator.config.yaml_file import parse_yaml, read_yaml


def test_yaml_as_people_write_it():
    text = "datasets: {name: csbm, nodes: 80, features: 4, label: 2026-01-01}\nmodels: [{name: gcn, label: no}]\ntrain: {lr: 5e-4, weight_decay: .1}\n"
    Path("my study.yml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    loaded = Suite.load("my study.yml")
    assert (loaded.name, loaded.train, loaded.models[0].label) == (
        "my study",
        {"lr": 0.0005, "weight_decay": 0.1},
        "no",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 1\nseeds: 2", 'line 2: not valid YAML: found duplicate key "seeds"'),
        ("a:\n\t- b", "line 2.*spaces"),
        ("", "a mapping"),
    ],
)
def test_bad_yaml(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Suite.load("s.yaml")


def test_yaml_1_2_has_no_octal_numbers_and_a_time_limit_may_be_a_clock_time():
    Path("s.yaml").write_text("datasets: cora\nmodels: gcn\nseeds: 010\nresources: {time_limit: 1:30:00}\n")
    loaded = Suite.load("s.yaml")
    assert (loaded.seeds, loaded.resources.time_limit) == (10, 5400)


def test_a_suite_that_is_not_utf_8_is_read_with_a_warning():
    Path("s.yaml").write_bytes("name: café".encode("windows-1252"))
    with pytest.warns(InputWarning, match="taken as Windows-1252"):
        assert read_yaml(Path("s.yaml")).values == {"name": "café"}


def test_a_no_break_space_is_named_as_the_cause():
    with pytest.raises(InputError, match="no-break spaces"):
        parse_yaml("name:\xa0demo\nseeds: 2\n", "s.yaml")
