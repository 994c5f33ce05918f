"""Every check of a model, and the one function that runs them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import behaviour, findings, reach
from .findings import Trained
from .probe import Probe

# "calls" and "before" come before training, at planning and again in each worker. Only `nodebench check` adds
# "thorough". Those are given a `Probe`, and "after" is given what a run has `Trained`.
Stage = Literal["calls", "before", "thorough", "after"]
BEFORE_TRAINING: tuple[Stage, ...] = ("calls", "before")
MODULE, METHOD, BUILT_IN = {"module"}, {"method"}, {"built-in"}


class Check(NamedTuple):
    """`find` returns a warning or None. It raises InputError to refuse a model, and Unsuited to skip its runs."""

    stage: Stage
    models: set[str]
    find: Callable[[Any], str | None]


CHECKS = (  # within a stage, the grave ones come first
    Check("calls", MODULE, behaviour.undeclared_outputs),
    Check("calls", METHOD, behaviour.missing_arguments),
    Check("before", METHOD, behaviour.arrays_on_other_graphs),
    Check("before", MODULE | METHOD, behaviour.second_edge_list),
    Check("before", MODULE | BUILT_IN, behaviour.values_for_each_node),
    Check("before", MODULE, behaviour.cached_graph),
    Check("before", MODULE | METHOD, reach.beyond_batches),
    Check("thorough", MODULE | BUILT_IN, behaviour.zero_gradients),
    Check("thorough", MODULE | METHOD | BUILT_IN, behaviour.unrepeatable),
    Check("thorough", MODULE | BUILT_IN, behaviour.cached_edges),
    Check("thorough", METHOD, behaviour.gives_arrays),
    Check("after", METHOD, findings.reseeded),
    Check("after", MODULE, findings.last_activation),
    Check("after", MODULE, findings.changed_graph),
    Check("after", MODULE, findings.unregistered_layers),
    Check("after", MODULE, findings.ignored_offers),
    Check("after", MODULE | METHOD, findings.unread_settings),
    Check("after", MODULE, findings.unsteady_evaluation),
    Check("after", MODULE, findings.untrained_parameters),
)


def run_checks(subject: Probe | Trained, *stages: Stage) -> list[str]:
    """The warnings of the checks of some stages."""
    model = subject.code if isinstance(subject, Probe) else subject.spec
    kind = "built-in" if model.built_in else "method" if model.method else "module"
    found = (check.find(subject) for check in CHECKS if check.stage in stages and kind in check.models)
    return list(filter(None, found))
