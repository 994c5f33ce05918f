"""The one cache on disk, for graphs and for what transforms make of them."""
