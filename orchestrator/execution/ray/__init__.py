"""All that touches Ray: getting one to run on, Tune, and the workers."""
