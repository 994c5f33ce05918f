"""The registry and the built-in models. `GraphModel`, `PreparedGraph` and `ops` are provisional."""

from . import ops, zoo  # importing the zoo registers its models
from .base import GraphModel
from .build import create
from .ops import PreparedGraph
from .registry import register, register_method

__all__ = ["GraphModel", "PreparedGraph", "create", "ops", "register", "register_method"]
