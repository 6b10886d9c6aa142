"""Scratch cgroups, workloads and daemons for tests of the real program."""

import http.client
import json
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
CGPROFD = BUILD / "cgprofd"
WORK = BUILD / "workloads/work"
IN_GUEST = "CGPROFD_GUEST" in os.environ
# How long to wait for what must come. Only a fault ever waits this long.
PATIENCE = 240 if IN_GUEST else 120
LAST_CPU = os.cpu_count() - 1

# What the workload's ticks fire.
TICK = "syscalls:sys_enter_getsid"
STORE = "mem:0x6a0b000000:w"

# No client may send build ids to the servers of whoever runs the tests.
os.environ.pop("DEBUGINFOD_URLS", None)


def run(*command, status=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=10 * PATIENCE,
                          encoding="utf-8", errors="surrogateescape", **options)
    assert done.returncode == status, f"{command} exited {done.returncode}: {done.stderr[-2000:]}"
    return done


def eventually(probe, what, seconds=PATIENCE, pause=0.05):
    """Returns the first true result of probe()."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def ok_head(request):
    """How a stand-in for the daemon begins a good reply: with the version that the client's request has."""
    return b"HTTP/1.1 200 OK\r\n" + re.search(rb"Cgprofd-Version: .*\n", request)[0]


def stop(process):
    process.kill()
    process.wait()


def favour_session(process):
    """With autogroups, a task's own nice value counts only within its session."""
    with suppress(FileNotFoundError):
        Path(f"/proc/{process.pid}/autogroup").write_text("-10")


def status_of(pid):
    try:
        return dict(re.findall(r"(\w+):\t(.*)", Path(f"/proc/{pid}/status").read_text(errors="replace")))
    except OSError:
        return {}


def toured(n):
    """The ticks of one visit to cgroup n, in the workload's tour and churn."""
    return n % 7 + 1


def figures(usage):
    blocked = {f"blocked_ns.{reason}": ns for reason, ns in usage.get("blocked_ns", {}).items()}
    return {key: value for key, value in usage.items() if isinstance(value, int)} | blocked | usage["counts"]


class Snapshot:
    """A parsed snapshot. Unless it is filtered, making one asserts that its parts add up."""

    def __init__(self, text):
        self.document = json.loads(text)
        self.rows = self.document["cgroups"]
        self.losses = self.document["losses"]
        self.events = {event["name"]: event for event in self.document["events"]}
        self.by_path = {}
        for row in self.rows:
            self.by_path.setdefault(row["path"], []).append(row)
        if not self.document["filtered"]:
            self._assert_sums()

    def _assert_sums(self):
        parts = {row["id"]: [row["self"], row["departed"]] for row in self.rows}
        parts[None] = [self.document["idle"], self.document["unattributed"]]
        for row in self.rows:
            parts[row["parent"]].append(row["total"])
            if "wait_ns" in row["self"]:
                assert sum(culprit["wait_ns"] for culprit in row["delayed_by"]) == row["self"]["wait_ns"]
            for reason, ns in row["self"].get("blocked_ns", {}).items():
                assert sum(entry["blocked_ns"] for entry in row["blocked_by"] if entry["reason"] == reason) == ns
        for key, whole in [(None, self.document["system"]), *((row["id"], row["total"]) for row in self.rows)]:
            addends = [figures(part) for part in parts[key]]
            assert figures(whole) == {name: sum(addend[name] for addend in addends) for name in addends[0]}

    def of(self, scope, name):
        """A figure of "system", "idle" or "unattributed"."""
        return figures(self.document[scope])[name]

    def count(self, cgroup, name, scope="self"):
        return sum(figures(row[scope])[name] for row in self.by_path[cgroup.path])


class Cgroup:
    """Its text is its directory; `path` is what cgprofd calls it."""

    def __init__(self, mount, path):
        self.mount, self.path = mount, path

    def __str__(self):
        return self.mount + self.path

    def __truediv__(self, name):
        return Cgroup(self.mount, f"{self.path}/{name}")

    def make(self):
        os.makedirs(str(self), exist_ok=True)
        return self

    def file(self, name):
        return Path(str(self), name)

    def move_processes(self, to):
        for pid in self.file("cgroup.procs").read_text().split():
            to.file("cgroup.procs").write_text(pid)


class Daemon:
    def __init__(self, lab, flags, prefix=(), path=None, healthy=True, program=CGPROFD):
        self.program = program
        self.socket = str(path or lab.tmp / f"{time.monotonic_ns()}.sock")
        self.log = lab.tmp / f"{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            self.process = lab.spawn(*prefix, program, "--socket", self.socket, *flags, stderr=log)
        eventually(lambda: self._answers(healthy), "the daemon")

    def _answers(self, healthy):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.request("/healthz")[0].status == 200 or not healthy
        except OSError:
            return False

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.connect(self.socket)
        client.settimeout(PATIENCE)
        return client

    def request(self, route, headers=None, method="GET"):
        connection = http.client.HTTPConnection("localhost")
        with self.connect() as connection.sock:
            connection.request(method, route, headers=headers or {})
            reply = connection.getresponse()
            return reply, reply.read()

    def get(self, route, headers=None):
        reply, body = self.request(route, headers)
        assert reply.status == 200, body
        return body

    def snapshot(self, query=""):
        return Snapshot(self.get("/v1/snapshot" + query))

    def metrics(self, query=""):
        """Each series, as it is written, with its value."""
        samples = [line.rsplit(" ", 1) for line in self.get("/metrics" + query).decode().split("\n")
                   if line and line[0] != "#"]
        assert len(dict(samples)) == len(samples), "a series appears twice"
        return {series: float(value) for series, value in samples}

    def client(self, command, *words, **options):
        return run(CGPROFD, command, "--socket", self.socket, *words, **options)

    def terminate(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()

    def status(self, key):
        """A number from the daemon's /proc/PID/status."""
        return int(status_of(self.process.pid)[key].split()[0])

    def programs(self):
        """The ids of its BPF programs. Other descriptors come and go meanwhile."""
        ids = set()
        for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with suppress(FileNotFoundError):
                ids.update(re.findall(r"prog_id:\s+(\d+)", path.read_text()))
        return ids

    def resident_mib(self):
        return self.status("VmRSS") / 1024

    def helper(self, name):
        """The pid of the child with this name, once it has given up its privileges; or None."""
        for pid in filter(str.isdigit, os.listdir("/proc")):
            status = status_of(pid)
            if [status.get(key) for key in ("PPid", "Name", "NoNewPrivs")] == [str(self.process.pid), name, "1"]:
                if not status["State"].startswith("Z"):
                    return int(pid)
        return None


class Lab(ExitStack):
    """Owns all that a test makes. Its cgroups are below one scratch parent."""

    def __init__(self, tmp, suffix=""):
        super().__init__()
        self.tmp = tmp
        # For --history. It is in memory, since a daemon that stops waits only 3 s for a busy disk.
        self.history = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")), "history")
        mount = next(line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()
                     if line.split()[2] == "cgroup2")
        self.root = Cgroup(mount, f"/cgprofd-test-{os.getpid()}{suffix}").make()
        self.callback(self._remove_cgroups)

    def _remove_cgroups(self):
        self.root.file("cgroup.kill").write_text("1")
        eventually(lambda: "populated 0" in self.root.file("cgroup.events").read_text(), "the workloads to end")
        run("find", self.root, "-type", "d", "-delete")

    def cgroup(self, name):
        return (self.root / name).make()

    def numbered(self, name, count):
        """A cgroup with the children that the workload's tour visits."""
        parent = self.cgroup(name)
        for n in range(count):
            os.mkdir(str(parent / n))
        return parent

    def spawn(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], **options)
        self.callback(stop, process)
        return process

    def work(self, *steps):
        return run(WORK, *steps).stdout

    def spin(self, name, cpu=LAST_CPU, **options):
        """Keeps a CPU busy from a cgroup, and returns the process once it is there."""
        cgroup = self.cgroup(name)
        process = self.spawn(WORK, "pin", cpu, "join", cgroup, "spin", 10**7, **options)
        eventually(lambda: str(process.pid) in cgroup.file("cgroup.procs").read_text().split(), "the spinner")
        return process

    def hog(self, name):
        """A spinner that takes most of its CPU, whatever else the host runs."""
        process = self.spin(name, start_new_session=True)
        os.setpriority(os.PRIO_PROCESS, process.pid, -10)
        favour_session(process)
        return process

    def daemon(self, *flags, prefix=(), path=None, healthy=True):
        # Reading symbols is slow under emulation, so there a test that wants samples asks for them.
        if IN_GUEST and "--sample-hz" not in flags:
            flags = ("--sample-hz", 0, *flags)
        return Daemon(self, flags, prefix, path, healthy)


def in_terminal(*command, columns=80, **environment):
    """What a command writes to a terminal of this width, with both streams on it."""
    line = f"stty cols {columns}; " + shlex.join(str(word) for word in command)
    settings = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", "SHELL": "/bin/sh"} | environment
    return run("script", "-qec", line, os.devnull, env=settings, stdin=subprocess.DEVNULL).stdout
