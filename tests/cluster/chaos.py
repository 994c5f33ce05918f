"""A hundred kills of a worker, a node or the driver. The victims and the delays come from one seed."""

import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from helpers import TINY, cli, finish, records, scores, start, until, write_suite

KILLS = 100


def workers(cluster):
    found = []
    for process in psutil.Process(cluster.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * "".join(process.cmdline()).startswith("ray::Worker")
    return found


def test_the_scores_are_those_of_an_undisturbed_study(cluster):
    path = write_suite(
        datasets=[TINY | {"nodes": 400, "features": 50}],
        models=["gprgnn", "gcn", "gat"],
        train={"epochs": 60},
        search={"budget": 6, "seeds": 3, "within_split": False},  # or 300 splits would each be tuned
        figures=[],
    )
    rng, kills, seeds = random.Random(0), Counter(), 300
    nodes = [cluster.add_node(num_cpus=1) for _ in range(2)]

    def command():
        return "run", path, "--address", "auto", "--seeds", seeds

    def stored():
        return sum(file.stat().st_size for file in Path().glob("runs/s/store/records/*"))

    def study_goes_on():
        """A study that has ended gets more seeds, so that every kill meets one that is under way."""
        nonlocal driver, seeds
        if driver.poll() is not None:
            result = finish(driver)
            assert result.returncode in (0, 1), (
                result.stderr
            )  # 1: one run met three kills, and is tried again
            seeds += 100
            driver = start(*command(), env=cluster.env)
        return True

    driver = start(*command(), env=cluster.env)
    while kills.total() < KILLS:
        victim, delay, place = (
            rng.choice(["worker", "worker", "node", "driver"]),
            rng.random(),
            rng.randrange(2),
        )
        if rng.random() < 0.5:  # amid the training, and else amid the recovery from the last kill
            until(lambda before=stored(): study_goes_on() and stored() > before, 180)  # noqa: B008
            time.sleep(delay)
        else:
            time.sleep(4 * delay)
        study_goes_on()
        if victim == "worker":
            found = until(lambda: study_goes_on() and workers(cluster), 180)
            with suppress(psutil.NoSuchProcess):
                found[place % len(found)].kill()
        elif victim == "node":
            cluster.kill_node(nodes[place])
            nodes[place] = cluster.add_node(num_cpus=1)
        else:
            driver.kill()
            finish(driver)
            driver = start(*command(), env=cluster.env)
        kills[victim] += 1
        print(kills.total(), victim, stored(), flush=True)

    assert finish(driver, 600).returncode in (0, 1)
    cli(*command(), env=cluster.env)
    cli("run", path, "--debug", "--seeds", seeds, "--out", "undisturbed", seconds=600)
    assert scores("runs/s") == scores("undisturbed") and len(scores("runs/s")) == 3 * seeds
    print(dict(kills), f"{3 * seeds} scores,", Counter(record["status"] for record in records("runs/s")))
