"""What explain says of real incidents that `make drill` recorded. Each file has several, and nobody tells their times.

The answers are in tests/data/drills/NAME.answers. Each must be true of how the fault is planted, and of who calls whom
in the drill's shop. It is also held against the truth that was recorded with it.
"""

import functools
import json

import pytest
from anonymous import anonymous, neutral
from excerpts import EXCERPTS, read_excerpt
from verdicts import is_harm, judge, times_during

from lab import CGPROFD, ROOT, run

pytestmark = pytest.mark.host_only

FIELDS = "kind", "reason", "culprit", "via", "function", "blocked_in"
# Every request passes through these, so they lose what the client does.
SEE_ALL = "nginx", "pod/api"
NAMES = [path.stem for path in sorted(EXCERPTS.glob("*.cgprof"))]


def answers():
    for name in NAMES:
        for fault, asked, *answer in map(str.split, (EXCERPTS / f"{name}.answers").read_text().splitlines()[1:]):
            yield pytest.param(name, fault, asked, dict(zip(FIELDS, answer, strict=True)), id=f"{name}-{fault}-{asked}")


@functools.cache
def findings_of(name, service):
    export, root, _ = read_excerpt(name)
    done = run(CGPROFD, "explain", f"{root}/{service}", "--history", export, "--format", "json")
    return json.loads(done.stdout)["findings"]


@pytest.mark.parametrize("name, fault, asked, answer", answers())
def test_the_first_finding_at_the_time_of_a_fault(name, fault, asked, answer):
    excerpt, findings = read_excerpt(name), findings_of(name, asked)
    incident, harm = excerpt.incidents[fault]
    assert (at_the_time := [each for each in findings if times_during(each, incident)])
    first = at_the_time[0]
    said = first | {"culprit": first["culprit"] or first["address"], "via": ",".join(first["via"])}
    assert {key: (said[key] or "-").replace(f"{excerpt.root}/", "") for key in FIELDS} == answer, first["text"]
    verdict = judge(incident, harm, excerpt.root, asked, findings)
    assert verdict.right and verdict.right_function is not False, incident.cause
    if asked in SEE_ALL and harm.slowed:
        assert verdict.right_size, f"it says {verdict.size:.1f} s, and the client lost {harm.lost:.1f} s"


@pytest.mark.parametrize("name", NAMES)
def test_the_front_has_no_finding_of_harm_between_the_faults(name):
    incidents = [incident for incident, _ in read_excerpt(name).incidents.values()]
    harms = list(filter(is_harm, findings_of(name, "nginx")))
    assert harms
    assert [each["text"] for each in harms for time in each["times"]
            if not any(times_during(time, incident) for incident in incidents)] == []


@pytest.mark.parametrize("text, kept", [
    (b"/home/me/.cache/redis-1f/usr/bin/redis-server", b"/usr/bin/redis-server"),
    (b"/home/me/cgprofd/tests/drill/programs/jobs.py", b"/srv/shop/jobs.py"),
    (b"/lib/x86_64-linux-gnu/libc.so.6", b"/lib/x86_64-linux-gnu/libc.so.6"),
    (b"net/http.HandlerFunc.ServeHTTP", b"net/http.HandlerFunc.ServeHTTP")])
def test_an_excerpt_has_no_directories_of_its_host(text, kept):
    assert neutral(text) == kept


@pytest.mark.parametrize("file, old, new", [("export", '"shop-3"', '"shop"'),
                                            ("export-of-marks", '/secret"', '/srv/shop/secret"')])
def test_an_anonymous_export_differs_only_in_those_names(tmp_path, file, old, new):
    original, copy = ROOT / "tests/data/history-v5" / file, tmp_path / "copy"
    copy.write_bytes(anonymous(original.read_bytes()))
    before, after = (run(CGPROFD, "timeline", "--history", path, "--json").stdout for path in (original, copy))
    assert before != after and after.replace(new, old) == before
