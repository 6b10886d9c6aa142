"""How exact the figures of block IO are, and what those of the host cost."""

import os
import tempfile
from pathlib import Path

from lab import BUILD, WORK, run
from rivals import report

MIB = 64
ROUNDS = 5
# Where each lies in /sys/block/*/stat, and its unit there.
FIELDS = {"read_bytes": ([2], 512), "written_bytes": ([6], 512), "reads": ([0], 1), "io_ns": ([3, 7], 10**6)}


def kernels_figures():
    disks = [list(map(int, (queue.parent / "stat").read_text().split())) for queue in Path("/sys/block").glob("*/mq")]
    return {name: unit * sum(disk[place] for disk in disks for place in places)
            for name, (places, unit) in FIELDS.items()}


def block_io(lab):
    """Direct reads, direct writes and writeback on the disk of /var/tmp, against the kernel's figures for all disks"""
    daemon, rounds = lab.daemon(), []
    file = lab.enter_context(tempfile.NamedTemporaryFile(dir="/var/tmp")).name
    write = "if=/dev/zero", f"of={file}", "bs=64k", f"count={16 * MIB}"
    loads = {"direct writes": ("written_bytes", *write, "oflag=direct"),
             "writeback": ("written_bytes", *write),
             "direct reads": ("read_bytes", f"if={file}", "of=/dev/null", "bs=4k", "iflag=direct")}
    for number in range(ROUNDS):
        start, before = daemon.snapshot(), kernels_figures()
        for name, (_, *words) in loads.items():
            run(WORK, "join", lab.cgroup(f"{number}/{name}"), "exec", "dd", *words)
            os.sync()
        end, after = daemon.snapshot(), kernels_figures()
        rounds.append({f"the host's {name} / the kernel's":
                       (end.of("system", name) - start.of("system", name)) / (after[name] - before[name])
                       for name in FIELDS}
                      | {f"{name}: the cgroup's bytes / dd's":
                         end.count(lab.cgroup(f"{number}/{name}"), field) / (MIB << 20)
                         for name, (field, *_) in loads.items()})
    for label in rounds[0]:
        report(label, [figures[label] for figures in rounds], 3)


def host_cost(lab):
    """What one reading of the host's pressure, memory and disks costs, after a second's sleep"""
    devices = len(Path("/proc/diskstats").read_text().splitlines())
    times = list(map(float, run(BUILD / "bench/host_cost").stdout.split()))
    report(f"microseconds, with {devices} block devices", times, 0)
