"""What the daemon costs real servers that answer over TCP as fast as they can."""

import re
import time
from contextlib import contextmanager, nullcontext

from folded import held
from lab import BUILD, LAST_CPU, WORK, run, stop
from rivals import PART_SECONDS, alternate, cpu_seconds, descriptors, report
from services import Network, Postgres, Redis

# A turn has all that the daemon does once a second.
TURN, COOL_DOWN = 1, 0.2


def requests_a_second(network):
    """A request and its reply are a packet each."""
    start, before = time.monotonic(), network.packets()
    time.sleep(TURN)
    return (network.packets() - before) / 2 / (time.monotonic() - start)


def hooks_of(daemon):
    """Iterators run only when the daemon asks, and the sampler's timer is a cost of the daemon's own."""
    links = [dict(re.findall(r"(\w+):\s+(.*)", text)) for text in descriptors(daemon) if "link_type:" in text]
    assert {link["link_type"] for link in links} <= {"raw_tracepoint", "iter", "perf"}, f"no empty program for {links}"
    return sorted(link["tp_name"] for link in links if "tp_name" in link)


def warmed_up(process):
    """A new daemon is busy until it has read the programs' files."""
    for _ in range(10):
        before = cpu_seconds(process.pid)
        time.sleep(TURN)
        if cpu_seconds(process.pid) - before < 0.005:
            break
    return process


def compare(lab, network, client):
    daemon = lab.daemon()
    hooks = hooks_of(daemon)
    stop(daemon.process)
    print(f"  hooks: {' '.join(hooks)}")

    @contextmanager
    def running(process):
        yield
        stop(process)
        time.sleep(COOL_DOWN)

    def rate(tool):
        with tool:
            figure = requests_a_second(network)
        assert client.poll() is None, "the client has ended"
        return figure

    empty = BUILD / "bench/with_bpf", f"empty={','.join(hooks)}", WORK, "hold"
    blocks = alternate({"bare": lambda: rate(nullcontext()),
                        "empty programs": lambda: rate(running(held(lab, *empty))),
                        "the daemon": lambda: rate(running(warmed_up(lab.daemon().process)))}, PART_SECONDS)
    report("requests a second without a tool", [block["bare"] for block in blocks], 0)
    for name in "empty programs", "the daemon":
        report(f"with {name} / without", [block[name] / block["bare"] for block in blocks], 3)


def redis(lab):
    """redis-benchmark's GET from 50 connections, with the server on one CPU and the client on another"""
    server = Redis()
    server.start(network := Network(lab, server.tree), prefix=("taskset", "-c", 0))
    compare(lab, network, network.start("client", "taskset", "-c", LAST_CPU, server.programs / "redis-benchmark", "-q",
                                        "-l", "-t", "get", "-n", 10_000_000))


def postgres(lab):
    """pgbench's SELECT from 8 connections"""
    server = Postgres(lab)
    server.start(network := Network(lab, server.tree), "--fsync=off")
    run(*network.enter, *server.client("pgbench", "--initialize"))
    compare(lab, network, network.start("client", *server.client("pgbench", "--select-only", "--no-vacuum",
                                                                 "--client=8", "--jobs=2", "--time=1000000")))
