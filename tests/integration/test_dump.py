import csv
import io
import os
import re

import pytest

from lab import CGPROFD, TICK, Snapshot, in_terminal, run

pytestmark = pytest.mark.host_only


@pytest.fixture
def daemon(lab):
    made = lab.daemon("-e", TICK)
    lab.work("join", lab.cgroup("a,\"b/nginx-test.service"), "tick", 1500,
             "join", lab.cgroup("\x1b[2J" + "long" * 40), "spin", 100)
    return made


def test_formats_agree(lab, daemon):
    service = lab.root / 'a,"b/nginx-test.service'
    assert Snapshot(daemon.client("--dump", "--format", "json").stdout).count(service, TICK) == 1500
    rows = {row["path"]: row for row in csv.DictReader(io.StringIO(daemon.client("--dump", "--format", "CSV").stdout))}
    assert rows[service.path][TICK] == "1500" and int(rows["system"]["cpu_ns"]) > int(rows["idle"]["cpu_ns"])
    for window in [], ["--duration", "10ms"]:
        run("promtool", "check", "metrics", input=daemon.client("--dump", "--format", "prometheus", *window).stdout)


def test_the_table_is_a_sorted_tree(lab, daemon):
    def names(*words):
        table = daemon.client("--dump", "-G", lab.root.path, *words).stdout
        assert "\x1b" not in table and re.search(r"^system .*\nidle ", table, re.M)
        return re.findall(r"long|a,\"b|nginx", table.replace("long" * 40, "long"))

    assert names() == ["long", 'a,"b', "nginx"]
    assert names("--sort", TICK) == ['a,"b', "nginx", "long"]
    assert names("--depth", 1) == ["long", 'a,"b']


@pytest.mark.parametrize("columns", [40, 80, 132])
def test_the_table_fits_the_terminal(daemon, columns):
    command = CGPROFD, "--dump", "--socket", daemon.socket
    plain = in_terminal(*command, columns=columns, NO_COLOR="1")
    assert "\x1b" not in plain and "\x1b[1m" in in_terminal(*command, columns=columns)
    assert max(len(line) for line in plain.splitlines()[1:] if not line.startswith("cgprofd:")) <= columns


def test_a_window_leaves_the_past_out(lab, daemon):
    seen = Snapshot(daemon.client("--dump", "--format", "json", "--duration", "0.3").stdout)
    assert seen.count(lab.root, TICK, "total") == 0 and seen.document["elapsed_ns"] > 0.25e9


def test_ways_to_name_a_cgroup(lab, daemon):
    service = lab.root / 'a,"b/nginx-test.service'
    for typed in service.path, service.path[1:] + "/", str(service), "nginx-test.service", "nginx-t*":
        assert list(Snapshot(daemon.client("--dump", "--format", "json", "-G", typed).stdout).by_path) == [service.path]
    assert service.path in daemon.client("--dump", "-G", "ngnix-test.service", status=1).stderr


def test_the_socket_may_come_before_the_command(lab, daemon):
    for socket in ["--socket", daemon.socket], [f"--socket={daemon.socket}"]:
        assert run(CGPROFD, *socket, "blame", lab.root.path).stdout.startswith(lab.root.path)


def test_without_a_daemon(lab):
    assert "cannot reach" in run(CGPROFD, "--dump", "--socket", lab.tmp / "none", status=1).stderr
    if os.path.exists("/run/cgprofd/cgprofd.sock"):
        pytest.skip("a daemon is installed on this host")
    done = run(CGPROFD, "--dump", "--format", "json")
    assert "no daemon" in done.stderr and lab.root.path in Snapshot(done.stdout).by_path
