"""The store, and the tables, figures and report made from it. Imports neither torch nor Ray."""

from .loading import Results, load
from .reporting import Report, report
from .store import StoreError

__all__ = ["Report", "Results", "StoreError", "load", "report"]
