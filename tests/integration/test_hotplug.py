"""CPUs that leave and return."""

import subprocess
import time
from pathlib import Path

import pytest

from lab import LAST_CPU, STORE, TICK, WORK, figures

pytestmark = pytest.mark.guest_only

RESUMES_WITHIN = 2


def set_online(online):
    Path(f"/sys/devices/system/cpu/cpu{LAST_CPU}/online").write_text(str(int(online)))


@pytest.fixture(autouse=True)
def cpu_comes_back(lab):
    lab.callback(set_online, True)


def held(lab, *steps):
    """A workload that has started already, and runs its steps as soon as communicate() is called."""
    process = lab.spawn(WORK, "hold", *steps, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"held\n"
    return process


def assert_resumes(lab, daemon, name, *changes):
    """Nothing asks the daemon in the meantime, so it has to notice the CPU by itself."""
    cgroup = lab.cgroup(name)
    worker = held(lab, "pin", LAST_CPU, "join", cgroup, "tick", 100)
    for online in changes:
        set_online(online)
    time.sleep(RESUMES_WITHIN)
    worker.communicate()
    seen = daemon.snapshot()
    assert (worker.returncode, seen.count(cgroup, TICK), seen.count(cgroup, STORE)) == (0, 100, 100)


def test_a_cpu_that_is_offline_at_the_start(lab):
    set_online(False)
    daemon = lab.daemon("-e", f"{TICK},{STORE}")
    lab.work("join", early := lab.cgroup("early"), "tick", 7)
    assert daemon.snapshot().count(early, TICK) == 7
    assert_resumes(lab, daemon, "late", True)


def test_counting_resumes_after_a_long_and_a_very_short_absence(lab):
    daemon = lab.daemon("-e", f"{TICK},{STORE}")
    set_online(False)
    assert daemon.snapshot().losses["cpu_restarted"] == 1
    assert_resumes(lab, daemon, "long", True)
    for n in range(2):
        assert_resumes(lab, daemon, f"short{n}", False, True)


def test_hotplug_under_load(lab):
    daemon = lab.daemon("-e", f"{TICK},{STORE}")
    roaming = [lab.cgroup("x"), lab.cgroup("y")]
    load = lab.spawn(WORK, "relay", *roaming, 10**9, 1)
    a, b = lab.cgroup("a"), lab.cgroup("b")
    history = []
    for cycle in range(3):
        spinner = lab.spin(f"spinner{cycle}")
        steady = held(lab, "pin", 0, "relay", a, b, 100, 1)
        steady.stdin.close()
        for online in False, True:
            set_online(online)
            history.append(daemon.snapshot())
        assert steady.wait() == 0
        spinner.kill()
    assert load.poll() is None
    for cgroup in roaming:
        cgroup.file("cgroup.kill").write_text("1")
    assert_resumes(lab, daemon, "after")
    history.append(seen := daemon.snapshot())

    assert (seen.count(a, TICK), seen.count(b, TICK)) == (300, 600)
    assert seen.of("system", "cpu_ns") <= 1.01 * (LAST_CPU + 1) * seen.document["elapsed_ns"]
    for earlier, later in zip(history, history[1:]):
        totals = {row["id"]: figures(row["total"]) for row in later.rows}
        for row in earlier.rows:
            assert all(totals[row["id"]][name] >= value for name, value in figures(row["total"]).items())
