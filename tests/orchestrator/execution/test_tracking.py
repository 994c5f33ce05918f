import shutil
import struct
from pathlib import Path

import pytest
from helpers import records, run_here
from searches import GRID
from tensorboardX.proto.event_pb2 import Event

from nodebench.errors import InputWarning
from nodebench.results import load


def events(path):
    content = path.read_bytes()
    while content:
        (size,) = struct.unpack("<Q", content[:8])
        yield Event.FromString(content[12 : 12 + size])
        content = content[16 + size :]


def test_tensorboard_gets_each_runs_curves_and_settings_also_from_the_store():
    key = run_here(track="tensorboard", models=[{"name": "gcn", "label": "../up", "hidden": 7}]).runs["key"][
        0
    ]
    (file,) = Path("out/tensorboard").glob(f"csbm/dense/*up/seed-0-{key[:8]}/*")
    losses = [
        value.simple_value
        for event in events(file)
        for value in event.summary.value
        if value.tag == "val_loss"
    ]
    assert losses == load("out").saved(key, "curves")["val_loss"].tolist() and b"hidden" in file.read_bytes()
    shutil.rmtree("out/tensorboard")
    run_here(track="tensorboard", models=[{"name": "gcn", "label": "../up", "hidden": 7}])
    assert file.exists() and len(records("out")) == 2


def test_no_runs_file_decides_tensorboards_columns_for_the_others():
    run_here(track="tensorboard", models=["gcn", "appnp"], seeds=1, figures=[])
    files = sorted(Path("out/tensorboard").rglob("*tfevents*"))
    assert len(files) == 2
    for file in files:
        tags = {value.tag for event in events(file) for value in event.summary.value}
        assert "_hparams_/session_start_info" in tags and "_hparams_/experiment" not in tags


def test_on_run_gets_each_row_and_its_errors_lose_nothing():
    rows = []

    def track(row):
        rows.append(dict(row))
        row["settings"].clear()
        raise ConnectionError("tracker is down")

    with pytest.warns(InputWarning, match="tracker is down") as caught:
        report = run_here(search=GRID, seeds=3, flags={"on_run": track})
    shared = [name for name in rows[0] if name in report.runs and name != "reason"]
    assert [{name: row[name] for name in shared} for row in rows] == report.runs[shared].to_dict("records")
    assert len(caught) == 1 and len(shared) > 12 and load("out").cells[0].settings
