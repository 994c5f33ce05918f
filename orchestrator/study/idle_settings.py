"""Refusing a setting that has no effect in any of the cells for which it was given."""

from collections.abc import Collection, Iterable, Mapping

from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.schema import SELECTION_KEYS, Settings, Train

from .hyperparameters import Hyperparameters


class IdleSettings:
    """Collects, by place and key, why each given setting has no effect. None marks one that has had an effect."""

    def __init__(self) -> None:
        self._why_idle: dict[tuple[str, str], str | None] = {}

    def note(self, place: str, keys: Iterable[str], idle: Mapping[str, str]) -> None:
        """Note one cell: `keys` were given at `place`, and `idle` are those without effect in it."""
        for key in keys:
            if self._why_idle.get((place, key), "") is not None:
                self._why_idle[place, key] = idle.get(key)

    def problems(self) -> list[str]:
        return [
            f'{place}: "{key}" has no effect {why}.' for (place, key), why in self._why_idle.items() if why
        ]


def idle_keys(
    spec: ModelSpec, alternatives: Iterable[Hyperparameters], axes: Collection[str]
) -> dict[str, str]:
    """The settings and `train` keys that have an effect in none of the alternatives, each with the reason."""
    found = [
        _idle_train(spec, each.train, axes) | spec.signature.unused(each.settings) for each in alternatives
    ]
    return {key: why for key, why in found[0].items() if all(key in other for other in found)}


def _idle_train(spec: ModelSpec, train: Settings, axes: Collection[str]) -> dict[str, str]:
    idle = {} if train.get("optimizer") == "sgd" else {"momentum": "unless the optimizer is sgd"}
    if train.get("stop") == "never" and "window" in axes:  # a single value misleads nobody
        idle["window"] = "with stop: never"
    if spec.method and not spec.signature.takes_namespace:
        own = f"on {spec.name}, which has a training loop of its own. Make it a setting of that function"
        idle |= dict.fromkeys(Train.model_fields.keys() - SELECTION_KEYS, own)
    return {key: why for key, why in idle.items() if key not in spec.signature.names}
