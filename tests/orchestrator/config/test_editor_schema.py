import json

import jsonschema
import pytest
from helpers import ROOT, suite

from nodebench.orchestrator import Suite
from nodebench.orchestrator.config.suite import built_in, json_schema
from nodebench.orchestrator.config.yaml_file import read_yaml
from nodebench.orchestrator.study.expansion import Located, SuiteExpander

SHIPPED = [*built_in().values(), ROOT / "examples/tuned.yaml"]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_suites_expand_and_fit_the_json_schema(path):
    jsonschema.validate(read_yaml(path).values, json.loads(json.dumps(json_schema())))
    loaded = Suite.load(path)
    entries = [[Located("", entry) for entry in listed] for listed in (loaded.datasets, loaded.models)]
    assert loaded.name == path.stem and list(SuiteExpander(loaded, None).cells(*entries))


def test_the_json_schema_refuses_a_typo():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite(train={"epoch": 3}), json_schema())
