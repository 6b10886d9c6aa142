"""What people type at first try works, or says what does."""

import json
import os
import re
import shutil
import time

import pytest

from folded import sampled
from lab import CGPROFD, ROOT, WORK, Lab, eventually, run, status_of
from windows import seconds

pytestmark = pytest.mark.host_only


@pytest.fixture(scope="module")
def daemon(kernel, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("typed"), "-typed") as lab:
        yield lab.daemon("--sample-hz", 99)


def sleeper(lab, name, cgroup):
    """A process of that name in that cgroup."""
    if not (program := lab.tmp / name).exists():
        shutil.copy("/bin/sleep", program)
    process = lab.spawn(program, "infinity")
    eventually(lambda: status_of(process.pid)["Name"] == name[:15], "its name")
    cgroup.file("cgroup.procs").write_text(str(process.pid))
    return process


def test_a_process_stands_for_its_cgroup(lab, daemon):
    name, api = f"worker-{os.getpid()}-of-the-shop", lab.cgroup("api ")
    lab.cgroup("api")
    process = sleeper(lab, name, api)
    for typed in name, process.pid:
        done = daemon.client("blame", typed)
        assert done.stdout.startswith(api.path + "\n") and f"so taking {api.path}, where" in done.stderr
    assert json.loads(daemon.client("timeline", name, "--json").stdout)["cgroup"] == api.path

    sleeper(lab, name, other := lab.cgroup("other"))
    error = daemon.client("blame", name, status=1).stderr
    assert "runs in several cgroups" in error and api.path in error and other.path in error
    assert "profile --pid 4194305" in daemon.client("blame", 4194305, status=1).stderr

    named = lab.cgroup(name)
    assert daemon.client("blame", name).stdout.startswith(named.path + "\n")


def test_totals_say_that_they_begin_with_the_daemon(daemon):
    for command in ["blame", "/"], ["--dump"]:
        assert "only the time since the daemon started" in daemon.client(*command).stderr
        assert "daemon started" not in daemon.client(*command, "--duration", "10ms").stderr


def test_times_come_from_logs_and_may_be_swapped(daemon):
    first = eventually(lambda: json.loads(daemon.client("timeline", "--json").stdout)["steps"], "a step")[0]
    since = seconds(first["start"]) - 60
    logged = time.strftime("[%d/%b/%Y:%H:%M:%S", time.gmtime(since - 5 * 3600)), "-0500]"
    start = json.loads(daemon.client("timeline", "--since", *logged, "--step", "1s", "--json").stdout)["started"]
    assert start.startswith(time.strftime("%FT%T", time.gmtime(since)))

    # In a zone where it is about noon, so that no midnight lies between them.
    since, until = (f"{clock}{12 - time.gmtime().tm_hour:+03}:00" for clock in ("11:20", "11:10"))
    assert "swap them" in daemon.client("timeline", "--since", since, "--until", until, status=2).stderr


def test_a_zone_after_a_time_is_not_taken_for_a_cgroup():
    def explain(zone, status):
        return run(CGPROFD, "explain", "--around", "2024-10-03", "19:00:05", "EST", "--last", "4s", "--history",
                   ROOT / "tests/data/history-v5/export", env=os.environ | {"TZ": zone}, status=status).stderr

    assert "names the zone EST, but the local one at that time is UTC; write UTC or an offset" in explain("UTC", 2)
    assert "covers 2024-10-03 19:00:03 to 19:00:07 EST" in explain("EST5", 0)


def test_a_ranking_is_a_table_in_a_pipe_too(lab, daemon):
    lab.spin("busy")
    sampled(daemon, lab.root / "busy", {"": 1})
    assert "HOTTEST FUNCTION" in daemon.client("profile", "--by", "process").stdout
    assert "HOTTEST FUNCTION" not in daemon.client("profile", "--by", "process", "--format", "folded").stdout


def test_one_file_for_several_tools_goes_by_the_one_that_was_started(lab, daemon):
    (elsewhere := lab.tmp / "elsewhere").mkdir()
    for name in "kv-check", "kv-other":
        shutil.copy(WORK, lab.tmp / name)
    (lab.tmp / "kv-server").symlink_to("kv-check")
    (elsewhere / "kv-server").symlink_to("../kv-other")
    cgroup = lab.cgroup("kv")
    for directory in lab.tmp, elsewhere:
        lab.spawn(directory / "kv-server", "join", cgroup, "spin", 10**7)

    def files():
        return set(re.findall(r" (kv-\w+)$", daemon.client("profile", cgroup.path, "--format", "text").stdout, re.M))

    eventually(lambda: {"kv-server", "kv-other"} <= files(), "both programs under their true names")
    assert files() == {"kv-server", "kv-other"}
