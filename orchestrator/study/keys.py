"""The hashes by which the store knows a run."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from nodebench.datasets.builtin.csbm import CSBM
from nodebench.orchestrator.config.schema import SearchOptions, Settings, Train

# Raised when a change to the loop, the operators, the splits or the generators alters any result.
ENGINE_REVISION = 1

# The fields that the first release hashed at any value. Never add to these.
ALWAYS_HASHED: dict[type[BaseModel], set[str]] = {
    Train: {"epochs", "lr", "weight_decay", "optimizer", "stop", "window", "select"},
    SearchOptions: {"space", "budget", "seeds", "halving", "within_split", "sample_seed"},
    CSBM: {"phi", "nodes", "features", "degree", "epsilon", "graph_seed"},
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def hashed_fields(options: BaseModel) -> Settings:
    """The fields that enter a key. A newer one counts only off its default, so adding it outdates no stored run."""
    always = next(names for kind, names in ALWAYS_HASHED.items() if isinstance(options, kind))
    defaults = type(options).model_fields
    return {name: value for name, value in options if name in always or value != defaults[name].default}


def newer_options(**options: Any) -> list[dict[str, Any]]:
    """The end of a hashed list, for options that the first release lacked. At its default, each must be empty."""
    given = {name: value for name, value in options.items() if value}
    return [given] if given else []
