"""Nobody tells explain when the trouble was."""

import json
import re

import pytest

from folded import profile, sampled
from lab import CGPROFD, Lab, Snapshot, eventually, run
from made_history import HZ, START, make_history, window
from top import Top
from windows import between, follow, next_second, seconds

API, BACKUP = "/shop.slice/api.service", "/shop.slice/backup.service"
LENGTH = 120
SERVICES = [dict(path=API, cpus=0.5, script="/srv/app.py"), dict(path="/shop.slice/nginx.service", cpus=0.1)]
INCIDENTS = [dict(kind="function", since=90, until=LENGTH, size=0.5), dict(kind="job", since=43, until=52, size=0.4),
             dict(kind="quota", since=61, until=66, size=0.4)]
SENTENCES = [
    "api.service waited 40% of the time (usually 0%); backup.service held its CPU for 100% of that, mostly in "
    "lzma_code (xz, pid 108).",
    "api.service was throttled 40% of the time (usually 0%) by the quota of 0.5 CPUs on shop.slice; it spent 29% of "
    "its time in parse (app.py in server, pid 100).",
    "api.service uses 1.00 CPUs, up from 0.50; the mix is different: all of the rise is in validate_email (app.py).",
]


@pytest.fixture(scope="module")
def sources(kernel, tmp_path_factory):
    """The flags that ask a daemon for a made-up history, and those that read its export."""
    with Lab(tmp_path_factory.mktemp("explain"), "-explain") as lab:
        make_history(lab.history, SERVICES, [dict(path=BACKUP)], INCIDENTS, length=LENGTH)
        daemon = lab.daemon("--history", lab.history)
        daemon.client("export", *window(0, LENGTH), "-o", export := lab.tmp / "export")
        yield {"daemon": ("--socket", daemon.socket, *window(0, LENGTH)), "export": ("--history", export)}


@pytest.fixture(params=["daemon", "export"])
def source(request, sources, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    return sources[request.param]


def explained(*words):
    return json.loads(run(CGPROFD, "explain", *words, "--format", "json").stdout)


@pytest.mark.parametrize("cgroup", [["api"], []], ids=["service", "host"])
def test_a_deployment_a_batch_job_and_a_quota(source, cgroup):
    delay, quota, rise = findings = explained(*cgroup, *source)["findings"]
    assert [(each["kind"], each["members"], seconds(each["start"]) - START, seconds(each["end"]) - START)
            for each in findings] == [("delayed", [API], 43, 52), ("throttled", [API], 61, 66),
                                      ("more_cpu", [API], 90, LENGTH)]
    assert (rise["function"], rise["file"], rise["mix"]) == ("validate_email", "app.py", "different")
    assert (delay["cgroup"], delay["culprit"], delay["function"]) == (API, BACKUP, "lzma_code")
    assert quota["culprit"] == "/shop.slice"
    assert [each["text"] for each in findings] == SENTENCES


def test_each_finding_ends_with_the_command_that_shows_its_evidence(source):
    page = run(CGPROFD, "explain", "api", *source).stdout
    findings, delay, quota, rise = page.splitlines()[::3], *re.findall(r"^Fri 2024-10-04 +(.*)", page, re.M)
    assert findings == [f"{time:19}{sentence}" for time, sentence in
                        zip(["00:00:43-00:00:52", "00:01:01-00:01:06", "since 00:01:30"], SENTENCES)]
    assert re.match(r" +\+0\.500 +0\.000 +0\.500  validate_email", follow(rise, "--format text").splitlines()[2])
    assert f"{BACKUP};xz;main;lzma_code;xz+0x1a2b {9 * HZ * 4 // 5}\n" in follow(delay)
    assert "cpu.max of /shop.slice is 0.5 CPUs; throttled in 50 of 50 periods." in follow(quota)


def test_top_has_the_findings_among_its_details(sources, lab):
    top = Top(lab, None, *sources["export"], cgroup=API)
    top.shows(r"api\.service")
    top.press("Enter")
    top.shows("What changed within half an hour of this:.*validate_email")


def test_a_real_culprits_waits_and_stacks_are_in_the_history_that_explain_reads(lab):
    """What explain makes of them depends on who else runs, so `make bench BENCH=incident` scores that."""
    def culprits(*flags):
        rows = Snapshot(daemon.client("--dump", "--format", "json", *flags).stdout).by_path.get(victim.path, [])
        return [each["path"] for row in rows for each in row["delayed_by"]]

    victim, culprit, daemon = lab.cgroup("victim"), lab.cgroup("culprit"), lab.daemon("--sample-hz", 199)
    since = next_second(daemon)
    for name in "victim", "culprit":
        lab.spin(name)
    eventually(lambda: culprit.path in culprits(), "the culprit to delay the victim")
    sampled(daemon, culprit, {";spin;": 5})
    recorded = between(since, until := next_second(daemon))
    assert culprit.path in culprits(*recorded)
    assert profile(daemon, culprit, *recorded).weight(";spin;") >= 5
    answer = explained(victim.path, "--socket", daemon.socket, *recorded)
    assert (answer["cgroup"], answer["gaps"]) == (victim.path, [])
    assert (seconds(answer["start"]), seconds(answer["end"])) == (since, until)
