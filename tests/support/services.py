"""Debian's Redis and PostgreSQL, unpacked and not installed, in a network of their own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import packages
from folded import held
from lab import WORK, eventually, run

REDIS = "redis-server redis-tools libjemalloc2 liblzf1 libatomic1".split()
POSTGRES = "postgresql-15 postgresql-client-15 libpq5".split()
NOBODY = "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"
POSTGRES_CLIENT = "env", "PGHOST=127.0.0.1", "PGPORT=5432", "PGUSER=postgres", "PGDATABASE=postgres"


def unpacked(name, names):
    """A guest cannot ask apt, so its host unpacks them below $UNPACKED."""
    if "UNPACKED" in os.environ:
        return Path(os.environ["UNPACKED"], name)
    return packages.unpacked(name, run("dpkg", "--print-architecture").stdout.strip(), names)


class Network:
    """A network namespace, in which the servers are out of everyone else's reach. Its programs find the libraries of
    `trees`."""

    def __init__(self, lab, *trees):
        self.lab, self.pid = lab, held(lab, "unshare", "--net", WORK, "hold").pid
        libraries = ":".join(str(path) for tree in trees for path in tree.glob("usr/lib/*-linux-gnu"))
        self.enter = "nsenter", f"--net=/proc/{self.pid}/ns/net", "env", f"LD_LIBRARY_PATH={libraries}"
        run(*self.enter, "ip", "link", "set", "lo", "up")

    def start(self, name, *command, **options):
        return self.lab.spawn(WORK, "join", self.lab.cgroup(name), "exec", *self.enter, *command,
                              **{"stdout": subprocess.DEVNULL, "cwd": "/"} | options)

    def succeeds(self, *command):
        return subprocess.run([*self.enter, *command], capture_output=True).returncode == 0

    def packets(self):
        return int(re.search(r"lo: *\d+ +(\d+)", Path(f"/proc/{self.pid}/net/dev").read_text())[1])


class Redis:
    def __init__(self):
        self.tree = unpacked("redis", REDIS)
        self.programs = self.tree / "usr/bin"

    def start(self, network, *flags, prefix=()):
        process = network.start("redis", *prefix, self.programs / "redis-server", "--save", "",
                                "--dir", network.lab.tmp, *flags)
        eventually(lambda: network.succeeds(self.programs / "redis-cli", "ping"), "Redis")
        return process


class Postgres:
    def __init__(self, lab):
        """It takes over the database of an earlier lab with the same directory."""
        self.tree, self.data = lab.tmp / "tree", lab.tmp / "data"
        self.programs = self.tree / "usr/lib/postgresql/15/bin"
        if self.data.exists():
            return
        # PostgreSQL refuses to run as root, and no other user can read the cache.
        shutil.copytree(unpacked("postgres", POSTGRES), self.tree, symlinks=True)
        lab.tmp.chmod(0o755)
        self.data.mkdir()
        shutil.chown(self.data, "nobody")

    def start(self, network, *flags, prefix=()):
        if not any(self.data.iterdir()):
            run(*network.enter, *NOBODY, self.programs / "initdb", "--no-sync", "--no-locale", "--username=postgres",
                self.data, cwd="/")
        network.start("postgres", *prefix, *NOBODY, self.programs / "postgres", "-D", self.data,
                      "--unix_socket_directories=", "--autovacuum=off", "--jit=off", "--log_min_messages=panic", *flags)
        eventually(lambda: network.succeeds(*self.client("pg_isready")), "PostgreSQL")

    def client(self, program, *words):
        return *POSTGRES_CLIENT, self.programs / program, *words
