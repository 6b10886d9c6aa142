"""What a context switch costs."""

import json
import shlex
import statistics

from lab import BUILD, LAST_CPU, WORK, run
from rivals import COUNTING, SOFTWARE, bracket, interleave, report, rivals, under_daemon

BLOCKS, ROUNDS, TURNS = 5, 9, 4000
BESIDE_PERF = "bare", "counting", "waits", "everything", "perf --bpf-counters"


def relay(a, b):
    return WORK, "pin", LAST_CPU, "relay", a, b, TURNS, 0


def report_added(blocks):
    report("bare at its best, ns", [blocks[0]["bare"]], 0)
    for name in list(blocks[0])[1:]:
        report(f"{name}: added ns", [block[name] - block["bare"] for block in blocks], 0)


def report_ratios(blocks, names, rival):
    for name in names if rival in blocks[0] else ():
        report(f"{name} / {rival}",
               [(block[name] - block["bare"]) / (block[rival] - block["bare"]) for block in blocks])


def report_run_times(lab, work, events, names):
    """As the kernel times them: inside the programs, and without the way there."""
    command = BUILD / "bench/with_bpf", "statistics", "sh", "-ec", \
        f"/usr/sbin/bpftool -j prog; echo; {shlex.join(map(str, work))} >/dev/null; /usr/sbin/bpftool -j prog"

    def nanoseconds(rival):
        before, after = (sum(program.get("run_time_ns", 0) for program in json.loads(line))
                         for line in rival().splitlines() if line)
        return (after - before) / (2 * TURNS)

    blocks = interleave({name: lambda rival=rival: nanoseconds(rival)
                         for name, rival in rivals(lab, command, events, names).items()}, BLOCKS, 3)
    for name in blocks[0]:
        report(f"{name}: ns inside BPF programs", [block[name] for block in blocks], 0)


def compare_with_perf(lab, events, names):
    work = relay(lab.cgroup("a/b/c/x"), lab.cgroup("a/b/d/y"))
    report_added(blocks := bracket(rivals(lab, work, events, names), BLOCKS, ROUNDS))
    report_ratios(blocks, [name for name in names[1:] if not name.startswith("perf")], "perf --bpf-counters")
    return work


def switch(lab):
    """A switch between two cgroups at depth 5, with four software events"""
    work = compare_with_perf(lab, SOFTWARE, (*BESIDE_PERF, "perf"))
    report_run_times(lab, work, SOFTWARE, ("empty program", *BESIDE_PERF[1:]))


def reads(lab):
    """The same with four events that only a read can tell: cycles, or without a PMU the time stamp counter"""
    daemon = lab.daemon("-e", "cycles", *COUNTING)
    has_pmu = daemon.snapshot().events["cycles"]["status"] == "counted"
    daemon.terminate()
    events = ",".join(f"{'cpu/cpu-cycles' if has_pmu else 'msr/tsc'},name=read{number}/" for number in range(4))
    compare_with_perf(lab, events, (*BESIDE_PERF, "counting, one hook"))


def inside(lab):
    """A switch inside one cgroup"""
    work = relay(lab.cgroup("a"), lab.cgroup("a"))
    names = "bare", "empty program", "counting", "counting, one hook", "waits", "everything"
    report_added(blocks := bracket(rivals(lab, work, SOFTWARE, names), BLOCKS, 2 * ROUNDS))
    report_ratios(blocks, names[2:4], "empty program")


def growth(lab):
    """The whole cost of a switch, counting only, as the tree grows"""
    def cost(*command):
        return lambda: under_daemon(lab, command, "-e", SOFTWARE, *COUNTING)

    deep = lab.cgroup("/".join("d" * 28))
    pairs = {1: relay(lab.root, lab.cgroup("e")), 30: relay((deep / "x").make(), (deep / "y").make())}
    blocks = interleave({depth: cost(*pair) for depth, pair in pairs.items()}
                        | {-depth: lambda pair=pair: run(*pair).stdout for depth, pair in pairs.items()}, 5, 6)
    report("depth 30 / depth 1 and 2", [block[30] / block[1] for block in blocks])
    report("the same without cgprofd", [block[-30] / block[-1] for block in blocks])
    few = statistics.median(block[1] for block in blocks)
    many, ring = lab.numbered("many", 10000), ("taskset", "-c", LAST_CPU, BUILD / "workloads/ring")
    blocks = interleave({"pair": cost(*relay(many / 0, many / 9999))}, 5, 6)
    report("two busy cgroups: among 10,000 / among 30", [block["pair"] / few for block in blocks])
    blocks = interleave({count: cost(*ring, many, count, 10000, 12) for count in (10, 10000)}
                        | {-count: lambda count=count: run(*ring, many, count, 10000, 12).stdout
                           for count in (10, 10000)}, 3, 1)
    report("10,000 processes taking turns: in 10,000 cgroups / in 10", [block[10000] / block[10] for block in blocks])
    report("the same without cgprofd", [block[-10000] / block[-10] for block in blocks])
