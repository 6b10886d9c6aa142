"""What it costs to notice marks."""

import json
import time

from lab import BUILD, WORK, run
from rivals import cpu_seconds, report

SWEEPS = 10


def run_times(daemon):
    """The nanoseconds and the runs of each of its BPF programs so far."""
    ids = daemon.programs()
    return {program["name"]: (program.get("run_time_ns", 0), program.get("run_cnt", 0))
            for program in json.loads(run("bpftool", "--json", "prog").stdout) if str(program["id"]) in ids}


def mark_cost(lab):
    """The BPF programs for marks, as the kernel times them, and the daemon during a storm"""
    def added(name, before):
        return [now - then for now, then in zip(run_times(daemon)[name], before[name])]

    lab.numbered("many", 1000)
    daemon = lab.daemon("--sample-hz", 0, prefix=(BUILD / "bench/with_bpf", "statistics"))
    before, began, used = run_times(daemon), time.monotonic(), cpu_seconds(daemon.process.pid)
    time.sleep(SWEEPS)
    seconds = time.monotonic() - began
    report("% of a CPU for the walk of limits, at its full pace", [added("sweep_limits", before)[0] / seconds / 1e7], 3)
    report("% of a CPU for the daemon, at rest", [100 * (cpu_seconds(daemon.process.pid) - used) / seconds])

    before = run_times(daemon)
    lab.work("join", lab.cgroup("execs"), "exec", "sh", "-c", f"for _ in $(seq 2000); do {WORK}; done")
    for name, what in ("on_exec", "an exec"), ("on_exit", "an exit"), ("on_signal", "a signal"):
        ns, runs = added(name, before)
        report(f"ns for {what}", [ns / runs], 0)

    before, began, used = run_times(daemon), time.monotonic(), cpu_seconds(daemon.process.pid)
    lab.work("join", lab.cgroup("storm"), "crashes", 20000)
    seconds = time.monotonic() - began
    report("% of a CPU for the daemon, in a storm", [100 * (cpu_seconds(daemon.process.pid) - used) / seconds])
    report("crashes a second", [20000 / seconds], 0)
    ns, runs = added("on_exit", before)
    report("ns for a crash", [ns / runs], 0)
