"""The time that a hypervisor takes. No test can make one do so. Instead the daemon gets a BTF by which the kernel's
steal clock lies where the run queue has another counter."""

import struct
from pathlib import Path

import pytest

from lab import CGPROFD, LAST_CPU, eventually, run
from made_hosts import host_with
from victims import in_one_wait, rounds

BTF = "/sys/kernel/btf/vmlinux"
CLOCKS = "prev_steal_time", "prev_steal_time_rq"
STRUCT = 4
MEMBER = struct.Struct("III")


def members_of_run_queue(btf):
    """Where the record of each member lies, by its name."""
    header, types, _, strings, _ = struct.unpack_from("5I", btf, 4)

    def name_at(place):
        start = header + strings + MEMBER.unpack_from(btf, place)[0]
        return btf[start:btf.index(0, start)].decode()

    name, place = struct.pack("I", btf.index(b"\0rq\0", header + strings) + 1 - header - strings), header + types
    while True:
        place = btf.index(name, place + 1)
        info = MEMBER.unpack_from(btf, place)[1]
        if place % 4 == 0 and info >> 24 & 31 == STRUCT:
            return {name_at(at): at for at in (place + MEMBER.size * (1 + n) for n in range(info & 0xffff))}


def steal_clock_at(lab, counter):
    """A prefix for a command. With no counter, the kernel seems to have no steal clock."""
    btf = bytearray(Path(BTF).read_bytes())
    members = members_of_run_queue(btf)
    for place in (members[name] for name in CLOCKS if name in members):
        name, kind, offset = MEMBER.unpack_from(btf, place)
        if counter:
            MEMBER.pack_into(btf, place, name, kind, MEMBER.unpack_from(btf, members[counter])[2])
        else:
            MEMBER.pack_into(btf, place, name + 1, kind, offset)
    return host_with(lab, {BTF: bytes(btf)})


def test_each_stolen_nanosecond_is_charged_once_and_blamed_on_no_cgroup(lab):
    """One is stolen at each context switch."""
    daemon = lab.daemon("--sample-hz", 0, prefix=steal_clock_at(lab, "nr_switches"))
    for victim in rounds(lab, daemon):
        pair = [*map(victim.beside, ["ping", "pong"])]
        lab.work("pin", LAST_CPU, "relay", *pair, 500, 0)
    victim.assert_blames(*pair)
    for cgroup in pair:
        assert victim.seen.count(cgroup, "stolen_ns") == victim.seen.count(cgroup, "switches") >= 499
        assert victim.blame_on(cgroup) <= victim.seen.count(cgroup, "cpu_ns") - victim.seen.count(cgroup, "stolen_ns")
    assert victim.blamed["stolen"] >= sum(victim.last_look.count(cgroup, "stolen_ns") for cgroup in pair)


@pytest.mark.host_only
def test_a_wait_that_has_not_ended_has_its_stolen_part(lab):
    daemon = lab.daemon("--sample-hz", 0, prefix=steal_clock_at(lab, "nr_switches"))

    def stolen_wait():
        row = victim.look().by_path[victim.cgroup.path][0]
        return sum(culprit["wait_ns"] for culprit in row["delayed_by"] if culprit["kind"] == "stolen")

    for victim in rounds(lab, daemon):
        with in_one_wait(lab, victim):
            before = stolen_wait()
            lab.work("pin", LAST_CPU, "relay", *map(victim.beside, ["ping", "pong"]), 500, 0)
            eventually(lambda: stolen_wait() >= before + 998, "the stolen part")


@pytest.mark.host_only
def test_no_more_is_stolen_than_has_passed(lab):
    """All time is stolen, and the news of it comes as late as the scheduler reads its clock."""
    daemon = lab.daemon("--sample-hz", 0, prefix=steal_clock_at(lab, "clock"))
    many, ping, pong = lab.numbered("many", 50), lab.cgroup("ping"), lab.cgroup("pong")
    lab.work("pin", LAST_CPU, "tour", many, 50, 2, "relay", ping, pong, 500, 0)
    seen = daemon.snapshot()
    assert seen.count(ping, "stolen_ns") > 0
    for usage in seen.document["system"], *(row["self"] for row in seen.rows):
        assert usage["stolen_ns"] <= usage["cpu_ns"]


@pytest.mark.host_only
def test_without_a_steal_clock_the_column_is_absent(lab):
    prefix = steal_clock_at(lab, None)
    daemon = lab.daemon("--sample-hz", 0, prefix=prefix)
    system = daemon.snapshot().document["system"]
    assert system.get("stolen_ns") is None and "wait_ns" in system
    assert daemon.get("/healthz") == b"ok\n"
    assert "CONFIG_PARAVIRT" in run(*prefix, CGPROFD, "check").stdout
