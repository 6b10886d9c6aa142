"""The stacks of blocked and waiting threads, which the daemon records all the time."""

import time
from pathlib import Path

import pytest

from folded import GAP, MAIN, held, profile, sampled, timely
from lab import BUILD, WORK, eventually
from watcher import Behind, undisturbed

pytestmark = pytest.mark.host_only

SLEEPERS, STALL = BUILD / "workloads/sleepers", BUILD / "workloads/stall"
WRITING = rf"{GAP}await_room;write;{GAP}\w*pipe_write_\[k\];"
LATE = r"\[cut: file not read"
# A sample's time is rounded to a millisecond, so that much of a thread's time may go to the next second.
ROUNDING_US = 2000


def start_sleepers(lab, name, idle, blocked, *more):
    process = held(lab, WORK, "join", cgroup := lab.cgroup(name), "exec", SLEEPERS, idle, blocked, *more)
    threads = list(Path(f"/proc/{process.pid}/task").iterdir())
    eventually(lambda: all((thread / "wchan").read_text() != "0" for thread in threads)
               and sum("pipe_write" in (thread / "wchan").read_text() for thread in threads) == blocked, "the sleep")
    return cgroup


def await_writing(daemon, cgroup):
    """A block keeps a stack that was cut because a file came late."""
    def judge(seen):
        if seen.weight(LATE):
            raise Behind

    sampled(daemon, cgroup, {WRITING: 1}, "--blocked=peer", "--last", "15m", judge=judge)


def assert_fill_a_second(daemon, threads):
    """The stacks of each cgroup add up to one second for each of its blocked threads. That is only an estimate in a
    second in which the host has more new blocks than a sweep may take."""
    def is_exact(cgroup, second):
        seen = profile(daemon, cgroup, "--blocked", "--since", f"@{second}", "--until", f"@{second + 1}")
        seen.without(LATE).assert_all("", WRITING, at_least=0)
        return abs(seen.total / threads[cgroup] - 1_000_000) <= ROUNDING_US

    for cgroup in threads:
        await_writing(daemon, cgroup)
    first = int(time.time()) + 1
    for cgroup in threads:
        eventually(lambda: any(is_exact(cgroup, second) for second in range(first, int(time.time()))),
                   "an exact second")


@undisturbed
def test_blocks_that_have_not_ended_fill_each_second_once(lab):
    """Some began before the daemon did. Of a crowd, a few stand for all. Idle threads leave nothing."""
    early, idle = start_sleepers(lab, "early", 4, 1), start_sleepers(lab, "idle", 40, 0)
    daemon = lab.daemon()
    assert_fill_a_second(daemon, {early: 1, start_sleepers(lab, "late", 4, 1): 1,
                                  start_sleepers(lab, "crowd", 0, 1500): 1500})
    assert not profile(daemon, early, "--blocked=lock", "--last", "15m").total
    assert not profile(daemon, idle, "--wall", "--last", "15m").total


@undisturbed
def test_a_stack_that_lies_in_a_file_is_not_copied_from_outside(lab):
    """The file system might hang, and the kernel with it would keep others waiting."""
    (file := lab.tmp / "stack").write_bytes(bytes(1 << 20))
    in_file, usual = start_sleepers(lab, "in_file", 0, 1, file), start_sleepers(lab, "usual", 0, 1)
    daemon = lab.daemon()
    await_writing(daemon, usual)
    eventually(lambda: "were lost" in profile(daemon, in_file, "--blocked=peer", "--last", "15m").notes, "the note")
    assert not profile(daemon, in_file, "--blocked", "--last", "15m").total
    assert daemon.snapshot().losses["blocked_sample_lost"]


def test_short_blocks_have_their_stacks_and_their_reason(lab):
    daemon, victim = lab.daemon("--sample-hz", 499), lab.cgroup("victim")
    (lock := lab.tmp / "lock").touch()
    lab.spawn(STALL, "flock", victim, lab.cgroup("partner"), 10**7, 200, lock)
    locking = rf"{MAIN}{GAP}flock;{GAP}locks_lock_inode_wait_\[k\];"
    seen = sampled(daemon, victim, {locking: 20_000}, "--blocked=lock", "--last", "15m")
    timely(seen, daemon.snapshot().losses).assert_all("locks_lock_inode_wait", locking)
    assert not profile(daemon, victim, "--blocked=peer", "--last", "15m").weight(";flock;")


def test_a_wait_for_a_cpu_has_its_stack(lab):
    daemon = lab.daemon("--sample-hz", 499)
    lab.spin("one")
    lab.spin("other")
    sampled(daemon, lab.root / "one", {r"^\[waiting\];_start;.*main;.*schedule_\[k\];$": 1}, "--wall", "--last", "15m")
    assert not profile(daemon, lab.root / "one", "--blocked=peer", "--last", "15m").total
