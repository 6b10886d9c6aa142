"""How close cgprofd's figures come to the kernel's own, and to perf's."""

import os
import time
from pathlib import Path

from lab import BUILD, LAST_CPU, WORK, stop
from perf_counts import perf_stat
from rivals import report
from victims import await_stop, culprits, freeze, move, schedstat, thaw

ROUNDS = 5


def cpu_stat_ns(cgroup):
    return int(cgroup.file("cpu.stat").read_text().split()[1]) * 1000


def compete(lab, daemon, name, steps, meanwhile=lambda task: None):
    """Runs the steps in a cgroup of this name. Returns cgprofd's waiting and CPU time over the kernel's."""
    await_stop(task := lab.spawn(WORK, "pin", LAST_CPU, "stop", *steps, "stop"))
    move(task, cgroup := lab.cgroup(name))
    waited_before = schedstat(task)[1]
    thaw(task)
    meanwhile(task)
    await_stop(task)
    seen = daemon.snapshot()
    return (seen.count(cgroup, "wait_ns") / (schedstat(task)[1] - waited_before),
            seen.count(cgroup, "cpu_ns") / cpu_stat_ns(cgroup))


def migrate(task):
    for turn in range(200):
        os.sched_setaffinity(task.pid, {turn % 2 * LAST_CPU})
        time.sleep(0.005)


def waits(lab, daemon):
    rivals = [lab.spin("first"), lab.spin("second"), lab.spin("third", 0)]
    for label, scene in {"spins": [("spin", 1500)], "wakes each ms": [("naps", 1000, 900, 50)],
                         "migrates every 5 ms": [("spin", 1500), migrate]}.items():
        waited, ran = zip(*(compete(lab, daemon, f"{label.split()[0]}{n}", *scene) for n in range(ROUNDS)))
        report(f"waiting of a task that {label}, over schedstat's", waited, 4)
        report("  its CPU time, over cpu.stat's", ran, 4)
    for rival in rivals:
        stop(rival)


def split(lab, daemon, name):
    """Two spinners wait behind a third, and behind two processes that take 100,000 turns."""
    victim, *others = (lab.cgroup(f"{name}/{part}") for part in ("victim", "big", "ping", "pong"))
    spinners = [lab.spin(f"{name}/{part}") for part in ("victim", "victim", "big")]
    lab.work("pin", LAST_CPU, "relay", *others[1:], 50000, 3)
    freeze(*reversed(spinners))
    seen = daemon.snapshot()
    return [culprits(seen, victim).get(other.path, 0) / (2 * seen.count(other, "cpu_ns")) for other in others]


def idle_share(daemon):
    """None on a host that is too busy to tell."""
    def kernels():
        return sum(map(int, Path("/proc/stat").read_text().split()[4:6])) * 1e9 / os.sysconf("SC_CLK_TCK")

    ours_before, kernels_before = daemon.snapshot().of("idle", "cpu_ns"), kernels()
    time.sleep(1)
    ours, theirs = daemon.snapshot().of("idle", "cpu_ns") - ours_before, kernels() - kernels_before
    return ours / theirs if theirs > 0.5e9 else None


def stolen(daemon):
    """The nanoseconds so far, by cgprofd and by the kernel."""
    return (daemon.snapshot().document["system"].get("stolen_ns") or 0,
            int(Path("/proc/stat").read_text().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK"))


def counts(lab, daemon, events, name, command):
    """perf also counts the start of the command, before it joins."""
    shares = {}
    for n in range(ROUNDS):
        theirs = perf_stat(events, *command(cgroup := lab.cgroup(f"{name}{n}")))
        seen = daemon.snapshot()
        for event in filter(theirs.get, events):
            shares.setdefault(event, []).append(seen.count(cgroup, event) / theirs[event])
    for event, values in shares.items():
        report(f"{event}, over perf's", values, 4)


def accuracy(lab):
    """cgprofd's figures over those of schedstat, cpu.stat, /proc/stat and perf"""
    hardware = ["cycles:u", "instructions:u"]
    daemon = lab.daemon("--sample-hz", 0, "-e", ",".join(["page-faults", *hardware]))
    if idle := [share for _ in range(ROUNDS) if (share := idle_share(daemon))]:
        report("idle time, over /proc/stat's", idle, 4)
    before = stolen(daemon)
    waits(lab, daemon)
    ours, theirs = (now - then for now, then in zip(stolen(daemon), before))
    report("stolen ms", [ours / 1e6], 0)
    report("  by /proc/stat, which counts in steps of 10", [theirs / 1e6], 0)
    report("blame on each of three culprits, over its CPU time",
           [share for n in range(ROUNDS) for share in split(lab, daemon, f"split{n}")], 4)
    counts(lab, daemon, ["page-faults"], "forks", lambda cgroup: (WORK, "join", cgroup, "forks", 2000))
    if daemon.snapshot().events[hardware[0]]["status"] != "not supported":
        counts(lab, daemon, hardware, "loop", lambda cgroup: (BUILD / "workloads/loop", cgroup, 2_000_000_000))
