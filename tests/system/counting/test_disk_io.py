"""Each cgroup's block IO. A kernel may hide a request's end, so a test repeats its round until nothing is missing.
No round may have too much."""

import os
import time
from pathlib import Path

import pytest

from held_disk import PAGE, Actor, HeldDisk
from lab import eventually

LARGE = 256 << 10
FIELDS = "reads", "read_bytes", "writes", "written_bytes"


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.daemon("--sample-hz", 0)


def kernels_figures(disk):
    numbers = [int(word) for word in Path(f"/sys/dev/block/{disk.number}/stat").read_text().split()]
    return numbers[0], numbers[2] * 512, numbers[4], numbers[6] * 512


def grown(start, end, actor, fields=FIELDS):
    return [end.count(actor.cgroup, field) - start.count(actor.cgroup, field) for field in fields]


def test_requests_and_bytes_are_the_disks_own_and_go_to_who_asked(lab, daemon):
    disk, size = HeldDisk(lab), 8 << 20
    reader = Actor(lab, lab.cgroup("reader"), "read", disk.device)
    writer = Actor(lab, lab.cgroup("writer"), "write", disk.device, 0, size)

    def whole_round():
        start, before = daemon.snapshot(), kernels_figures(disk)
        for actor in reader, writer, reader:
            actor.act()
        end = daemon.snapshot()
        counted = grown(start, end, reader) + grown(start, end, writer)

        def caught_up():
            reads, read_bytes, writes, written = (now - then for now, then in zip(kernels_figures(disk), before))
            true = [reads, read_bytes, 0, 0, 0, 0, writes, written]
            return all(part <= whole for part, whole in zip(counted, true)) and true

        # The kernel counts a request only after it has woken the task, when it is no longer in flight.
        return eventually(caught_up, f"the kernel's figures to reach {counted}") == counted and counted

    reads, read_bytes, *_, writes, written = eventually(whole_round, "a round with every request")
    assert (reads, read_bytes, written) == (2, 2 * PAGE, size) and writes > 1


def test_a_request_takes_as_long_as_the_disk_holds_it(lab, daemon):
    disk = HeldDisk(lab)
    writer = Actor(lab, lab.cgroup("held"), "write", disk.device)

    def whole_round():
        start, began = daemon.snapshot(), time.monotonic_ns()
        with disk.held():
            writer.get_stuck()
            disk.await_write()
            held = time.monotonic_ns()
            assert grown(start, daemon.snapshot(), writer, ["writes", "io_ns"]) == [0, 0]
            least = time.monotonic_ns() - held
        writer.finish()
        most = time.monotonic_ns() - began
        writes, io_ns = grown(start, daemon.snapshot(), writer, ["writes", "io_ns"])
        assert (writes, io_ns) == (0, 0) or writes == 1 and least <= io_ns <= most
        return writes

    eventually(whole_round, "a round with the request")


def test_a_disk_without_statistics_gives_no_time_but_a_loss(lab, daemon):
    disk = HeldDisk(lab)
    reader = Actor(lab, lab.cgroup("untimed"), "read", disk.device)
    iostats = Path(f"/sys/dev/block/{disk.number}/queue/iostats")
    lab.callback(iostats.write_text, iostats.read_text())
    # The kernel may leave these requests' times in the places that later ones take.
    for _ in range(300):
        reader.act()
    iostats.write_text("0")
    start = daemon.snapshot()

    def counted():
        reader.act()
        return grown(start, end := daemon.snapshot(), reader, ["reads"]) != [0] and end

    end = eventually(counted, "a request")
    assert grown(start, end, reader, ["io_ns"]) == [0]
    assert end.document["losses"]["request_uncounted"] > start.document["losses"]["request_uncounted"]


def test_writeback_is_counted_for_who_dirtied_the_pages(lab, daemon):
    (file := HeldDisk(lab).mount() / "file").write_bytes(b"x" * LARGE)
    opened = lab.enter_context(file.open())
    dirtier = Actor(lab, lab.cgroup("dirtier"), "dirty", file, 0, LARGE)
    os.fsync(opened.fileno())

    def whole_round():
        start = daemon.snapshot()
        dirtier.act()
        os.fsync(opened.fileno())
        written, = grown(start, daemon.snapshot(), dirtier, ["written_bytes"])
        assert written <= LARGE
        return written == LARGE

    eventually(whole_round, "a round with all the pages")


@pytest.mark.host_only
def test_without_the_programs_for_disks_the_figures_are_absent(lab):
    system = lab.daemon("--sample-hz", 0, "--no-blocked").snapshot().document["system"]
    assert "cpu_ns" in system and not {*FIELDS, "io_ns"} & set(system)
