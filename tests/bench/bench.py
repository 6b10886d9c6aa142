"""What cgprofd costs, beside perf. Each figure is a median with its range. Run it as root on a quiet host."""

import http.client
import os
import platform
import re
import resource
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from folded import STACKS, held, profile
from go_frames import go
from lab import BUILD, LAST_CPU, TICK, WORK, Lab, run, status_of, stop
from names import names
from past import explain, month, recording, tenfold
from pages import day_page, hour_report, zoom
from python_frames import python
from java_frames import java
from node_frames import node
from php_frames import php
from ruby_frames import ruby
from rivals import (COUNTING, PERF, SOFTWARE, children_seconds, cpu_seconds, drain, has_bpf_counters, interleave,
                    report, rivals, sampler_seconds, seconds, under_daemon)

ALL = "bare", "empty program", "counting", "everything", "perf --bpf-counters", "perf"


def relay(a, b):
    return WORK, "pin", LAST_CPU, "relay", a, b, 6000, 0


def report_added(blocks, unit, digits=0):
    report(f"bare, {unit}", [block["bare"] for block in blocks], digits)
    for name in list(blocks[0])[1:]:
        report(f"{name}: added {unit}", [block[name] - block["bare"] for block in blocks], digits)


def report_against_perf(blocks):
    report_added(blocks, "ns")
    for name in {"counting", "everything"} & blocks[0].keys() if "perf --bpf-counters" in blocks[0] else ():
        report(f"{name} / perf --bpf-counters",
               [(block[name] - block["bare"]) / (block["perf --bpf-counters"] - block["bare"]) for block in blocks])


def switch(lab):
    """A switch between two cgroups at depth 5, with four software events"""
    work = relay(lab.cgroup("a/b/c/x"), lab.cgroup("a/b/d/y"))
    report_against_perf(interleave(rivals(lab, work, SOFTWARE, ALL), 5, 4))


def reads(lab):
    """The same with events that have no shortcut"""
    wanted = ["cycles", "instructions", "msr/tsc/", TICK, "sched:sched_process_exec", "msr/tsc,name=tsc2/"]
    present = [event for event in wanted
               if Path("/sys/bus/event_source/devices/msr").exists() or not event.startswith("msr")]
    seen = lab.daemon("-e", ",".join(present), *COUNTING)
    events = [event for event, state in zip(present, seen.snapshot().events.values()) if state["status"] == "counted"]
    stop(seen.process)
    print("  " + " ".join(events[:4]))
    work = relay(lab.cgroup("a/b/c/x"), lab.cgroup("a/b/d/y"))
    chosen = "bare", "counting", "everything", "perf --bpf-counters"
    report_against_perf(interleave(rivals(lab, work, ",".join(events[:4]), chosen), 5, 3))


def inside(lab):
    """A switch inside one cgroup"""
    work = relay(lab.cgroup("a"), lab.cgroup("a"))
    blocks = interleave(rivals(lab, work, SOFTWARE, ALL[:4]), 5, 6)
    report_added(blocks, "ns")
    for name in "empty program", "counting":
        report(f"{name}: added % of bare", [100 * (block[name] / block["bare"] - 1) for block in blocks], 1)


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


def read_whole(daemon, route):
    """Fails on a refusal or a cut reply. The last of a crowd waits for all the others."""
    connection = http.client.HTTPConnection("localhost")
    with daemon.connect() as connection.sock:
        connection.sock.settimeout(600)
        connection.request("GET", route)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        while reply.read(1 << 20):
            pass


def map_mib(daemon):
    fdinfo = [path.read_text() for path in Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir()]
    maps = {re.search(r"map_id:\s+(\d+)", text)[1]: int(re.search(r"memlock:\s+(\d+)", text)[1])
            for text in fdinfo if "map_type" in text}
    return sum(maps.values()) / 2**20


def scrape(lab):
    """/metrics with active cgroups and four events, sampling off"""
    daemon = lab.daemon("-e", f"{TICK},page-faults,minor-faults,cpu-migrations", "--sample-hz", 0)
    lab.work("tour", many := lab.numbered("many", 10000), 10000, 1)
    (lab.tmp / "files").write_text("\n".join(f"{many / n}/cpu.stat" for n in range(10000)))
    blocks = interleave({"scrape": lambda: seconds(lambda: drain(daemon, "/metrics")),
                         "cat": lambda: seconds(lambda: run("xargs", "-a", lab.tmp / "files", "cat"))}, 5, 2)
    small_time, small_memory = statistics.median(block["scrape"] for block in blocks), daemon.resident_mib()
    report("10,000: ms", [1000 * block["scrape"] for block in blocks], 1)
    report("10,000: scrape / cat of every cpu.stat", [block["scrape"] / block["cat"] for block in blocks], 3)
    report("10,000: resident MiB", [small_memory], 1)
    report("10,000: kernel MiB in BPF maps", [map_mib(daemon)], 1)
    more = lab.numbered("more", 90000)
    lab.work("tour", more, 90000, 1)
    times = [min(seconds(lambda: drain(daemon, "/metrics")) for _ in range(2)) for _ in range(5)]
    report("100,000 / 10,000: scrape time", [large / small_time for large in times], 1)
    report("100,000 / 10,000: resident memory", [daemon.resident_mib() / small_memory], 1)
    report("100,000: kernel MiB in BPF maps", [map_mib(daemon)], 1)


def idle(lab):
    """The daemon with its defaults, 10,000 idle cgroups and no reader"""
    lab.numbered("many", 10000)
    pid, shares = lab.daemon().process.pid, []
    time.sleep(3)
    for _ in range(5):
        before = cpu_seconds(pid)
        time.sleep(4)
        shares.append(100 * (cpu_seconds(pid) - before) / 4)
    report("% of one CPU", shares, 3)


def messaging(lab):
    """perf bench sched messaging: one group of 40 processes in each of 4 cgroups"""
    each = "; ".join(f"({WORK} join {lab.cgroup(str(n))} exec perf bench sched messaging -g 1 -l 300 >/dev/null &)"
                     for n in range(4))
    now = "${EPOCHREALTIME/[.,]}"
    work = "bash", "-c", f"start={now}; {{ {each}; }} 2>&1 | cat; echo $(({now} - start))"
    blocks = interleave(rivals(lab, work, SOFTWARE, [name for name in ALL if name != "empty program"]), 5, 2)
    report("bare, ms", [block["bare"] / 1000 for block in blocks], 0)
    for name in list(blocks[0])[1:]:
        report(f"{name} / bare", [block[name] / block["bare"] for block in blocks])


def profiler(lab):
    """Sampling at the default rate, with every CPU busy in Python"""
    busy, script = lab.cgroup("busy"), "import json, re\nwhile 1: re.findall('[0-9]+', json.dumps([{'a': 1.5}] * 99))"
    pids = [lab.spawn(WORK, "pin", cpu, "join", busy, "exec", sys.executable, "-c", script).pid
            for cpu in range(LAST_CPU + 1)]
    shares, ours, theirs, length = [], [], [], 10
    for _ in range(3):
        daemon = lab.daemon(prefix=(BUILD / "bench/with_bpf", "statistics"))
        time.sleep(2)
        before = cpu_seconds(daemon.process.pid) + sampler_seconds(daemon)
        folded = daemon.client("profile", "--duration", length, "--format", "folded").stdout
        used = cpu_seconds(daemon.process.pid) + sampler_seconds(daemon) - before
        stop(daemon.process)
        shares.append(100 * used / length / (LAST_CPU + 1))
        ours.append(1e6 * used / sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()))
        # perf sees only the benchmark's own processes.
        before, data = children_seconds(), lab.tmp / "perf.data"
        run("perf", "record", "-q", "-N", "-F", 19, "--call-graph", "dwarf", "-o", data, "-p", ",".join(map(str, pids)),
            "sleep", length)
        samples = len(re.findall(r"^\S", run("perf", "script", "--no-inline", "-i", data).stdout, re.M))
        theirs.append(1e6 * (children_seconds() - before) / samples)
    report("% of the host's CPU: daemon, unwinder and BPF", shares, 3)
    report("us for each sample", ours, 0)
    report("us for each sample of perf record and perf script", theirs, 0)
    report("cgprofd / perf", [a / b for a, b in zip(ours, theirs)])


def family_mib(daemon):
    pids = daemon.process.pid, daemon.helper("cgprofd-unwind"), daemon.helper("cgprofd-open")
    return sum(int(status_of(pid)["VmRSS"].split()[0]) for pid in pids) / 1024


def containers(lab):
    """130 containers of Node.js, each with an overlay mount of its own"""
    (lab.tmp / "image").mkdir()
    node = shutil.copy(shutil.which("node"), lab.tmp / "image/node")
    for library in re.findall(r"/\S*libnode\S*", run("ldd", node).stdout):
        shutil.copy(library, lab.tmp / "image")
    daemon, memory = lab.daemon("--sample-hz", 99), {}
    code = "while (process.cpuUsage().user < 1e5); console.log(`held`); process.stdin.resume()"
    for n in range(1, 131):
        held(lab, "unshare", "-m", "sh", "-ec", f"""
            mkdir -p {n}/upper {n}/work {n}/root; cd {n}; echo $$ >{lab.cgroup(str(n))}/cgroup.procs
            mount -t overlay none -o lowerdir=../image,upperdir=upper,workdir=work root
            LD_LIBRARY_PATH=root exec root/node -e '{code}'""", cwd=lab.tmp)
        if n in (1, 130):
            seen = profile(daemon, lab.root)
            memory[n] = family_mib(daemon)
    report("one container: resident MiB, with the helpers", [memory[1]], 1)
    report("129 more: added MiB", [memory[130] - memory[1]], 1)
    report("% of samples under node::Start", [100 * seen.weight(";node::Start;") / seen.total], 0)


def readers(lab):
    """Profiles of 25,000 different stacks, while sampling goes on at 1,000 Hz"""
    daemon = lab.daemon("--sample-hz", 1000)
    busy = lab.spawn(STACKS, lab.cgroup("varied"), 10**7, "varied")
    time.sleep(25)
    routes = [f"/debug/pprof/profile?last=25s&format={name}" for name in ("html", "folded", "pprof", "text")]
    with ThreadPoolExecutor(64) as pool:
        report("64 requests at once: seconds until all are whole",
               [seconds(lambda: list(pool.map(lambda route: read_whole(daemon, route), routes * 16)))], 1)
    report("samples dropped", [daemon.snapshot().losses["sample_dropped"]], 0)
    report("peak resident MiB", [daemon.status("VmHWM") / 1024], 0)
    stop(busy)
    daemon = lab.daemon("--sample-hz", 1000)
    run(STACKS, lab.cgroup("varied"), 25000, "varied")
    before = daemon.resident_mib()
    for route in routes * 25:
        read_whole(daemon, route.replace("25s", "15m"))
    time.sleep(1)
    report("resident memory after 100 renders / before", [daemon.resident_mib() / before])


def main():
    parts = {part.__name__: part
             for part in (switch, reads, inside, idle, profiler, containers, readers, messaging, growth, scrape,
                          names, go, python, java, node, ruby, php, recording, month, tenfold, explain, zoom,
                          hour_report, day_page)}
    if os.geteuid() != 0 or not set(sys.argv[1:]) <= parts.keys():
        sys.exit(f"run as root, with any of: {' '.join(parts)}")
    if not os.path.isdir("/sys/kernel/tracing/events"):
        run("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, {run(PERF, '--version').stdout.strip()}")
    if not has_bpf_counters():
        print(f"{PERF} has no --bpf-counters, so that rival is left out; give another with PERF=")
    for name in sys.argv[1:] or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as tmp, Lab(Path(tmp)) as lab:
            parts[name](lab)


main()
