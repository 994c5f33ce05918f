import os
import time
from contextlib import closing

import psutil
import pytest
from helpers import until

from nodebench.models import isolation
from nodebench.models.isolation import Fork, in_clean_process
from nodebench.models.time_limit import TimeLimitExceeded, time_limit


@pytest.fixture
def spare(monkeypatch):
    monkeypatch.setattr(isolation, "_spare", [])
    isolation.keep_clean_process()
    with closing(isolation._spare[0]):
        yield


def test_a_call_does_not_see_what_has_happened_here_since_and_its_error_is_raised_here(spare, monkeypatch):
    monkeypatch.setenv("SET_LATER", "1")
    assert [in_clean_process(os.getenv, "SET_LATER") for _ in range(2)] == [None, None]
    with pytest.raises(ValueError, match="seven"):
        in_clean_process(int, "seven")


def test_after_an_interruption_the_next_call_gets_its_own_answer(spare):
    with pytest.raises(TimeLimitExceeded), time_limit(0.05):
        in_clean_process(time.sleep, 0.5)
    assert in_clean_process(abs, -7) == 7


def test_a_busy_fork_ends_with_its_parent():
    def start_another(message, send):
        send(Fork(lambda _, reply: (reply(os.getpid()), time.sleep(300))).ask("start"))

    with closing(Fork(start_another)) as fork:
        inner = psutil.Process(fork.ask("start"))
    until(lambda: not psutil.pid_exists(inner.pid) or inner.status() == psutil.STATUS_ZOMBIE)
