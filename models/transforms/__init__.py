"""Transforms: what `transform:` does to a graph before a model sees it. docs/suites.md describes them."""
