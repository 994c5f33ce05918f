"""A user's module or method: what its arguments get, and what its outputs mean."""
