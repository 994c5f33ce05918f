import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import torch
from helpers import SUPPORT, Cluster, clean_environment

from nodebench.datasets.builtin.catalogue import catalogue
from nodebench.models.code.discovery import load_plugins
from nodebench.models.registry import preserved_registry
from nodebench.orchestrator.cli.commands import main


def pytest_addoption(parser):
    parser.addoption(
        "--require-data", action="store_true", help="fail, not skip, a test that lacks its real graph"
    )
    parser.addoption("--require-tex", action="store_true", help="fail, not skip, a test that lacks pdflatex")
    parser.addoption(
        "--require-browser", action="store_true", help="fail, not skip, a test that lacks Chromium"
    )


@pytest.fixture
def pdflatex(request):
    if not (program := shutil.which("pdflatex")):
        (pytest.fail if request.config.getoption("--require-tex") else pytest.skip)(
            "needs pdflatex: make tex"
        )
    return program


@pytest.fixture(scope="session")
def chromium(request):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if request.config.getoption("--require-browser") else pytest.skip)(
            "needs Chromium: make browser"
        )
    return program


@pytest.fixture
def real_data(request):
    """Call it with the graphs that a test needs. It never downloads."""

    def need(*names):
        folder = os.environ.get("NODEBENCH_DATA")
        if not folder or not all(
            (Path(folder) / (catalogue()[name].folder or name)).is_dir() for name in names
        ):
            advice = f"needs real graphs: export NODEBENCH_DATA=DIR; nodebench data fetch {' '.join(names)}"
            (pytest.fail if request.config.getoption("--require-data") else pytest.skip)(advice)
        return Path(folder)

    return need


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a working folder, a cache and a registry of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    with preserved_registry():
        yield
        load_plugins([])


@pytest.fixture(scope="module")
def ray_environment():
    """Every Ray that the product does not start is started with these variables, and on loopback.

    A stock head asks the cloud metadata addresses where it runs, unless its home holds a bootstrap file, and
    posts one usage report unless the address for that is no URL. Both are settled before Ray is imported.
    """
    home = Path(tempfile.mkdtemp(prefix="nbt-", dir="/tmp"))
    (home / "ray_bootstrap_config.yaml").write_text("cluster_name: test\n")
    yield clean_environment(
        HOME=home,
        CUDA_VISIBLE_DEVICES=99,  # a GPU for Ray to place runs on, which torch cannot find
        RAY_TMPDIR=home,
        RAY_USAGE_STATS_ENABLED=0,
        RAY_USAGE_STATS_REPORT_URL="off",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=os.urandom(32).hex(),
        RAY_health_check_initial_delay_ms=0,
        RAY_health_check_period_ms=1000,
        RAY_health_check_failure_threshold=5,
    )
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="module")
def cluster(ray_environment):
    """A head with the Jobs API and no CPU."""
    env, home = ray_environment, Path(ray_environment["HOME"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, SUPPORT / "cluster_process.py", str(port)], env=env, cwd=home, **pipes
    ) as process:
        try:
            yield Cluster(process, env, home, f"http://127.0.0.1:{port}")
        finally:
            process.stdin.close()
            process.wait(60)


@pytest.fixture
def command(monkeypatch, capsys):
    """The command line, in this process."""
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("warnings.showwarning", lambda *arguments: None)

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["nodebench", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        captured = capsys.readouterr()
        assert stop.value.code == status, captured
        return captured.err if status == 2 else captured.out

    return call


@pytest.fixture
def one_thread():
    """As a run has by default."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
