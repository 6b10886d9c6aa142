"""Profiles, as the real `go tool pprof` and a real browser read them."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest

from lab import BUILD, ROOT, run

sys.path.append(str(ROOT / "tests/browser"))
from chromium import Chromium  # noqa: E402

pytestmark = pytest.mark.host_only

HOSTILE = "</script><b><!--<script>\"'&amp;"
HOSTILE_COMM = "</script><b>;"
SPIN = """
import os, sys, time
open(sys.argv[1] + "/cgroup.procs", "w").write("0")
open("/proc/self/comm", "w").write(sys.argv[2])
while time.process_time() < 0.5:
    sum(range(10000))
print(os.getpid())
"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with closing(Chromium(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    yield chromium
    assert not chromium.seen("Runtime.exceptionThrown")
    assert len(chromium.seen("Network.requestWillBeSent")) == 1, "the page loads something else"
    assert chromium.evaluate("[document.scripts.length, document.querySelectorAll('b').length]") == [2, 0]


@pytest.fixture
def synthetic(tmp_path):
    def write(form, kind):
        path = tmp_path / f"{kind}.{form}"
        path.write_bytes(subprocess.check_output([BUILD / "browser/synthetic", form, kind]))
        return path
    return write


class Recording:
    """Two cgroups that have had half a second of CPU each."""

    def __init__(self, lab):
        self.lab, self.daemon = lab, lab.daemon("--sample-hz", 499)
        self.web, self.odd = lab.cgroup("web.service"), lab.cgroup("<b>odd;")
        self.web_pid = int(run(sys.executable, "-c", SPIN, self.web, "web").stdout)
        run(sys.executable, "-c", SPIN, self.odd, HOSTILE_COMM)
        lines = [line.rsplit(" ", 1) for line in self.save("folded").read_text().splitlines()]
        self.stacks = [(stack.split(";"), int(weight)) for stack, weight in lines]
        self.samples = sum(weight for _, weight in self.stacks)
        self.web_samples = sum(weight for fields, weight in self.stacks if fields[0] == self.web.path)
        assert 100 < self.web_samples < self.samples - 100

    def save(self, extension):
        path = self.lab.tmp / f"profile.{extension}"
        self.daemon.client("profile", "-G", self.lab.root.path, "--last", "60s", "-o", path)
        return path


@pytest.fixture
def recording(lab):
    return Recording(lab)


def pprof(path, *flags):
    return run("go", "tool", "pprof", *flags, path, env=os.environ | {"HOME": str(path.parent)}).stdout


def top(path, *flags):
    """Each function's own samples."""
    table = pprof(path, "-top", "-sample_index=samples", "-nodefraction=0", *flags).split("cum%\n")[1]
    rows = [line.split(None, 5) for line in table.splitlines()]
    return {row[5]: int(row[0]) for row in rows if row[0] != "0"}


def box(page, name):
    """The middle and the width of the outermost box with this name, or None if none is drawn."""
    return page.evaluate(f"""(() => {{
        const box = rows.flat().find(box => box.node.label.name === {json.dumps(name)});
        const {{ left, top }} = canvas.getBoundingClientRect();
        return box && {{ at: [left + box.x + box.width / 2, top + baseline() - (box.node.depth + 0.5) * ROW],
                         share: box.width / view.clientWidth }};
    }})()""")


def search(page, query):
    page.press("Escape")
    page.evaluate("document.activeElement.blur()")
    page.press("/")
    page.type(query)
    return page.text("#matched")


def test_pprof_keeps_every_field(synthetic):
    path = synthetic("pprof", "small")
    raw = pprof(path, "-raw")
    for part in ("Comment: first note\n", f"Comment: {HOSTILE}\n", "PeriodType: cpu nanoseconds", "Period: 1000000\n",
                 "Time: 2023-11-1", "Duration: 10s", "samples/count cpu/nanoseconds", "cgroup:[/a/db] comm:[server]",
                 "ns_pid:[1] pid:[200]"):
        assert part in raw
    mapping = re.search(r": 0x1a2b M=(\d+) libz.so.1\+0x1a2b ", raw)[1]
    assert re.search(rf"^{mapping}: 0x0/\w+/0x0 /lib/libz.so.1 cd34 \[FN\]", raw, re.M)
    assert top(path) == {"tree<int>::walk(int)": 50, "libz.so.1+0x1a2b": 30, "vfs_read_[k]": 20}
    assert top(path, "-tagfocus=pid=101") == {"vfs_read_[k]": 20}


@pytest.mark.parametrize("kind, types", [("off-cpu", "off_cpu/nanoseconds"), ("event", "cycles/count"),
                                         ("empty", "cpu/nanoseconds")])
def test_pprof_says_what_was_measured(synthetic, kind, types):
    assert f"samples/count {types}" in pprof(synthetic("pprof", kind), "-raw")


def test_pprof_of_a_recording_agrees_with_its_folded_stacks(recording):
    path = recording.save("pb.gz")
    assert f"comm:[{HOSTILE_COMM}]" in pprof(path, "-raw")
    assert sum(top(path).values()) == recording.samples
    assert sum(top(path, f"-tagfocus=cgroup=^{recording.web.path}$").values()) == recording.web_samples
    assert sum(top(path, f"-tagfocus=pid={recording.web_pid}").values()) == recording.web_samples


def test_flame_graph_of_a_recording(recording, page):
    assert [f"{recording.lab.root.path}/<b>odd\\x3b", "</script><b>\\x3b"] in [s[:2] for s, _ in recording.stacks]
    page.open(recording.save("html"))
    assert recording.lab.root.path in page.text("h1")
    assert f"{recording.samples:,} samples" in page.text("#window")
    matched = float(search(page, "web.service").split("%")[0])
    assert matched == pytest.approx(100 * recording.web_samples / recording.samples, abs=0.06)
    page.move(*box(page, HOSTILE_COMM)["at"])
    assert page.text("#tip-name") == HOSTILE_COMM
    page.click(*box(page, "web.service")["at"])
    assert box(page, "web.service")["share"] == pytest.approx(1) and not box(page, HOSTILE_COMM)


def test_zoom_and_reset(synthetic, page):
    page.open(synthetic("html", "small"))
    heights = [box(page, name)["at"][1] for name in ("/", "a", "web", "server", "main")]
    assert heights == sorted(set(heights), reverse=True)
    page.click(*box(page, "web")["at"])
    assert box(page, HOSTILE)["share"] == pytest.approx(20 / 70) and not box(page, "db")
    page.click(*page.evaluate("(({ x, y }) => [x + 9, y + 9])($('reset').getBoundingClientRect())"))
    assert box(page, HOSTILE)["share"] == pytest.approx(0.2) and box(page, "db")


def test_search_counts_a_stack_once(synthetic, page):
    page.open(synthetic("html", "small"))
    plain = page.evaluate("canvas.toDataURL()")
    for query, result in [("zzz", "No match"), ("WALK(", "50.0% matched"), ("_[k]", "20.0% matched"),
                          ("walk|^libz", "80.0% matched"), ("</script>", "20.0% matched")]:
        assert search(page, query) == result
    assert page.evaluate("canvas.toDataURL()") != plain


def test_hostile_names_stay_text(synthetic, page):
    page.open(synthetic("html", "off-cpu"))
    assert page.text("#notes") == f"first note\n{HOSTILE}"
    assert page.text("#window") == "10 s from 2023-11-14 22:13:20 UTC · 100 ms blocked"
    page.move(*box(page, HOSTILE)["at"])
    assert page.text("#tip").split("\n") == [HOSTILE, "/lib/<b>.so", "20 ms blocked, 20.0% of all"]


def test_an_empty_profile_says_so(synthetic, page):
    page.open(synthetic("html", "empty"))
    assert "No samples" in page.text("body")


def test_a_large_graph_draws_only_what_can_be_seen(synthetic, page):
    page.open(synthetic("html", "large"))
    assert page.evaluate("nodes.length") > 100_000
    assert "% matched" in search(page, "function_1")
    assert 0 < page.evaluate("Math.max(...rows.map(row => row.length)) / view.clientWidth") <= 4
