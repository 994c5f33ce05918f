from pathlib import Path

import pytest
from helpers import TINY, finish, records, start, until, write_suite

from nodebench.results.store.status import LiveState

CHATTY = """
import os, time, torch
from nodebench.models import register

@register("chatty")
class Chatty(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.epoch = 0

    def forward(self, x):
        self.epoch += self.training
        if self.epoch == 3:
            print("at epoch", self.epoch)
        if self.epoch > 3:
            time.sleep(0.02)
            assert not os.path.exists("enough"), "told to stop"
        return super().forward(x)
"""


@pytest.mark.parametrize("how", ["--debug", "--cpus=1"])
def test_a_run_is_seen_at_its_epoch_and_its_last_words_are_quoted(how):
    Path("study").mkdir()  # the model runs there, and the output folder is relative to here
    Path("study/chatty.py").write_text(CHATTY.replace("enough", str(Path.cwd() / "enough")))
    models, train = [{"name": "chatty", "accelerate": False}], {"epochs": 10_000, "stop": "never"}
    keys = {"datasets": [TINY], "models": models, "plugins": ["chatty.py"], "seeds": 1, "train": train}
    study = start("run", write_suite("study/s.yaml", **keys), how)
    try:
        until(lambda: (state := LiveState.read(Path("runs/s"))) and "epoch" in str(state.running))
        watcher = start("status", "runs/s", "--watch")
        summary, running = watcher.stdout.readline(), watcher.stdout.readline()
    finally:
        Path("enough").touch()
        result = finish(study)
    assert summary.startswith("0/1 runs, ETA ") and "chatty on csbm, seed 0" in running
    assert "/10000, validation" in running and "told to stop" in finish(watcher).stdout
    before, _, quoted = result.stdout.partition("It printed:")
    assert "at epoch 3" in records("runs/s")[0]["output"] and "at epoch" in quoted
    assert ("at epoch 3" in before) == (how == "--debug") and not list(Path().rglob(".live.json"))
