"""A user's metrics on their way to the workers. Each function travels, and is hashed, as a notebook's model is."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields

from nodebench.datasets.metrics import METRICS, MetricStyle
from nodebench.datasets.metrics.own import own_metric
from nodebench.models.registry import ModelSpec, preserved_registry

from .shipping import Code, code_of, imported
from .sources import PLUGIN_PACKAGE, Sources


@dataclass(frozen=True)
class OwnMetric:
    """A user's metric, in a form that needs no registry."""

    style: MetricStyle
    reads: tuple[str, ...]
    code: Code

    @property
    def revision(self) -> str:
        """A hash of the function and all that it uses, but not of the rest of its plugin."""
        return self.code.revision


def shipped_metric(name: str) -> OwnMetric:
    """A registered metric of the user's."""
    metric = METRICS[name]
    assert metric.own is not None
    style = MetricStyle(**{field.name: getattr(metric, field.name) for field in fields(MetricStyle)})
    with Sources().imported_anew(also=[PLUGIN_PACKAGE]):  # a plugin that cannot be imported is sent by value
        return OwnMetric(style, metric.reads, code_of(ModelSpec(name, metric.own)))


@contextmanager
def imported_metrics(metrics: Mapping[str, OwnMetric]) -> Iterator[None]:
    """Inside, `METRICS` has these, from a new import of their code."""
    with preserved_registry(), ExitStack() as stack:
        loaded = {}
        for name, own in metrics.items():
            spec = stack.enter_context(imported(own.code, shared_as=f"the metric {name}"))
            loaded[name] = own_metric(spec.factory, own.style)
        METRICS.update(loaded)
        yield
