"""A crash, from the kernel to each view. The exact texts are in the unit tests."""

import csv
import io
import json
import re

import pytest

from lab import CGPROFD, eventually, run

pytestmark = pytest.mark.host_only


def crash(cgroup):
    script = f"ulimit -c 0; echo $$ >{cgroup}/cgroup.procs; echo $$; kill -ABRT $$"
    return int(run("sh", "-c", script, status=-6).stdout)


def crashes(timeline):
    return [(mark["path"], mark["pid"]) for mark in json.loads(timeline)["marks"] if mark["kind"] == "fatal_signal"]


def test_a_crash_reaches_every_view_and_only_its_own_export(lab, tmp_path):
    history, export = tmp_path / "history", tmp_path / "export"
    daemon, api, other = lab.daemon("--sample-hz", 0, "--history", history), lab.cgroup("api"), lab.cgroup("other")
    own, others = (api.path, crash(api)), (other.path, crash(other))
    eventually(lambda: crashes(daemon.get(f"/v1/timeline?cgroup={lab.root.path}")) == [own, others], "both marks")

    sentence = f"api: sh ({own[1]}) ended by SIGABRT"
    table = daemon.client("timeline", api.path)
    assert re.search(rf"^\d\d:\d\d:\d\d  {re.escape(sentence)}$", table.stdout, re.M)
    assert "other:" not in table.stdout and "deployments were not recorded" not in table.stderr
    rows = list(csv.DictReader(io.StringIO(daemon.client("timeline", api.path, "--csv").stdout)))
    assert [row["marks"].split(" ", 1)[1] for row in rows if row["marks"]] == [sentence]
    assert all(row["marks_recorded"] != row["gap"] for row in rows)
    assert daemon.metrics()[f'cgprofd_cgroup_own_marks_total{{cgroup="{api.path}",kind="fatal_signal"}}'] == 1

    daemon.client("export", api.path, "--hide-culprits", "-o", export)
    assert crashes(run(CGPROFD, "timeline", "--history", export, "--json").stdout) == [own]

    crash(api)
    daemon.terminate()
    stored = json.loads(run(CGPROFD, "timeline", "--history", history, api.path, "--json").stdout)
    assert sum(mark["count"] for mark in stored["marks"] if mark["kind"] == "fatal_signal") == 2
    assert stored["marks_missing"]["unrecorded"] == []
