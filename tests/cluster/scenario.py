"""The lab example from `ray up` to `ray down`, renaming a file and losing a host. lab.sh runs it inside its namespaces."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import yaml

from nodebench.results import load

LAB, CHECKOUT = Path(os.environ["LAB"]), Path(os.environ["CHECKOUT"])
HEAD, ADDRESS = "192.0.2.10", "http://127.0.0.1:8265"
SSH = ["ssh", "-i", LAB / "key", "-o", "StrictHostKeyChecking=no", "-o", "LogLevel=ERROR", f"root@{HEAD}"]


def shell(*command, cwd=CHECKOUT):
    result = subprocess.run(command, cwd=cwd, text=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def until(what, condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(1)
    print(f"ok: {what}", flush=True)


def listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def live_nodes():
    """The autoscaler's messages reach the same output, so the count carries a mark."""
    count = "import ray; ray.init('auto'); print('alive', sum(node['Alive'] for node in ray.nodes()))"
    output = shell(*SSH, f'RAY_AUTH_MODE=token ~/.nodebench-venv/bin/python -c "{count}"')
    return int(re.search(r"alive (\d+)", output)[1])


def stored_on_head():
    return "".join(path.read_text() for path in LAB.glob("host-10/home/nodebench-runs/*/store/records/*"))


def scores(folder):
    runs = load(folder).runs
    assert runs["key"].is_unique and set(runs["status"]) == {"ok"}
    return dict(zip(runs["key"], runs["test_score"], strict=True))


config = yaml.safe_load((CHECKOUT / "examples/lab-cluster.yaml").read_text())
config["auth"] = {"ssh_user": "root", "ssh_private_key": str(LAB / "key")}
(cluster := LAB / "cluster.yaml").write_text(yaml.safe_dump(config))

until("the hosts answer", lambda: all(listening(f"192.0.2.{number}", 22) for number in (10, 11, 12)))
shutil.copytree(
    CHECKOUT, checkout := Path.home() / "checkout", ignore=shutil.ignore_patterns(*config["rsync_exclude"])
)
(checkout / "models/zoo/gcn.py").rename(old_name := checkout / "models/zoo/old_name.py")
shell("ray", "up", "--yes", "--disable-usage-stats", cluster, cwd=checkout)
until("every worker has joined", lambda: live_nodes() == 3)
old_name.rename(checkout / "models/zoo/gcn.py")
shell("ray", "up", "--yes", "--disable-usage-stats", cluster, cwd=checkout)
until(
    "a renamed file has left every host",
    lambda: not list(LAB.glob("host-*/home/.nodebench-source/models/zoo/old_name.py")),
)
until("every worker has joined again", lambda: live_nodes() == 3)
assert not listening(HEAD, 8265), "the Jobs API must be reachable through the tunnel alone"
tunnel = subprocess.Popen(
    ["ray", "dashboard", cluster], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
)
until("the tunnel is open", lambda: listening("127.0.0.1", 8265))

shell("pip", "install", ".", cwd=checkout)  # the laptop has a wheel, and the hosts have the source
assert "site-packages" in shell(
    "python", "-P", "-c", "import nodebench.errors as module; print(module.__file__)"
)
study = Path.home() / "study"  # a plugin and a graph that only the laptop has
shell("nodebench", "init", study)
submit = ["nodebench", "submit", "study.yaml", "--seeds", "40", "--address", ADDRESS]
shell(*submit, "--detach", cwd=study)
until(
    "runs have landed on all three hosts",
    lambda: all(f'"host-{n}"' in stored_on_head() for n in (10, 11, 12)),
)
os.kill(int((LAB / "host-12.pid").read_text()), signal.SIGKILL)
done_before = stored_on_head().count("\n")
assert done_before < 200, "the study ended before the host was lost"
print(f"ok: killed host-12 after {done_before} of 200 runs", flush=True)

print(shell(*submit, cwd=study))
assert stored_on_head().count("\n") == 200 and (study / "runs/my-study/report.html").exists()
shell("ray", "down", "--yes", cluster)
tunnel.kill()
until("the head has stopped", lambda: not listening(HEAD, 6379))

shell("nodebench", "run", "study.yaml", "--seeds", "40", "--debug", "--out", "undisturbed", cwd=study)
assert scores(study / "runs/my-study") == scores(study / "undisturbed")
print("ok: all 200 scores equal those of an undisturbed run")
