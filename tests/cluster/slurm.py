"""examples/study.sbatch under a real Slurm, whose one node is this machine."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, clean_environment, faulty_suite, records, scores, undisturbed, until, waiting

# No plugin enforces the allotment, which is the harder case: the job sees every core.
CONFIG = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=8000
PartitionName=all Nodes=localhost Default=YES
"""


@pytest.fixture
def slurm(tmp_path):
    """Runs one of Slurm's commands. Its daemons end with the namespace."""
    assert shutil.which("slurmctld"), "install slurmctld, slurmd, slurm-client and munge"
    assert os.cpu_count() > 1
    (folder := tmp_path / "slurm").mkdir()
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, cpus=os.cpu_count()))
    (folder / "munge.key").write_bytes(os.urandom(64))
    env = clean_environment(SLURM_CONF=folder / "slurm.conf", NODEBENCH=shutil.which("nodebench"))

    def command(*words):
        return subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    # Slurm looks addresses up only if there is one besides 127.0.0.1.
    command("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "log-file": "log", "seed-file": "seed"}
    command("munged", "--force", *(f"--{option}={folder}/munge.{name}" for option, name in files.items()))
    for daemon in ("slurmctld", "slurmd"):
        subprocess.Popen([daemon, "-D"], env=env, stderr=subprocess.DEVNULL)
    until(lambda: command("sinfo", "--noheader", "--format=%T") == "idle")
    return command


def test_a_job_keeps_to_its_core_and_goes_on_after_being_cancelled_or_requeued(slurm):
    path = faulty_suite({"3": "wait"}, seeds=8)
    sbatch = ("sbatch", "--parsable", "--cpus-per-task=1", "--mem=4G", ROOT / "examples/study.sbatch", path)

    def queue_is_empty():
        return not slurm("squeue", "--noheader")

    def ray_processes():
        return [
            process
            for process in psutil.process_iter(["name"])
            if process.info["name"].startswith(("ray", "gcs"))
        ]

    def stored_seeds():
        return {record["seed"] for record in records("runs/s")}

    job = slurm(*sbatch)
    until(waiting, 300)
    (raylet,) = (process for process in ray_processes() if process.name() == "raylet")
    assert "CPU,1," in next(word for word in raylet.cmdline() if "static_resource_list" in word) + ","
    slurm("scancel", job)
    until(queue_is_empty)
    until(lambda: not ray_processes())
    assert "To resume: nodebench run" in Path(f"slurm-{job}.out").read_text()
    assert stored_seeds() >= {0, 1, 2}  # which the one worker had ended before the notice

    Path("orders.json").write_text('{"6": "wait"}')
    job = slurm(*sbatch)
    until(lambda: len(waiting()) == 2, 300)
    slurm("scontrol", "requeue", job)
    until(lambda: slurm("squeue", "--noheader", "--format=%T") == "PENDING")
    assert stored_seeds() >= set(range(6)) and 6 not in stored_seeds()
    Path("go").touch()
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
    until(queue_is_empty, 300)
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job)
    assert len(records("runs/s")) == 8 and scores("runs/s") == undisturbed()
