"""What to do about a run that does not fit in memory, said before training and after a failure."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nodebench.errors import some, warn

if TYPE_CHECKING:
    from .runs import Recipe  # which imports torch, and `report` does without

ADVICE = "To train on batches, add this line to the suite: sampling: {kind: neighbor, batch: 1024, fanout: [15, 10, 5]}"
SAMPLED_ADVICE = "Under sampling, lower the batch, the fanout or the model's width, or raise the parts"
# As Python, NumPy, C++, torch and Ray word it.
OUT_OF_MEMORY = re.compile(r"MemoryError|out of memory|can('t|not) allocate|bad_alloc", re.IGNORECASE)
MAYBE_KILLED = "out-of-memory killer"  # one of the causes of a crash that left no word


def warn_of_memory(recipes: Iterable["Recipe"], memory: float) -> None:
    """Warn of the runs that are not expected to fit in this machine's `memory`, in GB."""
    large = [each for each in recipes if each.needs.peak > memory and not each.skip and not each.sampling]
    by_size = sorted(large, key=lambda recipe: recipe.needs.peak)
    for dataset in dict.fromkeys(recipe.dataset for recipe in large):
        peaks = {recipe.model: recipe.needs.peak for recipe in by_size if recipe.dataset == dataset}
        listed = some(f"{model} (up to about {peak:,.0f} GB)" for model, peak in peaks.items())
        warn(
            f"{dataset}: a full-batch run of {listed} will probably not fit in this machine's "
            f"{memory:,.1f} GB of memory. {ADVICE}"
        )


def with_advice(reason: str, recipe: "Recipe") -> str:
    """A failure's reason, with the way out if memory was to blame."""
    is_large = recipe.needs.memory > 0
    if OUT_OF_MEMORY.search(reason) or (is_large and MAYBE_KILLED in reason):
        return f"{reason.rstrip('.')}. {SAMPLED_ADVICE if recipe.sampling else ADVICE}"
    return reason
