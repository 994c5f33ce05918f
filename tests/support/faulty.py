"""A plugin that misbehaves as the file `orders.json` in its `folder` says, and otherwise trains as usual."""

import ctypes
import json
import os
import signal
import time
from pathlib import Path

import torch

from nodebench.datasets.sampling import seed_for
from nodebench.models import register
from nodebench.models.code.file_watch import unwatched


@register("faulty")
class Faulty(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int, folder: str = ""):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)
        seed = next((seed for seed in range(100) if seed_for("init", seed, 0) == torch.initial_seed()), None)
        orders = Path(folder) / "orders.json"
        with unwatched():  # the orders stand for faults of the machine, and are no input of a run
            if folder and orders.exists() and seed is not None:  # else it is only being checked
                with (Path(folder) / "started").open("a") as log:
                    print(seed, os.getpid(), file=log)
                obey(json.loads(orders.read_text()).get(str(seed)), Path(folder))

    def forward(self, x, edge_index):
        return self.linear(torch.nn.functional.dropout(x, 0.2, self.training))


def assert_on_device():
    raise RuntimeError("CUDA error: device-side assert triggered")


def obey(order, folder):
    if order == "raise":
        raise RuntimeError("told to fail")
    if order == "crash":
        ctypes.string_at(0)
    if order == "die once" and not (folder / "died").exists():
        (folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "hang beyond signals":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    if order in ("hang", "hang beyond signals"):
        time.sleep(300)
    if order == "wait":
        (folder / f"waiting-{os.getpid()}").touch()
        for _ in range(3000):
            if (folder / "go").exists():
                break
            time.sleep(0.05)
    if order == "allocate too much":
        torch.empty(1 << 50)
    if order == "fill memory":
        hoard = [torch.ones(1 << 25) for _ in range(56)]  # 7.5 GB
        time.sleep(300 * bool(hoard))
    if order == "spoil cuda":  # as a device-side assert does
        torch.cuda.is_initialized = lambda: True
        torch.cuda.synchronize = torch.cuda.empty_cache = assert_on_device
        assert_on_device()
    if order == "show gpus":
        (folder / "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    if order == "fill a shared gpu":
        import ray

        if ray.get_runtime_context().get_assigned_resources().get("GPU", 0) < 1:
            raise torch.OutOfMemoryError("CUDA out of memory.")
