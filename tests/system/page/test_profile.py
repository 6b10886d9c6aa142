"""`profile -o x.html`."""

import pytest

from chromium import SHIFT
from recording import HOSTILE, HOSTILE_COMM

WALK = "tree<int>::walk(int)"


@pytest.fixture
def graph(page, synthetic):
    yield lambda kind: page.visit(synthetic("html", kind))
    page.assert_sound()
    assert not page.evaluate("document.querySelector('b')")


def test_flame_graph_of_a_recording(recording, page, tmp_path):
    assert [f"{recording.lab.root.path}/<b>odd\\x3b", "</script><b>\\x3b"] in [s[:2] for s, _ in recording.stacks]
    page.visit(recording.save("html"))
    assert recording.lab.root.path in page.text("h1")
    assert f"{recording.samples:,} samples" in page.text("#window")
    matched = float(page.search("web.service").split("%")[0])
    assert matched == pytest.approx(100 * recording.web_samples / recording.samples, abs=0.06)
    page.assert_sound()

    # Beside the other cgroup, its box may be too narrow for its name.
    recording.daemon.client("profile", "-G", recording.odd.path, "--last", "15m", "-o", odd := tmp_path / "odd.html")
    page.visit(odd).evaluate("graph.scrollTop = graph.scrollHeight")
    page.move(*page.box(HOSTILE_COMM)["at"])
    assert page.text("#tip-name") == HOSTILE_COMM
    page.assert_sound()


def test_zoom_reset_and_back(graph):
    page = graph("small")
    heights = [page.box(name)["at"][1] for name in ("/", "a", "web", "server", "main")]
    assert heights == sorted(set(heights), reverse=True)
    page.click(*page.box("web")["at"])
    assert page.box(HOSTILE)["share"] == pytest.approx(20 / 70) and not page.box("db")
    zoomed = page.evaluate("location.href")
    page.choose("#reset")
    assert page.box(HOSTILE)["share"] == pytest.approx(0.2) and page.box("db")
    page.evaluate("new Promise(done => { addEventListener('popstate', done); history.back(); })")
    assert not page.box("db")
    assert page.visit(zoomed).box(HOSTILE)["share"] == pytest.approx(20 / 70)


def test_search_counts_a_stack_once(graph):
    page = graph("small")
    plain = page.box(HOSTILE)["colour"]
    for query, result in [("zzz", "No match"), ("WALK(", "50.0% matched"), ("_[k]", "20.0% matched"),
                          ("walk|^libz", "80.0% matched"), ("</script>", "20.0% matched")]:
        assert page.search(query) == result
    assert page.box(HOSTILE)["colour"] != plain


def test_hostile_names_stay_text(graph):
    page = graph("off-cpu")
    assert page.text("#notes") == f"first note\n{HOSTILE}"
    assert page.text("#window") == "10 s from 2023-11-14 22:13:20 UTC · 100 ms blocked"
    page.move(*page.box(HOSTILE)["at"])
    assert page.text("#tip").split("\n") == [HOSTILE, "/lib/<b>.so", "20 ms blocked, 20.0% of all"]


def test_the_table_counts_a_recursion_once(graph):
    page = graph("small").choose("#views button", "Functions")
    assert page.rows("functions")[:2] == [[WALK, "server", "0.005", "50.0%", "0.005", "50.0%"],
                                          ["libz.so.1+0x1a2b", "libz.so.1", "0.003", "30.0%", "0.003", "30.0%"]]
    assert page.choose("#functions th button", "Total").rows("functions")[0] == [
        "main", "server", "0", "0.0%", "0.010", "100.0%"]
    page.search("vfs")
    assert [row[0] for row in page.rows("functions")] == ["vfs_read_[k]"]


def test_inverted_and_callers_and_callees(graph):
    page = graph("small").choose("#views button", "Inverted")
    leaf, caller = page.box("vfs_read_[k]"), page.box(HOSTILE)
    assert leaf["share"] == caller["share"] == pytest.approx(0.2) and leaf["at"][1] < caller["at"][1]
    assert page.box(WALK)["share"] == pytest.approx(0.5) and page.box(WALK)["at"][1] == leaf["at"][1]
    page.choose("#views button", "Functions").choose("#functions tr", "main")
    assert page.text("#callers-title") == "Who calls main: 0.010 CPUs, 100 samples"
    assert page.box("server", "callers")["share"] == pytest.approx(1) and not page.box(WALK, "callers")
    assert [page.box(name)["share"] for name in (WALK, HOSTILE)] == pytest.approx([0.5, 0.2])


def test_the_graph_by_keys(graph):
    page = graph("small")
    page.press("/")
    page.press("Tab")
    page.press(*["ArrowUp"] * 5)
    assert page.text("#tip-name") == WALK
    page.press("ArrowLeft")
    assert page.text("#tip-name") == HOSTILE
    page.press("Enter")
    assert page.box(HOSTILE)["share"] == pytest.approx(1)
    page.press("c")
    assert page.text("#callers-title").startswith(f"Who calls {HOSTILE}:")
    page.press("Tab", modifiers=SHIFT)
    assert page.evaluate("document.activeElement.id") == "callers"


def test_each_language_has_its_colour(graph):
    page = graph("languages")
    assert page.evaluate("[...legend.children].slice(2, -1).map(each => each.innerText)") == [
        "C, C++, Rust and other native code", "Go", "Python", "Java", "generated code", "kernel"]
    red, green, blue = zip(*(bytes.fromhex(page.box(name)["colour"][1:])
                             for name in ("inflate.part.0", "View.get (app.py)", "main.serve")))
    assert red[0] > max(red[1:]) and green[1] > blue[1] + 20 and blue[2] > red[2] + 20


def test_an_empty_profile_says_so(graph):
    assert "No samples" in graph("empty").text("body")


def test_a_large_graph_draws_only_what_can_be_seen(graph):
    page = graph("large")
    assert page.evaluate("JSON.parse(data.textContent).profile.nodes.length / 2") > 100_000
    assert "% matched" in page.search("function_1")
    before = page.evaluate("graph.querySelector('canvas').boxes")
    page.type("0")
    assert 0 < page.evaluate("(graph.querySelector('canvas').boxes - %d) / graph.clientWidth" % before) <= 4


def test_the_table_of_sleepers_has_the_function_that_led_into_the_kernel(graph):
    rows = graph("off-cpu").choose("#views button", "Functions").rows("functions")
    assert {row[0]: row[3] for row in rows if row[3] != "0.0%"} == {
        WALK: "50.0%", "libz.so.1+0x1a2b": "30.0%", HOSTILE: "20.0%"}
