"""Which functions made memory grow. The workload `grow` has a function for each way of taking pages."""

import gzip
import re
import subprocess
from itertools import count
from pathlib import Path

import pytest

from folded import GAP, MAIN, Folded, profile, timely
from held_disk import SIZE, HeldDisk
from lab import BUILD, CGPROFD, WORK, eventually, run

FLAGS = "--memory", "--last", "15m"
MIB = 1 << 20
QUANTUM = MIB // 2
SMALL = r"^\[small growth\];$"
CAVEAT = "cannot see what was freed since, or what the allocator used again"
THP = Path("/sys/kernel/mm/transparent_hugepage/enabled")


class Grower:
    numbers = count()

    def __init__(self, lab, daemon, *file):
        self.lab, self.daemon = lab, daemon
        self.process = lab.spawn(BUILD / "workloads/grow", *file, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                 bufsize=0)

    def take(self, way, mib):
        """Returns a new cgroup, in which it has done only that. Such a cgroup has its whole budget."""
        cgroup = self.lab.cgroup(f"{way}-{next(self.numbers)}")
        cgroup.file("cgroup.procs").write_text(str(self.process.pid))
        self.process.stdin.write(f"{way} {mib}\n".encode())
        assert self.process.stdout.readline() == b"done\n"
        return cgroup

    def seen(self, cgroup):
        seen = profile(self.daemon, cgroup, *FLAGS)
        return timely(seen, self.daemon.snapshot().losses) if seen.weight(r"^\[cut") else seen

    def sampled(self, way, mib=8):
        """The cgroup of a turn that has a stack in that way."""
        def has_stack():
            seen = self.seen(cgroup := self.take(way, mib))
            seen.assert_all(f";{way};", f"{MAIN}{way};", at_least=0)
            assert seen.total % QUANTUM == 0, seen
            return seen.weight(f";{way};") and cgroup

        return eventually(has_stack, f"a sample in {way}")

    def table(self, cgroup):
        return self.daemon.client("profile", "-G", cgroup.path, "--format", "text", *FLAGS).stdout


@pytest.fixture(scope="module")
def grower(shared_lab):
    """The disk's pages are in the page cache, unlike those of tmpfs."""
    daemon = shared_lab.daemon("--sample-hz", 19, "--no-waits", "--no-replies")
    grower = Grower(shared_lab, daemon, HeldDisk(shared_lab).device)
    grower.sampled("small_pages", 20)
    return grower


@pytest.mark.parametrize("way", ["shared_pages", "populated", "copied_on_write", "filled_by_a_call"])
def test_each_way_of_taking_pages_is_seen(grower, way):
    grower.sampled(way)


def test_a_huge_page_is_one_sample_of_its_size(grower):
    """The kernel may have no huge page free, and the cgroup may share its budget with another."""
    def is_exact():
        table = grower.table(grower.take("huge_pages", 2))
        return re.search(r"^1 sample in .*, 2.00MiB of new memory\n.*\n2.00MiB +100.0 +100.0 +huge_pages ", table)

    assert "[never]" not in THP.read_text(), "the test needs transparent huge pages"
    eventually(is_exact, "one sample of 2 MiB")


@pytest.mark.parametrize("way", ["zero_page", "page_cache"])
def test_pages_that_are_not_its_own_are_not_growth(grower, way):
    """The first turn may touch a new page of the stack."""
    grower.take(way, 1)
    assert not (seen := grower.seen(grower.take(way, SIZE // MIB // 2))).weight(f";{way};"), seen


@pytest.mark.host_only
def test_every_format_and_an_export(grower, tmp_path):
    daemon, cgroup = grower.daemon, grower.sampled("from_the_allocator", 40)
    seen = profile(daemon, cgroup, *FLAGS)
    assert seen.weight(f"^{MAIN}from_the_allocator;{GAP}") and not seen.weight(r"_\[k\]") and CAVEAT in seen.notes
    assert re.search(r"MiB +[\d.]+ +[\d.]+ +from_the_allocator ", table := grower.table(cgroup))
    assert not re.search("memset|malloc|libc", table), table
    route = f"/debug/pprof/profile?memory=1&last=15m&cgroup={cgroup.path}"
    assert Folded(daemon.get(route + "&format=folded").decode()).stacks == seen.stacks
    assert all(word in gzip.decompress(daemon.get(route)) for word in (b"alloc_space", b"bytes", CAVEAT.encode()))
    other = grower.sampled("shared_pages")
    daemon.client("export", "-G", cgroup.path, "--last", "15m", "-o", export := tmp_path / "export")
    stored = run(CGPROFD, "profile", "--history", export, "--memory").stdout
    assert Folded(stored).stacks == seen.stacks and other.path not in stored


@pytest.mark.host_only
def test_a_process_that_takes_little_gets_no_stacks(grower):
    def has_sample():
        run(WORK, "join", cgroup, "exec", BUILD / "workloads/grow", input="small_pages 0\n" * 3)
        return (seen := grower.seen(cgroup)).total and seen

    cgroup = grower.lab.cgroup("brief")
    seen = eventually(has_sample, "a sample of a short-lived process", pause=0)
    seen.assert_all("", SMALL)
    assert "100% is [small growth]" in seen.notes and "are cut" not in seen.notes


@pytest.mark.host_only
def test_samples_without_room_are_counted(lab):
    """The daemon is stopped, so its buffers fill."""
    daemon = lab.daemon("--no-waits", "--no-replies")
    grower = Grower(lab, daemon)

    def has_lost():
        run("kill", "-STOP", daemon.process.pid)
        for _ in range(100 * next(rounds)):
            grower.take("huge_pages", 4)
        run("kill", "-CONT", daemon.process.pid)
        return daemon.snapshot().losses["memory_sample_lost"]

    rounds = count(2)
    eventually(has_lost, "a lost sample")
    assert "no room for a sample of new memory" in profile(daemon, lab.root, *FLAGS).notes


@pytest.mark.host_only
def test_it_can_be_switched_off(lab):
    daemon = lab.daemon("--no-memory-profile", "--no-waits", "--no-replies")
    seen = profile(daemon, Grower(lab, daemon).take("small_pages", 32), *FLAGS)
    assert not seen.total and "had --no-memory-profile" in seen.notes
    assert "without --no-memory-profile" in daemon.client("profile", "--memory", "--duration", "1m", status=1).stderr
    assert daemon.get("/healthz") == b"ok\n"
