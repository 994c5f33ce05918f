import os

import pytest

from nodebench.errors import InputError
from nodebench.orchestrator.cluster import transfer


def test_a_damaged_part_is_refused_and_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "PART_BYTES", 4)
    pieces, cache = transfer.split(b"abcdabcdef"), transfer.PartCache(tmp_path / "cache")
    names = [name for name, _ in pieces]
    for name, piece in pieces:
        (tmp_path / name).write_bytes(piece)
    cache.receive(tmp_path)
    assert cache.lacking(names) == [] and cache.join(names) == b"abcdabcdef"
    (cache.folder / names[2]).write_bytes(b"eF")
    with pytest.raises(InputError, match="damaged"):
        cache.join(names)
    assert cache.lacking(names) == names[2:]
    os.utime(cache.folder / names[0], (0, 0))
    assert cache.lacking([]) == [] and cache.lacking(names[:1]) == names[:1]
