"""What the memory figures cost, in a guest whose clock advances by 1 ns for each instruction."""

import gzip
import re
import shlex

import packages
from guest import Guest, script
from lab import Snapshot
from rivals import report

FIELDS = {"": "bytes", "anon ": "anon_bytes", "file ": "cache_bytes"}


def cpu_percent(outcome, name):
    (began, before), (ended, after) = (
        (float(text.split()[0]), int(re.search(r"usage_usec (\d+)", text)[1]))
        for text in (outcome.text(f"{name}.{when}") for when in ("from", "to")))
    return (after - before) / (ended - began) / 1e4


def errors(outcome):
    """In percent, for each figure that the guest has read from the kernel's files."""
    rows = Snapshot(gzip.decompress(outcome.files["still.json.gz"])).by_path
    for path, name, value in re.findall(r"^(.*)/memory\.\w+:(\D*)(\d+)$", outcome.text("files"), re.M):
        yield 100 * abs(rows[f"/{path}"][0]["memory"][FIELDS[name]] - int(value)) / max(int(value), 1)


def memory_figures(lab):
    """Memory figures with 10,000 cgroups of which 100 run, beside atop at 1 s, on an emulated Linux 6.12"""
    atop = packages.unpacked("atop", "amd64", ["atop"]) / "usr/bin/atop"
    outcome = Guest("memory-cost", f"ATOP={shlex.quote(str(atop))}\n" + script("memory_cost"), kernel="6.12",
                    sealed=True, own_time=True, tools=(str(atop),), memory="1536M").run()
    outcome.assert_passed()
    costs = {name: cpu_percent(outcome, name) for name in ("with", "without", "atop")}
    report("the memory figures, % of a CPU", [costs["with"] - costs["without"]], 3)
    report("the daemon with them, % of a CPU", [costs["with"]], 3)
    report("atop, % of a CPU", [costs["atop"]], 3)
    report("difference from the kernel's files, %", list(errors(outcome)))
