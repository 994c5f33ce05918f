"""Where an epoch's time goes, by kind of work."""

import cProfile
import pstats
import re

from timing import Side

SECONDS = 0.7
# A function's own time goes to the first kind that matches its "file:name". Torch's operators have "~" for a file.
KINDS = {
    "sparse products": r"embedding_bag|kernels.py:sparse_product|sampled_addmm|attention.py:_run|loops.py:pair",
    "dense products": r"^~.*(linear|matmul|addmm|'mm')|kernels.py:dense_product",
    "gathers and copies": r"^~.*'(index_select|take|clone|contiguous|copy)'|csr_tocsc|content_cache.py:_find",
    "random bits": r"^~.*(random_|rand>)|ops/dropout.py",
    "other operators": r"^~.*(torch|numpy)|ops/edge_values.py",
    "rules": r"models/(acceleration|user)/|torch_internals",
    "other Python": r"",
}


def shares_of(side: Side) -> dict[str, float]:
    """Each kind's share. The profiler slows Python down, so the last two are too large."""
    side(1)
    epochs = max(2, int(SECONDS / side(1)))
    with cProfile.Profile() as profiler:
        side(epochs)
    seconds = dict.fromkeys(KINDS, 0.0)
    for (file, _, name), (_, _, own, *_) in pstats.Stats(profiler).stats.items():
        seconds[next(kind for kind in KINDS if re.search(KINDS[kind], f"{file}:{name}"))] += own
    return {kind: round(part / sum(seconds.values()), 3) for kind, part in seconds.items()}
