"""Every check of a model, with the kinds of model that it is for. The grave ones come first.

A check returns a warning or None. It raises InputError to refuse a model, and Unsuited to skip its runs.
"""

from collections.abc import Callable
from typing import Any

from . import behaviour, findings
from .findings import Trained
from .probe import Probe

MODULE, METHOD, BUILT_IN = {"module"}, {"method"}, {"built-in"}
Checks = dict[Callable[[Any], str | None], set[str]]

BEFORE_TRAINING: Checks = {  # at planning, and again in each worker
    behaviour.undeclared_outputs: MODULE,
    behaviour.missing_arguments: METHOD,
    behaviour.array_predictions: METHOD,
    behaviour.second_edge_list: MODULE | METHOD,
    behaviour.values_for_each_node: MODULE | BUILT_IN,
    behaviour.cached_graph: MODULE,
    behaviour.beyond_batches: MODULE | METHOD,
}
AFTER_TRAINING: Checks = {
    findings.reseeded: METHOD,
    findings.last_activation: MODULE,
    findings.changed_graph: MODULE,
    findings.unregistered_layers: MODULE,
    findings.ignored_offers: MODULE,
    findings.unread_settings: MODULE | METHOD,
    findings.unsteady_evaluation: MODULE,
    findings.untrained_parameters: MODULE,
}


def run_checks(subject: Probe | Trained) -> list[str]:
    """The warnings about a `Probe` before training, or about what was `Trained`."""
    model = subject.code if isinstance(subject, Probe) else subject.spec
    kind = "built-in" if model.built_in else "method" if model.method else "module"
    checks = BEFORE_TRAINING if isinstance(subject, Probe) else AFTER_TRAINING
    return list(filter(None, (check(subject) for check, kinds in checks.items() if kind in kinds)))
