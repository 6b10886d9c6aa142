"""Waits that a cpu.max causes. Only a guest is sure to have its CPU controller on cgroup v2, and may enable it."""

import os
import re
import time
from pathlib import Path

import pytest

from lab import BUILD, LAST_CPU, WORK, eventually, run
from victims import await_stop, culprits, freeze, move, pinned, schedstat, thaw


@pytest.fixture
def limited(lab):
    for parent in Path(lab.root.mount), lab.root.file("."):
        (parent / "cgroup.subtree_control").write_text("+cpu")
    return lab.cgroup("limited")


@pytest.mark.guest_only
def test_a_quota_is_throttling_and_no_neighbours_fault(lab, limited):
    # The stops between the rounds would be blocked time, and blame puts the largest loss first.
    daemon = lab.daemon("--sample-hz", 0, "--no-blocked")
    worker, neighbour = lab.cgroup("limited/worker"), lab.cgroup("neighbour")
    spinners = [lab.spin("parked") for _ in range(2)]
    freeze(*spinners)
    for spinner, cgroup in zip(spinners, [worker, neighbour]):
        move(spinner, cgroup)
    limited.file("cpu.max").write_text("10000 100000")

    def is_mostly_throttled():
        """The neighbour has the CPU nine tenths of the time, but is blamed only for the turns that the two share."""
        thaw(*spinners)
        time.sleep(1)
        # A stall of the guest overdraws the quota. Setting it again forgives that, so that the worker can stop.
        limited.file("cpu.max").write_text("10000 100000")
        freeze(*spinners)
        blamed = culprits(seen := daemon.snapshot(), worker)
        assert blamed.get("throttled", 0) == seen.count(worker, "throttled_ns")
        return (seen.count(worker, "throttled_ns") > 0.6 * seen.count(worker, "wait_ns")
                and 0 < blamed.get(neighbour.path, 0) < 0.25 * seen.count(neighbour, "cpu_ns"))

    eventually(is_mostly_throttled, "the quota to take the blame")
    eventually(lambda: daemon.snapshot().by_path[limited.path][0].get("cpu_max", {}).get("throttled_periods"),
               "the quota")
    seen = daemon.snapshot()
    quota = seen.by_path[limited.path][0]["cpu_max"]
    assert (quota["quota_us"], quota["period_us"], seen.count(neighbour, "throttled_ns")) == (10000, 100000, 0)
    assert re.search(r"DELAYED BY\n.*throttled(.|\n)*0\.1 CPUs", daemon.client("blame", worker.path).stdout)

    move(spinners[0], neighbour)
    for cgroup in worker, limited:
        os.rmdir(str(cgroup))
    past = daemon.snapshot("?since=-10m")
    assert culprits(past, worker)["throttled"] == past.count(worker, "throttled_ns") == \
        seen.count(worker, "throttled_ns")
    assert re.search(r"DELAYED BY\n.*throttled(.|\n)*0\.1 CPUs; throttled in [1-9](.|\n)*Raise its quota",
                     daemon.client("blame", worker.path, "--since", "-10m").stdout)


@pytest.mark.guest_only
def test_a_wait_is_throttled_on_the_cpu_that_it_has_migrated_to(lab, limited):
    daemon, mover = lab.daemon("--sample-hz", 0), lab.cgroup("limited/mover")
    await_stop(task := lab.spawn(WORK, "stop", *["stop"] * 1000))
    move(task, mover)
    spenders = [lab.spin("limited/spender", cpu) for cpu in (0, 1)]
    freeze(*spenders)

    def throttled_periods():
        return int(re.search(r"nr_throttled (\d+)", limited.file("cpu.stat").read_text())[1])

    def throttled_ns():
        return daemon.snapshot(f"?cgroup={mover.path}").count(mover, "throttled_ns")

    def is_throttled_after_the_move():
        before, turns = throttled_ns(), schedstat(task)[2]
        os.sched_setaffinity(task.pid, {0})
        # The spenders overdraw by a tick, which holds back both CPUs' queues for some periods.
        limited.file("cpu.max").write_text("1000 500000")
        periods = throttled_periods()
        thaw(*spenders)
        eventually(lambda: throttled_periods() > periods, "the quota to be spent")
        with pinned({0}):
            start = time.monotonic_ns()
            thaw(task)
            os.sched_setaffinity(task.pid, {1})
            on_first_cpu = time.monotonic_ns() - start
        time.sleep(2 * on_first_cpu / 1e9 + 0.1)
        has_waited = schedstat(task)[2] == turns
        limited.file("cpu.max").write_text("max")
        freeze(*spenders)
        await_stop(task)
        return has_waited and throttled_ns() - before > on_first_cpu

    eventually(is_throttled_after_the_move, "throttling on the second CPU")


@pytest.mark.skipif(LAST_CPU == 0, reason="needs two CPUs")
def test_the_queue_that_a_task_will_migrate_to_is_found(lab):
    """Kernels keep these queues in two ways, and the guests have only the older. With autogroups, a new session has
    queues of its own."""
    program = BUILD / "programs/next_queue"
    assert run(program, f"{program}.bpf.o", start_new_session=True).stdout.split() == ["1"] * 4
