"""A model's settings: the keyword arguments of its constructor, checked against their annotations, or its `args`."""

import argparse
import dis
import inspect
import json
import math
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from nodebench.errors import InputError, suggest

Settings = dict[str, Any]  # by name, as a suite gives them

# What a constructor can ask for, and the names under which it can.
SYNONYMS = {
    "in_channels": "in_channels num_features num_node_features in_features in_feats in_dim input_dim dim_in nfeat",
    "out_channels": "out_channels num_classes out_features out_feats out_dim output_dim dim_out nclass n_classes",
    "num_nodes": "num_nodes n_nodes nnodes",
    "edge_dim": "edge_dim num_edge_features",
    "dataset": "dataset",
    "data": "data",
    "args": "args config cfg",
}
SUPPLIED = {name: what for what, names in SYNONYMS.items() for name in names.split()}
SIZES = ("in_channels", "out_channels")
FOR_METHODS = ("seed", "device", "evaluate")
NEVER_SET = (*SIZES, *FOR_METHODS)
OBJECTS = ("dataset", "data", "args")
# Tutorials and PyG's own models require these and give no default.
USUAL = {"num_layers": 2} | dict.fromkeys(
    ["hidden", "hidden_channels", "hidden_dim", "hidden_size", "dim_h", "nhid"], 64
)


class Signature:
    """A constructor's arguments: those that nodebench supplies, and the settings that a suite can give.

    Attributes:
        supplied: what each supplied argument asks for. A setting of that name wins, except for the two sizes.
        names: the settings that it names. It takes others too if it has `**kwargs` or `takes_namespace`.
    """

    def __init__(self, model: str, factory: Callable[..., Any], method: bool = False) -> None:
        self.model = model
        self._method = method
        self._factory = factory
        constructor = factory.__init__ if isinstance(factory, type) else factory  # type: ignore[misc]
        found = list(inspect.signature(constructor).parameters.values())
        if isinstance(factory, type):
            found = found[1:]  # without self
        self._rest = next((p.name for p in found if p.kind is p.VAR_KEYWORD), None)
        self._ignored = _ignored_arguments(constructor)
        self.parameters = {p.name: p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        in_zoo = getattr(constructor, "__module__", "").startswith(f"{__package__}.zoo.")
        self._unhashed = [p.name for p in found if in_zoo and p.kind is p.KEYWORD_ONLY]
        self.supplied: dict[str, str] = {}
        for name in filter(self.parameters.__contains__, SUPPLIED):
            what, default = SUPPLIED[name], self.parameters[name].default
            # `dataset="cora"` is a setting of the model's own, and so is a second name for one size.
            own = what in OBJECTS and default is not None and default is not inspect.Parameter.empty
            if not own and what not in self.supplied.values():
                self.supplied[name] = what
        if method:
            self.supplied |= {name: name for name in FOR_METHODS if name in self.parameters}
        self.names = [name for name in self.parameters if self.supplied.get(name) not in NEVER_SET]
        self.takes_namespace = "args" in self.supplied.values()
        self.takes_any = self.takes_namespace or self._rest is not None
        self.types: dict[str, TypeAdapter[Any]] = {}
        with suppress(NameError, TypeError):
            for name, hint in typing.get_type_hints(constructor, include_extras=True).items():
                with suppress(PydanticUserError):  # a type that a suite file cannot express
                    self.types[name] = TypeAdapter(hint)

    def defaults(self) -> Settings:
        """The defaults that enter a run's key. A built-in model's keyword-only settings do so only when given."""
        return {name: value for name, value in self.plain_defaults().items() if name not in self._unhashed}

    def plain_defaults(self) -> Settings:
        """The defaults that a suite file could give."""
        values = {name: self.parameters[name].default for name in self.names if name not in self.supplied}
        values |= {name: USUAL[name] for name in USUAL if values.get(name) is inspect.Parameter.empty}
        return {name: value for name, value in values.items() if is_plain(value)}

    def check(self, name: str, value: Any) -> Any:
        """The value, as a float where a float is wanted, so that 1 and 1.0 are one run."""
        if self.supplied.get(name) in NEVER_SET:
            source = "graph" if self.supplied[name] in SIZES else "run"
            raise InputError(f'"{name}" comes from the {source}, and cannot be set.')
        if name not in self.names and not self.takes_any:
            raise InputError(f'{self.model} has no setting "{name}". {suggest(name, self.names)}')
        subject = f'{self.model}\'s "{name}"'
        try:
            text = json.dumps(value, allow_nan=False)
            checked = self.types[name].validate_json(text, strict=True) if name in self.types else value
        except ValidationError as error:
            need = error.errors()[0]["msg"].replace("Input should", "it should").removeprefix("Value error, ")
            raise InputError(f"{subject} is {text}, but {need.rstrip('.')}.") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{subject} must be a finite number, text or a list of them.") from error
        return checked if isinstance(checked, float) else value

    def resolve(self, given: Settings) -> Settings:
        settings = self.defaults() | {name: self.check(name, value) for name, value in given.items()}
        for name in () if self._method else self.names:  # a method's may be attributes of the graph
            given_or_supplied = name in settings or name in self.supplied
            if not given_or_supplied and self.parameters[name].default is inspect.Parameter.empty:
                raise InputError(
                    f'{self.model} needs the setting "{name}". Give it in the suite, or a default in the class. '
                    f"nodebench itself supplies {', '.join(SYNONYMS)}, and a matrix to forward through inputs."
                )
        if check_together := getattr(self._factory, "check_settings", None):
            try:
                check_together(settings)
            except ValueError as error:
                raise InputError(f"{self.model}: {error}.") from error
        return settings

    def by_keyword(self, settings: Settings) -> Settings:
        """The settings that it gets as arguments of their own, and not only through `args`."""
        return {name: settings[name] for name in settings if name in self.names or not self.takes_namespace}

    def unused(self, settings: Settings) -> dict[str, str]:
        """The settings that are sure to have no effect, each with a clause that says why."""
        unused = {}
        for name in () if self.takes_namespace else settings:
            if (name if name in self.parameters else self._rest) in self._ignored:
                unused[name] = "since its constructor never reads it"
        declared = getattr(self._factory, "unused_settings", None)
        return unused | (declared(settings) if declared else {})


class MissingSetting(AttributeError, KeyError):
    def __str__(self) -> str:
        name, settings = self.args
        hint = f". {suggest(name, settings)}" if settings else ""
        return f'it reads args.{name}, but the suite sets no "{name}" for it{hint}'


class Args(argparse.Namespace):
    """A namespace of settings that also works as a dictionary, and notes which of them are read."""

    __slots__ = ("_fallbacks", "_read")

    def __init__(self, settings: Settings, fallbacks: Settings) -> None:
        """`fallbacks`, such as the graph's sizes, answer for names that no setting has."""
        self._read: set[str] = set()
        self._fallbacks = fallbacks
        for name, value in settings.items():
            setattr(self, name, value)

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") or name in ("__dict__", "__reduce_ex__"):
            object.__getattribute__(self, "_read").add(name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fallbacks:
            raise MissingSetting(name, list(object.__getattribute__(self, "__dict__")))
        return self._fallbacks[name]

    def __repr__(self) -> str:
        return f"Args({object.__getattribute__(self, '__dict__')})"  # printing them is no use of them

    def __reduce__(self) -> tuple[Any, ...]:
        return Args, (vars(self), self._fallbacks)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def keys(self) -> list[str]:
        return list(vars(self))


def _ignored_arguments(function: Any) -> set[str]:
    """The arguments that no line of the function mentions. None, if it could reach them in another way."""
    code = getattr(function, "__code__", None)
    indirect = {"locals", "vars", "currentframe", "_getframe", "save_hyperparameters"}
    if code is None or hasattr(function, "__wrapped__") or indirect & set(code.co_names):
        return set()
    steps = [step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname]
    mentioned = {name for names in steps for name in ([names] if isinstance(names, str) else names)}
    return set(code.co_varnames) - mentioned - set(code.co_cellvars)


def is_plain(value: Any) -> bool:
    """Whether it is a single value that JSON can hold."""
    return value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))
