"""The host's pressure, memory and disks, against the kernel's own files."""

import csv
import json
import os
from pathlib import Path

import pytest

from held_disk import HeldDisk
from lab import CGPROFD, eventually, run
from top import Top
from windows import between, next_second

# Each figure's place in /sys/block/NAME/stat, and the kernel's unit.
DISK_FIELDS = {"reads": (0, 1), "read_bytes": (2, 512), "read_ns": (3, 10**6), "writes": (4, 1),
               "written_bytes": (6, 512), "write_ns": (7, 10**6), "busy_ns": (9, 10**6)}


def kernel_sums(disk):
    fields = Path(f"/sys/block/{disk}/stat").read_text().split()
    sums = {name: int(fields[place]) * unit for name, (place, unit) in DISK_FIELDS.items()}
    for resource in "cpu", "memory", "io":
        for line in Path(f"/proc/pressure/{resource}").read_text().splitlines():
            sums[f"{resource}_{line[:4]}_ns"] = 1000 * int(line.rpartition("=")[2])
    del sums["cpu_full_ns"]
    return sums


def disk_in(use, name):
    return next((disk for disk in use["disks"] if disk["name"] == name), dict.fromkeys(DISK_FIELDS, 0))


def bracket(daemon, disk):
    """The kernel's sums, the daemon's, and the kernel's again. The daemon gives pressure that it has only just read
    again, so this waits for a new reading."""
    def use():
        return daemon.snapshot().document["host_use"]

    before, old = kernel_sums(disk), use()["pressure"]["measured_ns"]
    fresh = eventually(lambda: (new := use())["pressure"]["measured_ns"] > old and new, "a new reading")
    return before, fresh["pressure"] | disk_in(fresh, disk), kernel_sums(disk)


def write(disk, count):
    run("dd", "if=/dev/zero", f"of={disk.device}", "bs=4096", f"count={count}", "oflag=direct")


def test_the_figures_are_the_kernels_in_every_view(lab):
    disk = HeldDisk(lab)
    name, history = Path(disk.device).name, lab.tmp / "history"
    daemon = lab.daemon("--sample-hz", 0, "--history", history)
    since = next_second(daemon)
    first = bracket(daemon, name)
    write(disk, 300)
    run("dd", f"if={disk.device}", f"of={os.devnull}", "bs=8192", "count=70", "iflag=direct")
    last = bracket(daemon, name)
    for figure in first[0]:
        assert last[0][figure] - first[2][figure] <= last[1][figure] - first[1][figure] <= \
            last[2][figure] - first[0][figure], figure
    assert daemon.metrics()[f'cgprofd_disk_writes_total{{disk="{name}",stacked="true"}}'] == 300
    window = between(since, next_second(daemon))
    daemon.terminate()

    use = json.loads(run(CGPROFD, "--dump", "--history", history, "--json", *window).stdout)["host_use"]
    assert [disk_in(use, name)[figure] for figure in ("writes", "written_bytes", "reads", "read_bytes")] == \
        [300, 300 * 4096, 70, 70 * 8192]
    assert f"MemTotal: {use['memory']['total_bytes'] // 1024} kB" in " ".join(Path("/proc/meminfo").read_text().split())
    assert 0 < use["memory"]["least_available_bytes"] <= use["memory"]["available_bytes"] < use["memory"]["total_bytes"]
    rows = csv.DictReader(run(CGPROFD, "timeline", "--history", history, "--disk", name, "--csv", *window)
                          .stdout.splitlines())
    assert sum(int(row["writes"]) for row in rows) == 300


@pytest.mark.host_only
def test_people_see_the_host_and_are_told_of_mistakes(lab):
    disk = HeldDisk(lab)
    name, daemon = Path(disk.device).name, lab.daemon("--sample-hz", 0)
    write(disk, 1)
    eventually(lambda: "\nHost pressure: cpu " in daemon.client("--dump").stdout, "a second reading of pressure")
    assert f"\n{name}* " in daemon.client("--dump", "--host").stdout
    assert f",false,{name},true,0,4096,0,1," in daemon.client("--dump", "--host", "--csv").stdout
    assert "PRESSURE" in daemon.client("timeline", "--host").stdout
    assert "WRITES/S" in daemon.client("timeline", "--disk", disk.device).stdout
    assert name in daemon.client("timeline", "--disk", "sdzz", status=1).stderr
    assert "not about a cgroup" in daemon.client("timeline", "--host", "/", status=2).stderr
    top = Top(lab, daemon.socket)
    top.shows(r"pressure cpu \S+ mem \S+ io \S+ \S+ avail")
    top.press("H")
    top.shows("Host memory: ")


@pytest.mark.host_only
def test_pressure_that_the_kernel_lacks_is_absent(lab):
    hide = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc/pressure && exec "$@"', "sh"
    daemon = lab.daemon("--sample-hz", 0, prefix=hide)
    assert daemon.snapshot().document["host_use"].keys() == {"memory", "disks_measured_ns", "disks"}
    assert not [series for series in daemon.metrics() if "pressure" in series]
    shown = daemon.client("--dump", "--host")
    assert "pressure" not in shown.stdout and "pressure was not measured" in shown.stderr
