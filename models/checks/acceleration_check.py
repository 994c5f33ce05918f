"""Deciding whether a model may be accelerated on a graph, by comparing it with its eager self."""

import copy
from dataclasses import dataclass, field
from functools import partial

from nodebench.models import torch_internals
from nodebench.models.acceleration.accelerated import AcceleratedModel
from nodebench.models.acceleration.comparison import Incomparable, Mismatch, Results, compare, first_line
from nodebench.models.acceleration.deferred import Session
from nodebench.models.acceleration.graph_part import parts_of
from nodebench.models.build import build
from nodebench.models.code.shipping import imported
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.user.adapter import unwrapped

from .probe import Probe


@dataclass(frozen=True)
class Speedup:
    """Whether a model is accelerated. `problem` says why the model is not accelerated, if a rule went wrong."""

    sped_up: list[str] = field(default_factory=list)
    not_sped_up: list[str] = field(default_factory=list)
    problem: str | None = None

    @property
    def accelerate(self) -> bool:
        return bool(self.sped_up)


def check_acceleration(probe: Probe) -> Speedup:
    """Compare the first training step and evaluation of a model that is built for a small part of the graph.

    It depends on no run's seed or split, so every worker comes to the same answer.
    """
    try:
        torch_internals.require_all()
        whole = PreparedGraph.of(probe.graph)
        session = compare(partial(_first_step, probe, whole, part) for part in parts_of(whole))
    except Incomparable as error:  # if the model is at fault, its runs will say so
        return Speedup(not_sped_up=[f"it cannot be compared: {error}"])
    except Mismatch as error:
        return Speedup(problem=f"with it, {error}")
    except Exception as error:
        return Speedup(problem=f"that raised {first_line(error)}")
    return Speedup(sorted(session.sped_up), sorted(session.not_sped_up))


def _first_step(probe: Probe, whole: PreparedGraph, part: PreparedGraph, session: Session | None) -> Results:
    if session:
        session.scale = whole.num_nodes / part.num_nodes
    with imported(probe.code) as spec:
        task = probe.task(copy.deepcopy(part))
        return AcceleratedModel(unwrapped(build(spec, task)), task).probe(part, session)
