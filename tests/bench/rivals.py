"""The tools that are compared, and rounds in which they take turns."""

import os
import random
import re
import resource
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from lab import BUILD, run, stop

PERF = os.environ.get("PERF", "perf")
# For how long the parts measure that take turns by the clock.
PART_SECONDS = float(os.environ.get("BENCH_SECONDS", 100))
SOFTWARE = "cpu-clock,page-faults,minor-faults,cpu-migrations"
COUNTING = "--sample-hz", 0, "--no-waits"
# As the daemon runs after its first minute, unless the kernel hides switches.
ONE_HOOK = "env", f"LD_PRELOAD={BUILD}/shims/lesser_kernel.so", "KERNEL_NO_TRACEPOINT=sched_exit_tp"


def has_bpf_counters():
    done = subprocess.run([PERF, "stat", "-a", "--bpf-counters", "--for-each-cgroup", "/", "-e", "cs", "true"],
                          capture_output=True)
    return done.returncode == 0


def under_daemon(lab, command, *flags, prefix=()):
    daemon = lab.daemon(*flags, prefix=prefix)
    try:
        return run(*command).stdout
    finally:
        stop(daemon.process)


def rivals(lab, command, events, names):
    """For each name, a function that runs `command` under that tool and returns its output."""
    perf = PERF, "stat", "-a", "-o", os.devnull, "-e", events, "--for-each-cgroup", f"^{lab.root.path[1:]}"
    known = {
        "bare": lambda: run(*command).stdout,
        "empty program": lambda: run(BUILD / "bench/with_bpf", "empty", *command).stdout,
        "counting": lambda: under_daemon(lab, command, "-e", events, *COUNTING),
        "counting, one hook": lambda: under_daemon(lab, command, "-e", events, *COUNTING, prefix=ONE_HOOK),
        "waits": lambda: under_daemon(lab, command, "-e", events, "--no-blocked", "--no-replies"),
        "everything": lambda: under_daemon(lab, command, "-e", events),
        "perf --bpf-counters": lambda: run(*perf, "--bpf-counters", *command).stdout,
        "perf": lambda: run(*perf, *command).stdout,
    }
    return {name: known[name] for name in names if name != "perf --bpf-counters" or has_bpf_counters()}


def interleave(contenders, blocks, rounds):
    """Each contender's best figure in each block of shuffled rounds. Noise only ever adds time, and it comes
    in spells, so the rounds are dealt to the blocks in turn."""
    shuffler, results = random.Random(1), [dict.fromkeys(contenders, float("inf")) for _ in range(blocks)]
    for best in results * rounds:
        for name in shuffler.sample(list(contenders), len(contenders)):
            best[name] = min(best[name], float(contenders[name]()))
    return results


def bracket(contenders, blocks, rounds, tolerance=0.015):
    """Like interleave(), for small differences. A busy neighbour slows everything by some part for a while, so
    each run is taken relative to the bare ones around it, and repeated unless those agree. A block has medians."""
    shuffler, bare = random.Random(1), [float(contenders["bare"]())]
    ratios = {name: [] for name in contenders if name != "bare"}
    while wanting := [name for name in ratios if len(ratios[name]) < blocks * rounds]:
        figure = float(contenders[name := shuffler.choice(wanting)]())
        bare.append(float(contenders["bare"]()))
        if abs(bare[-1] / bare[-2] - 1) < tolerance:
            ratios[name].append(figure / statistics.mean(bare[-2:]))
    return [{"bare": min(bare)} | {name: min(bare) * statistics.median(ratios[name][block::blocks]) for name in ratios}
            for block in range(blocks)]


def alternate(contenders, seconds, blocks=5):
    """Like bracket(), for turns that are too long to repeat until the bare ones agree. It ends after `seconds`."""
    end, bare = time.monotonic() + seconds, [contenders["bare"]()]
    ratios = {name: [] for name in contenders if name != "bare"}
    while True:
        for name in ratios:
            figure = contenders[name]()
            bare.append(contenders["bare"]())
            ratios[name].append(figure / statistics.mean(bare[-2:]))
        if time.monotonic() > end:
            break
    usual, blocks = statistics.median(bare), min(blocks, *map(len, ratios.values()))
    return [{"bare": usual} | {name: usual * statistics.median(ratios[name][block::blocks]) for name in ratios}
            for block in range(blocks)]


def report(label, values, digits=2):
    """Prints the median and the range."""
    values = sorted(values)
    middle, low, high = (f"{value:.{digits}f}" for value in (statistics.median(values), values[0], values[-1]))
    print(f"  {label:<62} {middle:>9}" + (f"  ({low} to {high})" if len(values) > 1 else ""), flush=True)


def cpu_seconds(pid):
    """Of a process and of its children, with the threads and children that have ended."""
    children = run("sh", "-c", f"pgrep -P {pid} || true").stdout.split()
    try:
        own = time.clock_gettime(~int(pid) << 3 | 2)  # as clock_getcpuclockid() makes it
        ended = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
    except OSError:
        return 0
    return own + ended / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def descriptors(daemon):
    """What the kernel says of each. A client's may be closed meanwhile."""
    for path in Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            yield path.read_text()


def sampler_seconds(daemon):
    """The time in the daemon's sampling program, while something keeps BPF statistics on."""
    return sum(int(re.search(r"run_time_ns:\s+(\d+)", text)[1])
               for text in descriptors(daemon) if "prog_type:\t7\n" in text) / 1e9


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def drain(daemon, route):
    with daemon.connect() as client:
        client.sendall(f"GET {route} HTTP/1.0\r\n\r\n".encode())
        piece = bytearray(1 << 20)
        while client.recv_into(piece):
            pass
