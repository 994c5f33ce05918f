"""Tuning. A search method is one file here that adds a `SearchMethod` to `SEARCH_METHODS`."""

from nodebench.registry import import_modules

import_modules(__name__)
