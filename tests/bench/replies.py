"""What many cgroups and many readers cost."""

import http.client
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from folded import STACKS
from lab import TICK, run, stop
from rivals import cpu_seconds, descriptors, drain, interleave, report, seconds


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
    maps = {re.search(r"map_id:\s+(\d+)", text)[1]: int(re.search(r"memlock:\s+(\d+)", text)[1])
            for text in descriptors(daemon) if "map_type" in text}
    return sum(maps.values()) / 2**20


def scrape(lab):
    """/metrics with active cgroups and four events, sampling off"""
    daemon = lab.daemon("-e", f"{TICK},page-faults,minor-faults,cpu-migrations", "--sample-hz", 0)
    lab.work("tour", many := lab.numbered("many", 10000), 10000, 1)
    (lab.tmp / "files").write_text("\n".join(f"{many / n}/cpu.stat" for n in range(10000)))
    blocks = interleave({"scrape": lambda: seconds(lambda: drain(daemon, "/metrics")),
                         "cat": lambda: seconds(lambda: run("xargs", "-a", lab.tmp / "files", "cat"))}, 5, 6)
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
