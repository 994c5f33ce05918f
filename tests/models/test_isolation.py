import os
import signal
import time
import warnings
from contextlib import closing

import psutil
import pytest
from helpers import until

from nodebench.errors import InputError
from nodebench.models.isolation import CleanProcess, Crashed, Fork
from nodebench.models.time_limit import TimeLimitExceeded, time_limit

CALLS = []


def count():
    CALLS.append(None)
    return len(CALLS)


def complain():
    print("printed")
    warnings.warn("warned", RuntimeWarning, stacklevel=1)
    raise InputError("raised")


def raise_a_local_class():
    raise type("Local", (Exception,), {})("raised")


@pytest.fixture
def clean():
    with closing(CleanProcess()) as process:
        yield process


def test_a_call_sees_neither_an_earlier_one_nor_what_has_happened_here_since(clean):
    CALLS.append(None)
    assert [clean.call(count), clean.call(count)] == [len(CALLS)] * 2


def test_what_a_call_prints_warns_of_and_raises_comes_back(clean, capsys):
    with pytest.warns(RuntimeWarning, match="warned"), pytest.raises(InputError, match="raised") as raised:
        clean.call(complain)
    assert capsys.readouterr().out == "printed\n" and "in complain" in str(raised.value.__cause__)
    with pytest.raises(RuntimeError, match="Local: raised"):
        clean.call(raise_a_local_class)


def test_after_a_crash_or_an_interruption_the_next_call_gets_its_own_answer(clean):
    with pytest.raises(Crashed):
        clean.call(signal.raise_signal, signal.SIGKILL)
    with pytest.raises(TimeLimitExceeded), time_limit(0.05):
        clean.call(time.sleep, 0.5)
    assert clean.call(abs, -7) == 7


def test_a_busy_fork_ends_with_its_parent():
    def start_another(message, send):
        inner = Fork(lambda _, reply: (reply(os.getpid()), time.sleep(300)))
        inner.send("start")
        send(inner.wait())

    with closing(Fork(start_another)) as fork:
        fork.send("start")
        inner = psutil.Process(fork.wait())
    until(lambda: not inner.is_running() or inner.status() == psutil.STATUS_ZOMBIE)
