"""A user's code: finding it, hashing it, and shipping it to the workers."""
