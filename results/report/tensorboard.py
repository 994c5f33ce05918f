"""`track: tensorboard`: each run's curves and settings, as event files in the output folder."""

import re
from pathlib import Path

from nodebench.results.store.files import Store
from nodebench.results.store.records import RunRecord, Status
from nodebench.results.store.stored_cells import LOGGED, show

FILE = "events.out.tfevents.1.nodebench"


def write_events(folder: Path, store: Store, record: RunRecord, graph: str, row: str) -> None:
    parts = [graph, record.split, record.perturbation, row, f"seed-{record.seed}-{record.key[:8]}"]
    safe_parts = [re.sub(r"[^\w=.-]+|^\.+", "_", part)[:60] for part in parts if part]
    path = folder.joinpath("tensorboard", *safe_parts, FILE)
    if record.status is not Status.OK or path.exists() or not (curves := store.arrays(record.key, "curves")):
        return
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter
    from tensorboardX.summary import hparams, scalar

    settings = {"dataset": graph, "split": record.split, "model": row, "seed": record.seed}
    settings = record.train | record.settings | settings
    plain = {key: value if isinstance(value, int | float) else show(value) for key, value in settings.items()}
    scores = {f"test_{name}": score for name, score in (record.test or {}).items()}
    # TensorBoard takes its columns from the first experiment summary that it finds, and without one from every run.
    _experiment, session_start, session_end = hparams(plain, scores)
    summaries = [(0, session_start), (0, session_end)]
    summaries += [(record.best_epoch or 0, scalar(name, score)) for name, score in scores.items()]
    for name, curve in curves.items():
        if name.startswith(("train_", "val_", LOGGED)):
            summaries += [(epoch, scalar(name, value)) for epoch, value in enumerate(curve.tolist(), start=1)]
    events = [Event(wall_time=record.time, step=step, summary=summary) for step, summary in summaries]
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = RecordWriter(str(unfinished := path.with_name("unfinished")))
    for event in [Event(wall_time=record.time, file_version="brain.Event:2"), *events]:
        writer.write(event.SerializeToString())
    writer.close()
    unfinished.replace(path)
