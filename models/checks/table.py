"""Every check of a model, and the one function that runs them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import behaviour, findings
from .findings import Trained
from .probe import Probe

MODULE, METHOD, BUILT_IN = {"module"}, {"method"}, {"built-in"}


class Check(NamedTuple):
    """`find` returns a warning or None. It raises InputError to refuse a model, and Unsuited to skip its runs.

    "before" training, at planning and again in each worker, it is given a `Probe`, and "after" it what was `Trained`.
    """

    stage: Literal["before", "after"]
    models: set[str]
    find: Callable[[Any], str | None]


CHECKS = (  # within a stage, the grave ones come first
    Check("before", MODULE, behaviour.undeclared_outputs),
    Check("before", METHOD, behaviour.missing_arguments),
    Check("before", METHOD, behaviour.array_predictions),
    Check("before", MODULE | METHOD, behaviour.second_edge_list),
    Check("before", MODULE | BUILT_IN, behaviour.values_for_each_node),
    Check("before", MODULE, behaviour.cached_graph),
    Check("before", MODULE | METHOD, behaviour.beyond_batches),
    Check("after", METHOD, findings.reseeded),
    Check("after", MODULE, findings.last_activation),
    Check("after", MODULE, findings.changed_graph),
    Check("after", MODULE, findings.unregistered_layers),
    Check("after", MODULE, findings.ignored_offers),
    Check("after", MODULE | METHOD, findings.unread_settings),
    Check("after", MODULE, findings.unsteady_evaluation),
    Check("after", MODULE, findings.untrained_parameters),
)


def run_checks(subject: Probe | Trained, stage: str) -> list[str]:
    """The warnings of one stage's checks."""
    model = subject.code if isinstance(subject, Probe) else subject.spec
    kind = "built-in" if model.built_in else "method" if model.method else "module"
    found = (check.find(subject) for check in CHECKS if check.stage == stage and kind in check.models)
    return list(filter(None, found))
