"""Scores of predictions. A file here adds its metrics to `METRICS`; `own.py` adds a user's."""

from nodebench.registry import import_modules

from .metric import METRICS, Metric, MetricStyle, Undefined

import_modules(__name__)
