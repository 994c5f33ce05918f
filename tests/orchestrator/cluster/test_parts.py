import hashlib
import json
import os
from pathlib import Path

import pytest

from nodebench.orchestrator.cluster import remote
from nodebench.orchestrator.execution.version import fingerprint


def test_a_damaged_upload_is_refused_and_an_abandoned_one_is_deleted(monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    request = {
        "folder": "head/s",
        "fingerprint": fingerprint(),
        "sha256": hashlib.sha256(b"abcd").hexdigest(),
    }

    def job(action, upload, part):
        Path(remote.REQUEST).write_text(json.dumps(request | {"action": action, "upload": upload}))
        Path(remote.PART).write_bytes(part)
        remote.main()

    job("send", "abandoned", b"ab")
    os.utime("head/.uploads/abandoned", (0, 0))
    job("send", "new", b"ab")
    with pytest.raises(SystemExit):
        job("run", "new", b"cD")
    assert "damaged" in capsys.readouterr().out and not list(Path("head/.uploads").iterdir())
