"""--dump and blame, with a daemon and without."""

import csv
import hashlib
import io
import itertools
import os
import re
import subprocess

import pytest

from folded import sampled
from lab import CGPROFD, PATIENCE, TICK, Snapshot, eventually, in_terminal, run, stop

pytestmark = pytest.mark.host_only
# A word that is in the name of no other cgroup on the host.
WORD = "xy" + hashlib.shake_128(b"%d" % os.getpid()).hexdigest(5)
SERVICE = f'a,"b/{WORD}-test.service'


@pytest.fixture(scope="module")
def lab(shared_lab):
    return shared_lab


@pytest.fixture(scope="module")
def daemon(lab):
    """The service has 1,500 ticks. A cgroup with a long and hostile name has more time, and samples."""
    def time_ns(cgroup):
        """What the table is sorted by. The service is blocked while it leaves its cgroup."""
        own = made.snapshot(f"?cgroup={lab.root.path}").by_path[cgroup.path][0]["self"]
        return own["cpu_ns"] + sum(own["blocked_ns"].values())

    made, name = lab.daemon("-e", TICK, "--sample-hz", 99), "\x1b[2J\x9b\u202e" + "long" * 40
    lab.work("join", service := lab.cgroup(SERVICE), "tick", 1500, "join", lab.root)
    spinner = lab.spin(name)
    sampled(made, lab.root / name, {"": 1})
    eventually(lambda: time_ns(lab.root / name) > time_ns(service), "its time")
    stop(spinner)
    return made


def test_the_columns_of_memory_and_of_io(lab, daemon):
    """The service's parent gives it no memory controller, on any host."""
    service = (lab.root / SERVICE).path
    for command in ["--dump"], ["--dump", "--last", "1h"], ["timeline"]:
        usual, memory, disks = (daemon.client(*command, service, "--columns", name)
                                for name in ("usual", "memory", "io"))
        assert " MEM" not in usual.stdout and re.search(r" MEM\n(.*\n)*?[^\n]* -\n", memory.stdout)
        assert re.search(r"IO/S .*READ/S +WRITE/S +R-IOPS +W-IOPS +LATENCY", disks.stdout)
        assert [len(re.findall("no memory figures|memory was not recorded", done.stderr))
                for done in (usual, memory, disks)] == [1, 1, 0]
        assert "is for the table" in daemon.client(*command, "--csv", "--columns", "io", status=2).stderr
    assert "usual, memory or io" in daemon.client("--dump", "--columns", "disk", status=2).stderr


def test_formats_agree(lab, daemon):
    service = lab.root / SERVICE
    assert Snapshot(daemon.client("--dump", "--format", "json").stdout).count(service, TICK) == 1500
    rows = {row["path"]: row for row in csv.DictReader(io.StringIO(daemon.client("--dump", "--format", "CSV").stdout))}
    assert rows[service.path][TICK] == "1500" and int(rows["system"]["cpu_ns"]) > int(rows["idle"]["cpu_ns"])
    for window in [], ["--duration", "10ms"]:
        run("promtool", "check", "metrics", input=daemon.client("--dump", "--format", "prometheus", *window).stdout)


def test_the_table_is_a_sorted_tree(lab, daemon):
    def names(*words):
        table = daemon.client("--dump", "-G", lab.root.path, *words).stdout
        assert "\x1b" not in table and re.search(r"% busy on \d+ CPU.*\n.*\nbusy .*\nidle ", table)
        return re.findall(rf"long|a,\"b|{WORD}", table.replace("long" * 40, "long"))

    assert names() == ["long", 'a,"b', WORD]
    assert names("--sort", TICK) == ['a,"b', WORD, "long"]
    assert names("--depth", 1) == ["long", 'a,"b']


@pytest.mark.parametrize("columns", [40, 80, 132])
def test_the_table_fits_the_terminal(lab, daemon, columns):
    command = CGPROFD, "--dump", "--socket", daemon.socket, "-G", lab.root.path
    plain = in_terminal(*command, columns=columns, NO_COLOR="1")
    assert "\x1b" not in plain and "\x1b[1m" in in_terminal(*command, columns=columns)
    assert ("DELAYED BY" in plain) == (columns >= 80)
    assert max(len(line) for line in plain.splitlines()[1:] if not line.startswith("cgprofd:")) <= columns


def test_no_format_lets_a_name_steer_the_terminal(lab, daemon):
    asking, everything = ("--socket", daemon.socket, "-G", lab.root.path), lab.root.path[1:] + "/.*"
    for words in (*(["--dump", *asking, "--format", name] for name in ("csv", "json", "prometheus")),
                  ["profile", *asking, "--last", "15m", "--format", "folded"],
                  *(["stat", style, "-e", "cs", "--for-each-cgroup", everything, "true"] for style in ("-x,", "-j"))):
        shown = in_terminal(CGPROFD, *words)
        assert "[2J" in shown and not re.search("[\x1b\x9b\u202e]", shown), words


def test_a_window_leaves_the_past_out(lab, daemon):
    seen = Snapshot(daemon.client("--dump", "--format", "json", "--duration", "0.1").stdout)
    assert seen.count(lab.root, TICK, "total") == 0 and seen.document["elapsed_ns"] >= 0.1e9


def test_the_daemon_measures_windows(lab, daemon):
    assert daemon.snapshot().document["window"] is False
    gone = lab.cgroup("gone")
    os.rmdir(str(gone))
    seen = daemon.snapshot("?seconds=200ms")
    assert seen.document["window"] is True and seen.document["elapsed_ns"] >= 0.2e9
    assert gone.path not in seen.by_path
    assert list(daemon.snapshot(f"?seconds=10ms&linger=5m&cgroup={gone.path}").by_path) == [gone.path]
    for query, status in {"seconds=0": 400, "seconds=soon": 400, "linger=1s": 400, "seconds=1&linger=x": 400,
                          "seconds=1h&depth=x": 400, "seconds=1h&cgroup=nowhere": 404}.items():
        assert daemon.request("/v1/snapshot?" + query)[0].status == status, query


def test_a_wrong_name_fails_before_the_wait(daemon):
    for command in "--dump", "blame":
        assert "no cgroup" in daemon.client(command, "--duration", "1h", "-G", "nowhere", status=1).stderr


@pytest.mark.parametrize("end, message", [("terminate", "stopping|went away"), ("kill", "went away")])
def test_the_daemon_ends_during_a_window(lab, end, message):
    daemon = lab.daemon("--sample-hz", 0, "--no-waits")
    client = lab.spawn(CGPROFD, "--dump", "--socket", daemon.socket, "--duration", "1h",
                       stderr=subprocess.PIPE, text=True)
    polls = itertools.count()
    eventually(lambda: daemon.metrics()["cgprofd_scrapes_total"] > next(polls), "the window to begin")
    getattr(daemon.process, end)()
    assert re.search(message, client.communicate(timeout=PATIENCE)[1]) and client.returncode == 1
    assert daemon.process.wait(PATIENCE) == (0 if end == "terminate" else -9)


def test_every_reply_has_the_version_and_a_client_of_another_is_refused_at_once(daemon):
    replies = [daemon.request(route)[0] for route in ("/healthz", "/metrics", "/v1/timeline?step=x", "/absent")]
    [version] = {reply.getheader("Cgprofd-Version") for reply in replies}
    assert version.startswith(run(CGPROFD, "--version").stdout.split()[1] + "+")
    assert daemon.request("/v1/snapshot", {"Cgprofd-Version": version})[0].status == 200
    reply, text = daemon.request("/v1/snapshot?seconds=1h", {"Cgprofd-Version": version + "0"})
    assert reply.status == 409 and b"restart the daemon" in text


def test_ways_to_name_a_cgroup(lab, daemon):
    service = lab.root / SERVICE
    for typed in service.path, service.path[1:] + "/", str(service), f"{WORD}-test.service", f"{WORD}-t*":
        assert list(Snapshot(daemon.client("--dump", "--format", "json", "-G", typed).stdout).by_path) == [service.path]
    for typed in f"yx{WORD[2:]}-test.service", f"yx{WORD[2:]}-test", WORD, f"{WORD[2:]}-te":
        assert daemon.client("blame", typed, status=1).stderr.endswith(f"the nearest are {service.path}\n")


def test_the_socket_may_come_before_the_command(lab, daemon):
    for words in ["--socket", daemon.socket], [f"--socket={daemon.socket}"]:
        assert run(CGPROFD, *words, "blame", lab.root.path).stdout.startswith(lab.root.path)


def test_without_a_daemon(lab):
    assert "cannot reach" in run(CGPROFD, "--dump", "--socket", lab.tmp / "none", status=1).stderr
    # The host may have a daemon of its own.
    done = run("unshare", "-m", "sh", "-ec", 'mount -t tmpfs none /run; exec "$0" --dump --format json', CGPROFD)
    assert "no daemon" in done.stderr and lab.root.path in Snapshot(done.stdout).by_path
