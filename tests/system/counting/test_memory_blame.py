"""Who is blamed for time that is blocked for memory, under real limits."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from held_disk import SIZE, HeldDisk
from lab import BUILD, eventually, run, stop

pytestmark = pytest.mark.guest_only


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.daemon("--sample-hz", 0)


@pytest.fixture
def device(lab):
    """Its own memory is allocated now, or it would be charged to whoever uses it."""
    disk = HeldDisk(lab)
    with open(disk.memory, "r+b") as memory:
        memory.write(bytes(SIZE))
    return disk.device


class Pages:
    """A process in a new cgroup, with the memory controller, that touches its pages when it is told to."""

    def __init__(self, lab, name, mib, *file):
        self.cgroup = lab.cgroup(name)
        self.path = self.cgroup.path
        for parent in reversed(Path(str(self.cgroup)).parents):
            if (control := parent / "cgroup.subtree_control").exists():
                control.write_text("+memory")
        self.process = lab.spawn(BUILD / "workloads/pages", self.cgroup, mib, *file,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def start(self):
        self.process.stdin.write(b".")

    def touch(self):
        self.start()
        assert self.process.stdout.readline() == b"done\n"


def culprits(daemon, victim):
    """The nanoseconds by "LIMIT of PATH" or "PATH below LIMIT". Until the next reading, a culprit is unknown."""
    [row] = daemon.snapshot(f"?cgroup={victim.path}").by_path[victim.path]
    entries = [entry for entry in row["blocked_by"] if entry["reason"] == "memory"]
    assert sum(entry["blocked_ns"] for entry in entries) == row["self"]["blocked_ns"]["memory"]
    assert all(entry.get("inferred", False) == (entry["kind"] != "unknown") for entry in entries)
    return Counter({
        f"{entry['limit']} of {entry['path']}" if "limit" in entry else f"{entry['path']} below {entry['shortage']}":
        entry["blocked_ns"] for entry in entries if entry["kind"] != "unknown"})


def thrash_until_blamed(daemon, victim, culprit):
    def is_first():
        victim.touch()
        return culprit in dict(culprits(daemon, victim).most_common(1))

    eventually(is_first, f"{culprit} to be blamed most")
    return set(culprits(daemon, victim))


def test_a_lowered_memory_max_is_blamed(lab, daemon, device):
    victim = Pages(lab, "lowered", 8, device)
    victim.touch()
    victim.cgroup.file("memory.max").write_text("4M")
    limit = f"memory.max of {victim.path}"
    assert thrash_until_blamed(daemon, victim, limit) == {limit}
    assert f"memory   {limit} (inferred)\n" in daemon.client("blame", "-G", victim.path, "--last", "5m").stdout


def test_the_memory_high_of_an_ancestor_is_blamed(lab, daemon):
    victim = Pages(lab, "throttled/api", 8)
    (pod := lab.cgroup("throttled")).file("memory.high").write_text("2M")
    victim.start()
    assert set(eventually(lambda: culprits(daemon, victim), "a culprit")) == {f"memory.high of {pod.path}"}


def test_a_sibling_that_grew_is_blamed(lab, daemon, device):
    victim, hog = Pages(lab, "pod/api", 8, device), Pages(lab, "pod/hog", 20)
    outsider = Pages(lab, "outsider", 20)
    (pod := lab.cgroup("pod")).file("memory.max").write_text("24M")
    for each in victim, outsider, hog:
        each.touch()
    grower = f"{hog.path} below memory.max"
    assert thrash_until_blamed(daemon, victim, grower) <= {grower, f"memory.max of {pod.path}"}
    assert set(culprits(daemon, hog)) <= {f"memory.max of {pod.path}"}


def test_a_cgroup_that_swaps_in_its_limit_has_that_to_blame(lab, daemon, device):
    """At memory.max, the kernel kills it if the device is slow to write."""
    run("mkswap", device)
    run("swapon", device)
    lab.callback(run, "swapoff", device)
    victim = Pages(lab, "swapping", 6)
    lab.callback(stop, victim.process)
    victim.cgroup.file("memory.high").write_text("5M")
    stat = victim.cgroup.file("memory.stat")
    eventually(lambda: victim.touch() or "workingset_refault_anon 0" not in stat.read_text(), "pages to be swapped in")
    limit = f"memory.high of {victim.path}"
    assert thrash_until_blamed(daemon, victim, limit) == {limit}
