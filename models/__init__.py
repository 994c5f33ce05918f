"""The registry and the built-in models. `GraphModel`, `PreparedGraph` and `ops` are provisional."""

from . import appnp, chebnet, gat, gcn, gprgnn, graph_mlp, jknet, mlp, ops, sage, sgc  # noqa: F401
from .base import GraphModel
from .ops import PreparedGraph
from .registry import create, register

__all__ = ["GraphModel", "PreparedGraph", "create", "ops", "register"]
