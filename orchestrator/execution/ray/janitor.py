"""A small process that outlives the driver, even one that gets SIGKILL, to end its Ray and remove its folders."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


class Janitor:
    """Looks after `folder`, and `ray_folder` for Ray's sockets and logs, which may be the same one."""

    def __init__(self, folder: Path, ray_folder: Path) -> None:
        self.folder = folder
        self.ray_folder = ray_folder
        command = [sys.executable, "-P", __file__, str(folder), str(ray_folder)]
        quiet = subprocess.DEVNULL
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, text=True, start_new_session=True
        )

    def adopt_ray(self) -> None:
        """Hand over this process's children that name Ray's folder, with their descendants."""
        for child in psutil.Process().children():
            with suppress(psutil.Error, OSError):
                if child.pid != self._process.pid and str(self.ray_folder) in " ".join(child.cmdline()):
                    family = [child, *child.children(recursive=True)]
                    print(*(member.pid for member in family), file=self._process.stdin, flush=True)

    def finish(self) -> None:
        self._process.communicate("done\n")


def _main(folders: list[str]) -> None:
    adopted = set()
    for line in sys.stdin:  # it ends when the driver says so, or dies
        if line == "done\n":
            break
        for pid in line.split():
            with suppress(psutil.Error):
                adopted.add(psutil.Process(int(pid)))
    for process in list(adopted):
        with suppress(psutil.Error):
            adopted.update(process.children(recursive=True))
    for process in adopted:
        with suppress(psutil.Error):
            process.kill()  # psutil checks first that the number has not passed to another process
    deadline = time.monotonic() + 5
    while any(map(_is_alive, adopted)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    _main(sys.argv[1:])
