"""What the memory figures cost, in a guest whose clock advances by 1 ns for each instruction."""

import gzip
import re
import shlex

import packages
from guest import Guest, script
from lab import Snapshot
from rivals import report

FIELDS = {"": "bytes", "anon ": "anon_bytes", "file ": "cache_bytes"}


def whole_ns(text):
    return 1000 * int(re.search(r"usage_usec (\d+)", text)[1])


def main_thread_ns(text):
    return int(text.splitlines()[-1].split()[0])


def cpu_percent(outcome, name, cpu_ns=whole_ns):
    before, after = (outcome.text(f"{name}.{when}") for when in ("from", "to"))
    return (cpu_ns(after) - cpu_ns(before)) / (float(after.split()[0]) - float(before.split()[0])) / 1e7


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
    for work, cpu_ns in ("reading them", main_thread_ns), ("reading them and writing their history", whole_ns):
        report(f"{work}, % of a CPU",
               [cpu_percent(outcome, "with", cpu_ns) - cpu_percent(outcome, "without", cpu_ns)], 3)
    report("the whole daemon, % of a CPU", [cpu_percent(outcome, "with")], 3)
    report("atop, % of a CPU", [cpu_percent(outcome, "atop")], 3)
    report("difference from the kernel's files, %", list(errors(outcome)))
