import hashlib
import shutil
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context

import pytest

from nodebench.datasets import load
from nodebench.datasets.builtin.catalogue import CatalogueEntry, Download, catalogue
from nodebench.datasets.builtin.fetch import fetch
from nodebench.errors import InputError

CONTENT = bytes(range(256)) * 2000


@pytest.fixture
def server(monkeypatch):
    """Answers each request with the next of `replies`, and then with the whole file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = http.replies.pop(0) if http.replies else "whole"
            self.send_response(500 if reply == "error" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"cut": CONTENT[:999], "wrong": CONTENT[::-1]}.get(reply, CONTENT))

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    file = Download(f"http://127.0.0.1:{http.server_port}/g.bin", hashlib.sha256(CONTENT).hexdigest())
    http.replies, http.source = [], CatalogueEntry("g", (file,), [], "")
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
    yield http
    http.shutdown()


def test_a_damaged_file_is_named_and_never_unpickled(real_data, tmp_path):
    shutil.copytree(real_data("cora") / "cora", tmp_path / "cora", copy_function=shutil.copyfile)
    (tmp_path / "cora/ind.cora.graph").write_bytes(b"cos\nmkdir\n(S'unpickled'\ntR.")
    with pytest.raises(InputError, match=r"ind.cora.graph: the file is damaged.*data fetch cora"):
        load("cora", data_dir=tmp_path)
    assert not (tmp_path / "unpickled").exists()


def test_every_file_but_an_archive_has_a_checksum_and_what_is_freely_unpickled_has_a_sha256():
    for entry in catalogue().values():
        allowed = {"npz": {40, 64}, "wikics": {40}, "linkx": {40}, "ogb": {0}, "graphland": {0}}.get(
            entry.format, {64}
        )
        assert {len(file.checksum) for file in entry.files} <= allowed


def test_a_download_is_retried_and_then_kept(server, tmp_path):
    server.replies = ["error", "cut"]
    assert fetch(server.source, tmp_path)["g.bin"].read_bytes() == CONTENT
    server.replies = ["error"]
    fetch(server.source, tmp_path)
    assert server.replies == ["error"]


def test_a_wrong_download_leaves_no_file(server, tmp_path):
    server.replies = ["wrong"] * 3
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch(server.source, tmp_path)
    assert not list((tmp_path / "g").iterdir())


def test_a_read_only_folder_is_left_alone(server, tmp_path):
    (tmp_path / "data").mkdir(mode=0o555)
    assert fetch(server.source, tmp_path / "data")["g.bin"].is_relative_to(tmp_path / "cache")
    assert not list((tmp_path / "data").iterdir())


def test_processes_can_fetch_together(server, tmp_path):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        found = list(pool.map(fetch, [server.source] * 3, [tmp_path] * 3))
    assert all(files["g.bin"].read_bytes() == CONTENT for files in found)
    assert [path.name for path in (tmp_path / "g").iterdir()] == ["g.bin"]


def test_a_git_blob_id_serves_as_a_checksum(server, tmp_path):
    blob_id = subprocess.check_output(["git", "hash-object", "--stdin"], input=CONTENT).decode().strip()
    source = replace(server.source, files=(replace(server.source.files[0], checksum=blob_id),))
    server.replies = ["wrong"] * 3
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch(source, tmp_path)
    assert not list((tmp_path / "g").iterdir())
    fetch(source, tmp_path)["g.bin"].write_bytes(CONTENT[1:])
    with pytest.raises(InputError, match="damaged"):
        fetch(source, tmp_path)
