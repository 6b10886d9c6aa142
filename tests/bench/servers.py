"""What the daemon costs real servers that answer over TCP as fast as they can."""

import re
import shutil
import subprocess
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import packages
from folded import held
from lab import BUILD, LAST_CPU, WORK, eventually, run, stop
from rivals import PART_SECONDS, alternate, cpu_seconds, descriptors, report

# A turn has all that the daemon does once a second.
TURN, COOL_DOWN = 1, 0.2
REDIS = "redis-server redis-tools libjemalloc2 liblzf1 libatomic1".split()
POSTGRES = "postgresql-15 postgresql-client-15 libpq5".split()


class Network:
    """A network namespace, in which the servers are out of everyone else's reach."""

    def __init__(self, lab, tree):
        self.lab, self.pid = lab, held(lab, "unshare", "--net", WORK, "hold").pid
        libraries = ":".join(map(str, tree.glob("usr/lib/*-linux-gnu")))
        self.enter = "nsenter", f"--net=/proc/{self.pid}/ns/net", "env", f"LD_LIBRARY_PATH={libraries}"
        run(*self.enter, "ip", "link", "set", "lo", "up")

    def start(self, name, *command):
        return self.lab.spawn(WORK, "join", self.lab.cgroup(name), "exec", *self.enter, *command,
                              stdout=subprocess.DEVNULL, cwd="/")

    def succeeds(self, *command):
        return subprocess.run([*self.enter, *command], capture_output=True).returncode == 0

    def requests(self):
        """A request and its reply are a packet each."""
        return int(re.search(r"lo: *\d+ +(\d+)", Path(f"/proc/{self.pid}/net/dev").read_text())[1]) / 2

    def rate(self):
        start, before = time.monotonic(), self.requests()
        time.sleep(TURN)
        return (self.requests() - before) / (time.monotonic() - start)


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
            figure = network.rate()
        assert client.poll() is None, "the client has ended"
        return figure

    empty = BUILD / "bench/with_bpf", f"empty={','.join(hooks)}", WORK, "hold"
    blocks = alternate({"bare": lambda: rate(nullcontext()),
                        "empty programs": lambda: rate(running(held(lab, *empty))),
                        "the daemon": lambda: rate(running(warmed_up(lab.daemon().process)))}, PART_SECONDS)
    report("requests a second without a tool", [block["bare"] for block in blocks], 0)
    for name in "empty programs", "the daemon":
        report(f"with {name} / without", [block[name] / block["bare"] for block in blocks], 3)


def unpacked(name, names):
    return packages.unpacked(name, run("dpkg", "--print-architecture").stdout.strip(), names)


def redis(lab):
    """redis-benchmark's GET from 50 connections, with the server on one CPU and the client on another"""
    network, programs = Network(lab, tree := unpacked("redis", REDIS)), tree / "usr/bin"
    network.start("redis", "taskset", "-c", 0, programs / "redis-server", "--save", "", "--dir", lab.tmp)
    eventually(lambda: network.succeeds(programs / "redis-cli", "ping"), "Redis")
    compare(lab, network, network.start("client", "taskset", "-c", LAST_CPU, programs / "redis-benchmark", "-q", "-l",
                                        "-t", "get", "-n", 10_000_000))


def postgres(lab):
    """pgbench's SELECT from 8 connections"""
    # PostgreSQL refuses to run as root, and no other user can read the cache.
    tree = shutil.copytree(unpacked("postgres", POSTGRES), lab.tmp / "tree", symlinks=True)
    network, programs, data = Network(lab, tree), tree / "usr/lib/postgresql/15/bin", lab.tmp / "data"
    lab.tmp.chmod(0o755)
    data.mkdir()
    shutil.chown(data, "nobody")
    nobody = "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"
    client = "env", "PGHOST=127.0.0.1", "PGPORT=5432", "PGUSER=postgres", "PGDATABASE=postgres"
    run(*network.enter, *nobody, programs / "initdb", "--no-sync", "--no-locale", "--username=postgres", data, cwd="/")
    network.start("postgres", *nobody, programs / "postgres", "-D", data, "--unix_socket_directories=", "--fsync=off",
                  "--autovacuum=off", "--jit=off", "--log_min_messages=fatal")
    eventually(lambda: network.succeeds(*client, programs / "pg_isready"), "PostgreSQL")
    run(*network.enter, *client, programs / "pgbench", "--initialize")
    compare(lab, network, network.start("client", *client, programs / "pgbench", "--select-only", "--no-vacuum",
                                        "--client=8", "--jobs=2", "--time=1000000"))
