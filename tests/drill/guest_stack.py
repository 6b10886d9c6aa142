"""A smaller shop, for a guest with every controller of cgroup v2 and a slow disk.

    client -> nginx -> pod/api (gunicorn) -> postgres, redis, the disk, a mapped file, and a pipe to logger
"""

import os
import shutil
import sys
import time
from contextlib import contextmanager

from lab import WORK, Lab, eventually, run
from services import NOBODY, REDIS, Network, Postgres, unpacked
from stack import CLIENTS, NGINX, PORTS, TABLES, Stack

MIB = 1 << 20
API, API_WORKERS = "pod/api", 3
REQUESTS_A_SECOND = 8
ROUTES = ["/orders", "/totals", "/buy", "/image", "/stock"]
# The API's own limit, and its pod's, leave it so much more than it usually has.
HEADROOM = {API: 56 * MIB, "pod": 72 * MIB}
PERIOD_US, LEAST_QUOTA_US = 200_000, 1000
UNPACKED = "unpacked"


def fill_disk(tree):
    """Runs on the host, as a guest would take minutes to make the database."""
    with Lab(tree) as lab:
        postgres = Postgres(lab)
        postgres.start(network := Network(lab, postgres.tree))
        run(*network.enter, *postgres.client("psql", "-X", "-vON_ERROR_STOP=1", *(f"-c{text}" for text in TABLES)))
        run(*NOBODY, postgres.programs / "pg_ctl", "-D", postgres.data, "stop", cwd="/")
    for name, packages in ("redis", REDIS), ("python-clients", CLIENTS):
        shutil.copytree(unpacked(name, packages), tree / UNPACKED / name, symlinks=True)
    # Zeros would become holes, which are read without the disk.
    for name, mib in ("images", 8), ("stock", 32), ("volume", 16):
        (tree / name).write_bytes(os.urandom(mib * MIB))


class GuestStack(Stack):
    services = ["nginx", API, "postgres", "redis"]

    def make_files(self):
        (self.lab.tmp / "nginx.conf").write_text(NGINX.format(tmp=self.lab.tmp, **PORTS))
        os.mkfifo(self.lab.tmp / "log.pipe")

    def start_servers(self):
        for cgroup in self.lab.root, self.lab.cgroup("pod"):
            cgroup.file("cgroup.subtree_control").write_text("+cpu +io +memory")
        # With so few buffers of its own, the database lives on the page cache.
        self.postgres.start(self.network, "--shared_buffers=2MB", "--max_parallel_workers_per_gather=0",
                            "--checkpoint_timeout=1d")
        self.start_redis()
        self.job("logger", "collect_logs", "log.pipe")
        self.serve(API, sys.executable, "-m", "gunicorn", "--log-level=error", f"--workers={API_WORKERS}", "--preload",
                   "--timeout=120", f"--bind=127.0.0.1:{PORTS['api']}", "guest_api:app")
        self.await_api()
        self.serve("nginx", "/usr/sbin/nginx", "-c", self.lab.tmp / "nginx.conf")
        self.fill_caches()
        for name, headroom in HEADROOM.items():
            self.lab.cgroup(name).file("memory.max").write_text(str(self.number(name, "memory.current") + headroom))

    def await_api(self):
        eventually(lambda: len(self.pids(API)) > API_WORKERS, "the API's workers")

    def start_client(self, log, seed):
        self.log, self.began = log.resolve(), time.monotonic()
        self.cpu_before = {name: self.number(name, "cpu.stat", "usage_usec") for name in self.services}
        return self.ask(seed, REQUESTS_A_SECOND, *ROUTES)

    def fill_caches(self):
        """Requests alone would take minutes to bring all pages back, and so draw one incident out into the next."""
        tables = [path for path in self.postgres.data.glob("base/*/*") if path.stat().st_size > MIB]
        for name, files in (API, [self.lab.tmp / "stock"]), ("postgres", tables):
            run(WORK, "join", self.lab.cgroup(name), "exec", "sh", "-c", 'exec cat "$@" >/dev/null', "-", *files)

    def number(self, name, file, key=None):
        words = self.lab.cgroup(name).file(file).read_text().split()
        return int(words[words.index(key) + 1 if key else 0])

    def unevictable_bytes(self, name):
        """The guest has no swap, so that is all but the page cache."""
        return self.number(name, "memory.current") - sum(self.number(name, "memory.stat", key)
                                                         for key in ("active_file", "inactive_file"))

    @contextmanager
    def limit(self, name, file, value, mended=None):
        path = self.lab.cgroup(name).file(file)
        mended = mended or path.read_text()
        path.write_text(str(value))
        yield
        path.write_text(mended)

    def quota(self, name, share):
        """It is that share of the CPU time which the service has needed so far."""
        used_us = self.number(name, "cpu.stat", "usage_usec") - self.cpu_before[name]
        quota_us = share * PERIOD_US * used_us / 1e6 / (time.monotonic() - self.began)
        return self.limit(name, "cpu.max", f"{max(quota_us, LEAST_QUOTA_US):.0f} {PERIOD_US}")

    def io_limit(self, name, key, value):
        device = f"{os.major(number := self.lab.tmp.stat().st_dev)}:{os.minor(number)}"
        return self.limit(name, "io.max", f"{device} {key}={value:.0f}", f"{device} {key}=max")
