"""Tuning. A search method is one file here that adds a `SearchMethod` to `SEARCH_METHODS`."""

from nodebench.registry import import_modules

from .method import SearchMethod, combine, method_of

import_modules(__name__)
