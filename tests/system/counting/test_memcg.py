"""Each cgroup's memory, beside the kernel's files. Only a guest is sure to have that controller on cgroup v2."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from held_disk import SIZE, HeldDisk
from lab import BUILD, CGPROFD, PATIENCE, Snapshot, eventually, run, stop

MIB = 1 << 20
QUICK_START = "--no-waits", "--no-replies"


def hand_down(*cgroups, change="+memory"):
    for cgroup in cgroups:
        Path(str(cgroup), "cgroup.subtree_control").write_text(change)


def resident(lab, cgroup, mib):
    return lab.spawn(BUILD / "workloads/resident", cgroup, mib << 10, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                     bufsize=0)


def filled(process):
    assert process.stdout.readline() == b"done\n"
    return process


def memory(daemon, cgroup, query=""):
    return daemon.snapshot(query).by_path[cgroup.path][0].get("memory", {})


def statistics(cgroup):
    return {name: int(value) for name, value in map(str.split, cgroup.file("memory.stat").read_text().splitlines())}


def kernels(cgroup):
    counted = statistics(cgroup)
    return {"bytes": int(cgroup.file("memory.current").read_text()), "anon_bytes": counted["anon"],
            "cache_bytes": counted["file"], "swap_bytes": int(cgroup.file("memory.swap.current").read_text()),
            "refaults": counted["workingset_refault_anon"] + counted["workingset_refault_file"]}


def agreed(daemon, cgroup, **least):
    """Waits until cgprofd's figures are the kernel's, and reach those that are given."""
    def agrees():
        ours, theirs = memory(daemon, cgroup), kernels(cgroup)
        print(cgroup.path, ours, theirs)
        return theirs.items() <= ours.items() and all(ours[name] >= value for name, value in least.items()) and ours

    return eventually(agrees, f"the kernel's figures of {cgroup.path}", pause=0.25)


def add_swap(lab):
    disk = HeldDisk(lab)
    # Otherwise the disk's own pages would be charged to the cgroup that swaps.
    Path(disk.memory).write_bytes(bytes(SIZE))
    run("mkswap", disk.device)
    run("swapon", disk.device)
    lab.callback(run, "swapoff", disk.device)


@pytest.fixture
def pod(lab):
    hand_down(lab.root.mount, lab.root, made := lab.cgroup("pod"))
    return made


@pytest.mark.guest_only
def test_the_figures_are_the_kernels_through_limits_and_swap(lab, pod):
    add_swap(lab)
    app, inner = lab.cgroup("pod/app"), lab.cgroup("pod/app/inner")
    pod.file("memory.max").write_text("64M")
    app.file("memory.max").write_text("96M")
    process = filled(resident(lab, inner, 12))
    run("sh", "-c", f"echo 0 >{inner}/cgroup.procs; exec head -c 3M /dev/zero >{lab.tmp}/cached")
    daemon = lab.daemon(*QUICK_START)
    assert agreed(daemon, app, anon_bytes=12 * MIB, cache_bytes=3 * MIB)["limit_bytes"] == 64 * MIB
    assert agreed(daemon, pod)["limit_bytes"] == 64 * MIB
    assert "limit_bytes" not in memory(daemon, lab.root)
    assert memory(daemon, inner) == {}, "its parent has not enabled the controller"
    host = daemon.snapshot().by_path["/"][0]["memory"]
    total = 1024 * int(re.search(r"MemTotal: *(\d+)", Path("/proc/meminfo").read_text())[1])
    assert 15 * MIB <= host["anon_bytes"] + host["cache_bytes"] and 15 * MIB <= host["bytes"] < total

    # No task of the pod runs for these two changes.
    pod.file("memory.max").write_text("max")

    def is_swapped_out():
        app.file("memory.high").write_text("5M")
        return int(app.file("memory.current").read_text()) < 6 * MIB

    # A lowered memory.max would kill the task if the swap were slow.
    eventually(is_swapped_out, "the pages to be swapped out")
    app.file("memory.max").write_text("6M")
    app.file("memory.high").write_text("max")
    assert agreed(daemon, app, swap_bytes=9 * MIB)["limit_bytes"] == 6 * MIB
    assert "limit_bytes" not in agreed(daemon, pod, swap_bytes=9 * MIB)

    app.file("memory.max").write_text("max")
    process.stdin.write(b".")
    filled(process)
    assert "limit_bytes" not in agreed(daemon, app, anon_bytes=12 * MIB, refaults=1)

    hand_down(pod, change="-memory")
    eventually(lambda: "bytes" not in memory(daemon, app), "the figures to end with the controller")


@pytest.mark.guest_only
def test_a_spike_between_two_readings_is_the_peak_even_of_a_removed_cgroup(lab, pod):
    earlier, spiky, killed = (lab.cgroup(f"pod/{name}") for name in ("earlier", "spiky", "killed"))
    stop(filled(resident(lab, earlier, 16)))
    killed.file("memory.max").write_text("8M")
    daemon = lab.daemon(*QUICK_START)
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    stop(filled(resident(lab, spiky, 16)))
    assert resident(lab, killed, 16).wait(PATIENCE) == -signal.SIGKILL
    peaks = {cgroup: int(cgroup.file("memory.peak").read_text()) for cgroup in (earlier, spiky, killed)}
    os.rmdir(str(killed))
    daemon.process.send_signal(signal.SIGCONT)

    agreed(daemon, spiky)
    for query in "", "?since=-10m":
        assert memory(daemon, spiky, query)["peak_bytes"] == peaks[spiky] >= 16 * MIB
        assert memory(daemon, killed, query)["peak_bytes"] == peaks[killed] >= 8 * MIB
        assert not memory(daemon, killed, query).get("bytes")
        assert memory(daemon, earlier, query)["peak_bytes"] < peaks[earlier], "that was before the daemon started"
    later = memory(daemon, spiky, "?seconds=100ms")
    assert later["bytes"] <= later["peak_bytes"] < peaks[spiky], "a window has a peak of its own"


@pytest.mark.guest_only
def test_a_command_without_a_daemon_has_the_memory_of_an_idle_cgroup(lab, pod):
    filled(resident(lab, app := lab.cgroup("pod/app"), 8))
    seen = Snapshot(run(CGPROFD, "--dump", "--format", "json", "--duration", "100ms").stdout)
    assert seen.by_path[app.path][0]["memory"]["bytes"] >= 8 * MIB


@pytest.mark.host_only
def test_there_are_figures_exactly_if_the_controller_is_in_cgroup_v2(lab):
    is_there = "memory" in Path(lab.root.mount, "cgroup.controllers").read_text().split()
    assert any("memory" in row for row in lab.daemon("--sample-hz", 0).snapshot().rows) == is_there
    checked = subprocess.run([CGPROFD, "check"], capture_output=True, text=True).stdout
    assert ("the memory controller is not" in checked) != is_there
