"""Tasks that wait for a CPU, and what the kernel and the daemon say of them."""

import itertools
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from lab import LAST_CPU, PATIENCE, eventually, status_of, stop

# The losses that leave a charge or a culprit without its cgroup.
NAMES_LOST = "spill_ring_full", "lifecycle_ring_full", "unnamed_cgroup", "too_many_cgroups", "walk_failed", "late_move"


def has_lost_names(seen):
    return any(seen.losses[name] for name in NAMES_LOST)


def culprits(seen, cgroup):
    return {(entry["path"] or entry["kind"]) + "/*" * entry.get("descendants", False): entry["wait_ns"]
            for entry in seen.by_path[cgroup.path][0]["delayed_by"]}


def count_waits(seen, cgroup):
    return sum(bucket["count"] for bucket in seen.by_path[cgroup.path][0]["wait_histogram"])


def schedstat(task):
    """The nanoseconds for which it has run and waited, and its number of turns."""
    return [int(word) for word in Path(f"/proc/{task.pid}/schedstat").read_text().split()]


def switches_of(*tasks):
    statuses = [status_of(task.pid) for task in tasks]
    return {ours: sum(int(status[theirs]) for status in statuses) for ours, theirs in [
        ("voluntary_switches", "voluntary_ctxt_switches"), ("involuntary_switches", "nonvoluntary_ctxt_switches")]}


def move(task, cgroup):
    cgroup.file("cgroup.procs").write_text(str(task.pid))


@contextmanager
def pinned(cpus):
    """While the test itself has a CPU, no task is half way onto it or off it, and a wake-up there is immediate."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def await_stop(process):
    """A stop is reported before the task has left its queue."""
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    eventually(lambda: Path(f"/proc/{process.pid}/wchan").read_text() != "0", "the task to leave its queue")


def freeze(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    for process in processes:
        await_stop(process)


def thaw(*processes):
    for process in processes:
        process.send_signal(signal.SIGCONT)


def assert_switches(before, after, cgroup, kernels):
    """The cgroup's tasks slept at both snapshots, so each switch has had a wait. Returns how many were not timed."""
    assert {name: after.count(cgroup, name) for name in kernels} == kernels, kernels
    untimed = sum(kernels.values()) - count_waits(after, cgroup)
    counted = after.losses["wait_untimed"] - before.losses["wait_untimed"]
    assert 0 <= untimed <= counted, f"{untimed} waits are missing, and {counted} were counted as lost"
    return untimed


class Victim:
    """Spinners that are runnable in a new cgroup until end(). Whatever else has their CPU meanwhile delays each
    of them by just as long, however the scheduler decides."""

    def __init__(self, lab, daemon, tasks, number, cpu):
        self.daemon, self.tasks, self.number = daemon, tasks, number
        self.home = lab.cgroup(f"round{number}")
        self.cgroup = self.beside("victim")
        self.disturbances = []
        for task in tasks:
            move(task, self.cgroup)
            os.sched_setaffinity(task.pid, {cpu})
        self._before, self._switches = self.look(), switches_of(*tasks)
        turns = self._turns()
        with pinned({cpu}):
            self._waking_at = time.monotonic_ns()
            thaw(*tasks)
            self._woken_at = time.monotonic_ns()
        eventually(lambda: all(now != then for now, then in zip(self._turns(), turns)), "the victim's first turn")

    def _turns(self):
        return [schedstat(task)[2] for task in self.tasks]

    def beside(self, name):
        return (self.home / name).make()

    def look(self):
        return self.daemon.snapshot(f"?cgroup={self.home.path}")

    def needs(self, condition, what):
        """Unless it holds, the round proves too little, and there is another."""
        if not condition:
            self.disturbances.append(what)

    def end(self):
        self.last_look = self.look()
        with pinned(os.sched_getaffinity(self.tasks[0].pid)):
            least = time.monotonic_ns() - self._woken_at
            freeze(*self.tasks)
            most = time.monotonic_ns() - self._waking_at
        self.seen = self.daemon.snapshot()
        self.blamed = culprits(self.seen, self.cgroup)
        self.needs("other" not in self.blamed or has_lost_names(self.seen), "no wait to end during its sweep")

        switches = {name: count - self._switches[name] for name, count in switches_of(*self.tasks).items()}
        self.needs(not assert_switches(self._before, self.seen, self.cgroup, switches), "all waits to be timed")
        self.needs(switches["voluntary_switches"] == len(self.tasks), "a victim that never sleeps")
        runnable = (self.seen.count(self.cgroup, "cpu_ns") + self.seen.count(self.cgroup, "wait_ns")) / len(self.tasks)
        assert (0 if self.disturbances else least) <= runnable <= most, (least, runnable, most)

    def blame_on(self, cgroup):
        """On the cgroup and its descendants."""
        return sum(ns for name, ns in self.blamed.items() if (name + "/").startswith(cgroup.path + "/"))

    def vague_blame(self):
        """What may be of any cgroup beside the victim. Other programs' cgroups can bring such folding about."""
        families = (f"{path}/*" for path in [self.home.path, *Path(self.home.path).parents])
        return sum(self.blamed.get(name, 0) for name in ["other", *families])

    def assert_blames(self, *cgroups):
        """For their CPU time, to the nanosecond. They were new in this round, and ran only on the victim's CPU.
        The last look and the snapshot differ only if a process was still exiting. What a hypervisor took is
        not theirs, unless a sweep had charged it before the kernel heard of that."""
        for cgroup in cgroups:
            held = self.last_look.count(cgroup, "cpu_ns", "total")
            least = len(self.tasks) * (held - self.seen.count(cgroup, "stolen_ns", "total"))
            most = len(self.tasks) * self.seen.count(cgroup, "cpu_ns", "total")
            assert held and least <= self.blame_on(cgroup) + self.vague_blame(), (cgroup.path, least, self.blamed)
            assert self.blame_on(cgroup) <= most, (cgroup.path, most, self.blamed)


def is_definite(victim):
    return not victim.vague_blame()


def rounds(lab, daemon, n_tasks=1, cpu=LAST_CPU, suffices=is_definite):
    """Yields a new Victim until one has been left undisturbed, and suffices."""
    tasks = [lab.spin("parked", cpu) for _ in range(n_tasks)]
    freeze(*tasks)
    deadline = time.monotonic() + PATIENCE
    for number in itertools.count(1):
        yield (victim := Victim(lab, daemon, tasks, number, cpu))
        victim.end()
        victim.needs(suffices(victim), suffices.__name__)
        if not victim.disturbances:
            return
        assert time.monotonic() < deadline, f"gave up waiting for {victim.disturbances}: {victim.blamed}"


@contextmanager
def in_one_wait(lab, victim, cpus=(LAST_CPU,)):
    """Keeps the victim in the queue, behind a rival on each of these CPUs."""
    [task] = victim.tasks
    rivals = [lab.spin("rival", cpu) for cpu in cpus]
    os.sched_setscheduler(task.pid, os.SCHED_IDLE, os.sched_param(0))
    # At so low a weight, a turn is followed by a wait of about a second.
    before = schedstat(task)
    eventually(lambda: schedstat(task)[::2] != before[::2], "the victim's turn")
    before = schedstat(task)
    yield
    victim.needs(schedstat(task)[::2] == before[::2], "a wait that lasts")
    os.sched_setscheduler(task.pid, os.SCHED_OTHER, os.sched_param(0))
    for rival in rivals:
        stop(rival)
