"""Waits for a disk: who filled it, io.max, evicted pages, and iowait that is for no disk."""

import itertools
import os
import time
from collections import Counter
from pathlib import Path

import pytest

from held_disk import PAGE, Actor, HeldDisk
from lab import BUILD, PATIENCE, Lab, eventually, run
from victims import freeze, thaw

LARGE = 256 << 10
UNKNOWN = "disk unknown"
# The daemon remembers removed cgroups, so no two have one path.
NUMBERS = itertools.count()


def work(size):
    return 8 + size // 4096


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.daemon("--sample-hz", 0)


@pytest.fixture
def disk(lab):
    return HeldDisk(lab)


def blockers(daemon, victim, reasons=("disk", "memory")):
    """The nanoseconds by "REASON CULPRIT". The victim may also have waited for a kernel lock, or the like."""
    [row] = daemon.snapshot(f"?cgroup={victim.path}").by_path[victim.path]
    assert sum(entry["blocked_ns"] for entry in row["blocked_by"]) == sum(row["self"]["blocked_ns"].values())
    return Counter({
        f"{entry.get('limit') or entry['reason']} {entry['path'] or entry['kind']}"
        + "/*" * entry.get("descendants", False): entry["blocked_ns"]
        for entry in row["blocked_by"] if entry["reason"] in reasons})


def named(*actors):
    return {f"disk {actor.path}" for actor in actors}


def rounds(lab):
    """Yields a maker of actors in new cgroups, until the caller has seen a round with the full answer. A sweep between
    two requests' ends, or their ending out of order, takes a culprit away. It never adds a wrong one."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with Lab(lab.tmp, f"-round{next(NUMBERS)}") as own:
            yield lambda name, *words: Actor(own, own.cgroup(name), *words)
        assert time.monotonic() < deadline, "gave up waiting for the full answer"


@pytest.fixture
def turns(lab):
    """Ends the last round before the test's disks go."""
    yield (made := rounds(lab))
    made.close()


def queue_up(disk, *actors):
    """Each waits behind those before it. The first must write."""
    with disk.held():
        for actor in actors:
            actor.get_stuck()
            if actor is actors[0]:
                disk.await_write()
    for actor in actors:
        actor.finish()


def make_file(path, size):
    with path.open("wb") as file:
        file.write(b"x" * size)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def is_in_proportion(blamed, shares):
    """Each share is rounded down to a nanosecond, and to one part in 2^24."""
    total = sum(blamed[name] for name in shares)
    return all(blamed[name] and abs(blamed[name] - total * share / sum(shares.values())) < 64 + total / 2**18
               for name, share in shares.items())


def test_a_wait_is_divided_by_the_work_of_that_disk(lab, daemon, disk, turns):
    other_disk = HeldDisk(lab)
    for actor in turns:
        neighbour, victim = actor("neighbour", "write", disk.device, 0, LARGE), actor("victim", "read", disk.device)
        bystander = actor("bystander", "write", other_disk.device, 0, LARGE)
        began = time.monotonic_ns()
        with disk.held():
            neighbour.get_stuck()
            disk.await_write()
            victim.get_stuck()
            stuck = time.monotonic_ns()
            bystander.act()
            assert set(eventually(lambda: blockers(daemon, victim), "a sweep")) == {UNKNOWN}
            bystander.act()
            least = time.monotonic_ns() - stuck
        victim.finish()
        most, blamed = time.monotonic_ns() - began, blockers(daemon, victim)
        assert set(blamed) <= {UNKNOWN, *named(neighbour, victim)} and least <= blamed.total() <= most
        if is_in_proportion(blamed, {f"disk {neighbour.path}": work(LARGE), f"disk {victim.path}": work(PAGE)}):
            break


@pytest.mark.host_only
def test_the_parts_of_a_split_request_keep_their_owner(daemon, disk, turns):
    size = 8 << 20
    largest = int(Path(f"/sys/dev/block/{disk.number}/queue/max_sectors_kb").read_text()) << 10
    assert largest < size
    for actor in turns:
        victim = actor("victim", "write", disk.device, 0, size)
        queue_up(disk, victim)
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(victim)}
        if UNKNOWN not in blamed:
            break


@pytest.mark.host_only
def test_a_flush_is_of_the_cgroup_that_asked_for_it(daemon, disk, turns):
    for actor in turns:
        victim = actor("victim", "flush", disk.device)
        queue_up(disk, victim)
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(victim)}
        if UNKNOWN not in blamed:
            break


def test_writeback_is_of_the_cgroup_that_dirtied_the_pages(daemon, disk, turns):
    directory = disk.mount()
    copy = make_file(directory / "copy", LARGE)
    for actor in turns:
        dirtier, syncer = actor("dirtier", "dirty", copy, 0, LARGE), actor("syncer", "sync", directory)
        victim = actor("victim", "await", copy)
        dirtier.act()
        with disk.held():
            syncer.get_stuck()
            disk.await_write()
            victim.get_stuck()
        victim.finish()
        syncer.finish()
        # The syncer writes the file system's own blocks, but only after the dirtier's.
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(dirtier, syncer)}
        if set(blamed) == named(dirtier):
            break


@pytest.mark.host_only
def test_a_file_with_dirty_pages_of_two_cgroups_has_no_owner(daemon, disk, turns):
    for actor in turns:
        # The file is the device's own cache.
        dirtiers = [actor(f"dirtier{i}", "dirty", disk.device, i * LARGE, LARGE) for i in range(2)]
        for dirtier in dirtiers:
            dirtier.act()
        victim = actor("victim", "write", disk.device, 4 * LARGE)
        queue_up(disk, actor("syncer", "commit", disk.device), victim)
        blamed = blockers(daemon, victim)
        assert not named(*dirtiers) & set(blamed) and "disk /" not in blamed
        if set(blamed) == {UNKNOWN, *named(victim)}:
            break


@pytest.mark.host_only
def test_a_wait_for_the_journal_is_for_its_disk(daemon, disk, turns):
    directory = disk.mount()
    table, copy = make_file(directory / "table", PAGE), make_file(directory / "copy", LARGE)
    for actor in turns:
        neighbour, victim = actor("neighbour", "write", copy, 0, LARGE), actor("victim", "commit", table)
        with disk.held():
            neighbour.get_stuck()
            disk.await_write()
            victim.get_stuck("jbd2_log_wait_commit")
        victim.finish()
        neighbour.finish()
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(neighbour, victim)}
        if named(neighbour) <= set(blamed):
            break


def test_a_page_that_another_task_reads_and_one_that_was_evicted(daemon, disk, turns):
    directory = disk.mount()
    copy = make_file(directory / "copy", LARGE)
    for number, actor in enumerate(turns):
        table = make_file(directory / f"table{number}", LARGE)
        neighbour = actor("neighbour", "write", copy, 0, LARGE)
        reader, victim = actor("reader", "touch", table), actor("victim", "touch", table)
        queue_up(disk, neighbour, reader, victim)
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(neighbour, reader)}
        evictor = actor("evictor", "evict", table, 0, LARGE)
        evictor.act()
        if named(neighbour, reader) <= set(blamed) and run("fincore", "-no", "PAGES", table).stdout.strip() == "0":
            break
    again = [actor(f"again{i}", "touch", table) for i in range(2)]
    queue_up(disk, neighbour, *again)
    # On a host that is short of memory, a culprit may be inferred.
    assert [{name.split()[0] for name in blockers(daemon, reader)} for reader in again] == [{"memory"}] * 2


@pytest.mark.host_only
def test_a_crowd_folds_into_its_parent_and_a_hog_keeps_its_name(daemon, disk, turns):
    for actor in turns:
        hog = actor("hog", "write", disk.device, 0, LARGE)
        crowd = [actor(f"crowd/{i}", "write", disk.device, LARGE + 2 * i * PAGE) for i in range(40)]
        queue_up(disk, hog, *crowd, victim := actor("crowd/victim", "read", disk.device))
        family = f"disk {Path(victim.path).parent}/*"
        blamed = blockers(daemon, victim)
        assert set(blamed) <= {UNKNOWN, "disk other", family, *named(hog, victim, *crowd)}
        blamed["crowd"] = sum(blamed[name] for name in (family, *named(victim, *crowd)))
        if blamed[family] and is_in_proportion(blamed, {f"disk {hog.path}": work(LARGE), "crowd": 41 * work(PAGE)}):
            break


@pytest.mark.parametrize("action", ["ring", pytest.param("aio", marks=pytest.mark.host_only)])
def test_awaiting_events_is_blocked_only_while_own_io_is_in_flight(lab, daemon, disk, action):
    victim = Actor(lab, lab.cgroup(action), action, disk.device)
    with disk.held():
        victim.start()
        eventually(lambda: blockers(daemon, victim), "a sweep")
    eventually(lambda: not disk.writes_in_flight(), "the write")

    def sweep():
        """Returns once a whole sweep has begun and ended."""
        for _ in range(2):
            before = blockers(daemon, witness, ["stopped"]).total()
            eventually(lambda: blockers(daemon, witness, ["stopped"]).total() > before, "a sweep")
        return blockers(daemon, victim)

    witness = Actor(lab, lab.cgroup(f"{action}-witness"), "read", disk.device)
    freeze(witness.process)
    assert sweep() == sweep() and victim.process.poll() is None


@pytest.mark.host_only
def test_iowait_for_a_page_of_fuse_is_not_for_a_disk(lab, daemon):
    (mount := lab.tmp / "mount").mkdir()
    server = lab.spawn(BUILD / "programs/hang", make_file(lab.tmp / "file", LARGE), lab.tmp / "unused", mount)
    eventually(lambda: os.path.ismount(mount), "the mount")
    lab.callback(run, "umount", "--lazy", mount)
    readers = [Actor(lab, lab.cgroup(f"reader{i}"), "touch", mount / "file") for i in range(2)]
    freeze(server)
    try:
        readers[0].get_stuck("folio_wait_bit|request_wait_answer")
        readers[1].get_stuck("folio_wait_bit")
    finally:
        thaw(server)
    readers[1].finish()
    assert blockers(daemon, readers[1], ["other"]) and not blockers(daemon, readers[1])


@pytest.mark.host_only
def test_a_kernel_without_block_tracepoints_loses_only_the_division(lab, disk):
    daemon = lab.daemon("--sample-hz", 0,
                        prefix=["env", f"LD_PRELOAD={BUILD}/shims/lesser_kernel.so", "KERNEL_NO_PROGRAM=on_bio"])
    queue_up(disk, victim := Actor(lab, lab.cgroup("victim"), "write", disk.device))
    assert set(blockers(daemon, victim)) == {UNKNOWN} and "not finding who fills the disks" in daemon.log.read_text()


def enable_io(lab, cgroup):
    for parent in Path(lab.root.mount), lab.root.file("."), cgroup.file("."):
        (parent / "cgroup.subtree_control").write_text("+io")


@pytest.mark.guest_only
def test_a_large_request_that_outlasts_the_wait_has_its_share(lab, daemon, disk):
    """With the io controller, the victim's read does not queue behind the write."""
    enable_io(lab, lab.cgroup("apart"))
    neighbour = Actor(lab, lab.cgroup("apart/neighbour"), "write", disk.device, 0, LARGE)
    neighbour.act()

    def read():
        victim = Actor(lab, lab.cgroup(f"apart/{next(NUMBERS)}"), "read", disk.device)
        victim.act()
        assert set(blamed := blockers(daemon, victim)) <= {UNKNOWN, *named(neighbour, victim)}
        return is_in_proportion(blamed, {f"disk {neighbour.path}": work(LARGE), f"disk {victim.path}": work(PAGE)})

    with disk.held():
        neighbour.get_stuck()
        eventually(read, "a read that waits")
    neighbour.finish()


@pytest.mark.guest_only
def test_io_max_is_told_from_the_disk_and_names_the_cgroup_that_has_it(lab, daemon, disk):
    enable_io(lab, pod := lab.cgroup("pod"))
    sibling = Actor(lab, lab.cgroup("pod/sibling"), "write", disk.device, LARGE)
    for name, limited in ("own", lab.cgroup("pod/own")), ("child", pod):
        victim = Actor(lab, lab.cgroup(f"pod/{name}"), "read", disk.device)
        limited.file("io.max").write_text(f"{disk.number} rbps=2")
        try:
            victim.get_stuck()
            assert set(eventually(lambda: blockers(daemon, victim), "a sweep")) == {f"io.max {limited.path}"}
            queue_up(disk, sibling)
        finally:
            limited.file("io.max").write_text(f"{disk.number} rbps=max")
        victim.finish()
        assert set(blockers(daemon, victim)) <= {f"io.max {limited.path}", UNKNOWN, *named(victim, sibling)}
    assert {name.split()[0] for name in blockers(daemon, sibling)} == {"disk"}
