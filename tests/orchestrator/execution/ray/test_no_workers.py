import pytest

from nodebench.errors import InputWarning
from nodebench.orchestrator.execution.ray.tuner import WorkerWatch, reason


def test_the_autoscalers_reason_comes_after_some_minutes_and_then_less_often():
    now, status = (
        [0.0],
        "Pending:\n (no pending nodes)\nRecent failures:\n gpu: Quota (latest_attempt: {}) - none\n\nResources\n",
    )
    watch = WorkerWatch(lambda: status.format(now[0]), lambda: now[0])
    with pytest.warns(InputWarning) as caught:
        for now[0] in range(1000):  # noqa: B020
            watch.note(busy_workers=now[0] < 400)
    message, later = (str(warning.message) for warning in caught)
    assert "in 6 minutes" in later
    assert (
        "in 3 minutes. The autoscaler says: gpu: Quota (latest_attempt: 580)" in message
        and "ray monitor" in message
    )
    assert "still starting 10.0.0.7: cpu, setting-up" in reason(
        "Pending:\n 10.0.0.7: cpu, setting-up\nRecent failures:\n (no failures)\n"
    )
