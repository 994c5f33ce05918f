"""Records for tests to store."""

from dataclasses import replace
from pathlib import Path

from nodebench.models.base import GraphModel
from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.results.store.files import Store
from nodebench.results.store.records import Status

KEY, FIRST = "a" * 20, "b" * 20


def add(*records, folder="out"):
    recipe = Recipe("g", "dense", None, "m", Code("m", "1", built_in=GraphModel), {}, Train(), "accuracy")
    scores = {"val": {"accuracy": 0.5}, "test": {"accuracy": 0.5}, "sizes": [1, 1, 1]}
    with Store(Path(folder)) as store:
        for fields in records:
            store.add(
                replace(
                    recipe.run(0, 0).outcome(Status.OK).record, **{"key": KEY, "time": 0} | scores | fields
                ),
                {},
            )
