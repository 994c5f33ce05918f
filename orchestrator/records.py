"""What the store keeps of a job."""

import time
from typing import Any

from .jobs import ENGINE_REVISION, Job, Outcome


def record_of(job: Job, **fields: Any) -> dict[str, Any]:
    """A record explains itself, even with no manifest that names it."""
    recipe = job.recipe
    return {
        "key": job.key,
        "time": round(time.time(), 3),
        "dataset": recipe.dataset,
        "data_hash": recipe.graph,
        "split": str(recipe.split),
        "perturbation": recipe.perturbation and str(recipe.perturbation),
        "model": recipe.model,
        "revision": f"{ENGINE_REVISION}/{recipe.revision}",
        "settings": recipe.settings,
        "train": recipe.train,
        "seed": job.seed,
        "repeat": job.repeat,
        **fields,
    }


def without_result(job: Job, status: str, reason: str) -> Outcome:
    return Outcome(record_of(job, status=status, reason=reason), {})
