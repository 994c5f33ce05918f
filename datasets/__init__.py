"""Graphs: the built-in catalogue, cSBM, and users' own."""

from nodebench.errors import InputError

from .graph import Graph
from .loading import load
from .metrics.own import register_metric
from .perturb import register_perturbation
from .splits import register_split

__all__ = ["Graph", "InputError", "load", "register_metric", "register_perturbation", "register_split"]
