"""The registry and the built-in models. `GraphModel`, `PreparedGraph` and `ops` are provisional."""

from . import (  # noqa: F401 (importing a model's file registers it)
    adalanczosnet,
    appnp,
    bernnet,
    chebnet,
    deepwalk,
    dgi,
    gat,
    gat_res,
    gcn,
    gcn_res,
    geom_gcn,
    gprgnn,
    graph_mlp,
    jknet,
    lanczosnet,
    mlp,
    ops,
    resnet,
    sage,
    sage_res,
    sgc,
)
from .base import GraphModel
from .ops import PreparedGraph
from .registry import create, register

__all__ = ["GraphModel", "PreparedGraph", "create", "ops", "register"]
