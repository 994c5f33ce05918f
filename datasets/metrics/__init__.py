"""Scores of predictions. A file here adds its metrics to `METRICS`; `own.py` adds a user's."""

from nodebench.registry import import_modules

from .metric import IF_ANY, METRICS, OF_NODES, Metric, MetricStyle, Undefined

import_modules(__name__)
