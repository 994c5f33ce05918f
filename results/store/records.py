"""A run's record: one line of the store. docs/store.md describes the format."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter

Settings = dict[str, Any]  # values by name, as a suite gives them: settings, training keys or axes
Scores = dict[str, float]  # by metric
Arrays = dict[str, dict[str, np.ndarray]]  # by kind of saved output, then by name


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    DIVERGED = "diverged"
    SKIPPED = "skipped"
    MISSING = "missing"  # never stored: it is the status of a run without a record

    @property
    def final(self) -> bool:
        """Whether running the suite again leaves the run alone."""
        return self not in (Status.FAILED, Status.MISSING)


@dataclass
class RunRecord:
    """What a run was asked to do and what came of it. It can be read without a manifest."""

    key: Annotated[str, Field(pattern=r"^[0-9a-f]{20}$")]
    time: float
    dataset: str
    data_hash: str
    split: str
    perturbation: str | None
    model: str
    revision: str
    settings: Settings
    train: Settings
    seed: int
    repeat: int
    status: Status

    reason: str | None = None
    traceback: str | None = None
    warnings: list[str] | None = None
    split_index: int | None = None
    sizes: list[int] | None = None
    epochs: int | None = None
    evaluations: int | None = None
    best_epoch: int | None = None
    val_loss: float | None = None
    parameters: int | None = None
    val: Scores | None = None
    test: Scores | None = None
    majority: Scores | None = None
    logged: dict[str, float] | None = None
    standardized: bool | None = None
    files: dict[str, str] | None = None
    checksum: str | None = None
    collapse: str | None = None
    metric_revisions: dict[str, str] | None = None
    perturbed: dict[str, Scores] | None = None
    accelerated: bool | None = None
    replayed: bool | None = None
    not_replayed: str | None = None
    sampling: Settings | None = None
    sampled_evaluation: bool | None = None
    ignores: list[str] | None = None
    diagnostics: dict[str, Any] | None = None
    attributes: dict[str, bool | int | float | str] | None = None
    slices: dict[str, dict[str, list[int]]] | None = None
    output: str | None = None
    timing: dict[str, float] | None = None
    prepare_seconds: float | None = None
    train_seconds: float | None = None
    seconds: float | None = None
    warm_up: bool | None = None
    peak_memory_mb: float | None = None

    device: str | None = None
    hardware: str | None = None
    host: str | None = None
    node: str | None = None
    gpu_share: float | None = None
    versions: dict[str, str] | None = None

    def warn(self, *texts: str) -> None:
        self.warnings = [*(self.warnings or ()), *texts] or None

    def without_stale_scores(self, revisions: Mapping[str, str]) -> "RunRecord":
        """The record without the scores by users' metrics that are not at these revisions."""
        stale = {name for name, then in (self.metric_revisions or {}).items() if revisions.get(name) != then}
        if not stale:
            return self

        def kept(scores: Scores | None) -> Any:
            return scores and {name: score for name, score in scores.items() if name not in stale}

        perturbed = self.perturbed and {change: kept(scores) for change, scores in self.perturbed.items()}
        val, test, majority = map(kept, (self.val, self.test, self.majority))
        return replace(self, val=val, test=test, majority=majority, perturbed=perturbed)

    def checksum_of_scores(self) -> str:
        """The shorter checksum of a record that version 0.3.0 stored."""
        parts = (self.val or {}, self.test or {})
        scores = [{name: float(score) for name, score in part.items()} for part in parts]
        return hashlib.sha256(json.dumps([self.key, scores], sort_keys=True).encode()).hexdigest()[:8]

    def whole_checksum(self) -> str:
        """A hash of all its other fields, by which `verify` notices an edit without training."""
        content = json.loads(replace(self, checksum=None).to_line(), parse_int=float)  # 1 is read back as 1.0
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    def read_other_files(self, digests: Mapping[str, str]) -> bool:
        """Whether a file that the run read had other content than these digests say."""
        return any(digests.get(name, digest) != digest for name, digest in (self.files or {}).items())

    def to_line(self) -> bytes:
        kept = {key: value for key, value in vars(self).items() if value is not None or key == "perturbation"}
        return json.dumps(kept, separators=(",", ":")).encode() + b"\n"

    @staticmethod
    def from_line(line: bytes) -> "RunRecord":
        """Parse a line of the store. Raises ValueError if it is not a whole record."""
        record = _RECORD.validate_json(line)
        tuning = record.seed < 0 or record.repeat < 0
        if record.status is Status.OK and not (record.val and record.sizes and (tuning or record.test)):
            raise ValueError("a finished run has no scores")
        return record


_RECORD = TypeAdapter(RunRecord)


class Outcome(NamedTuple):
    """What a run sends back to the driver."""

    record: RunRecord
    arrays: Arrays

    @property
    def key(self) -> str:
        return self.record.key
