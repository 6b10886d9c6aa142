"""From an unknown incident to its culprit's function, in each of the page's forms."""

import gzip
import json

import pytest

from chromium import SHIFT
from incident import API, BACKUP_PIDS, BEGAN, ENDED, HOST, HOSTILE, LENGTH, SLICE, WHOLE
from lab import CGPROFD, ROOT, eventually, run
from made_history import HZ, START, make_history, window
from page import SECTIONS, Web
from windows import read

FORMS = "daemon", "export", "report"
# The nameless code that lzma_code calls.
HOT_CODE = "xz+0x1a2b"


@pytest.fixture(params=FORMS)
def opened(request, incident, lab, page):
    if request.param == "report":
        yield page.visit(incident.report.as_uri() + "#view=flame")
        return page.assert_sound()
    source = ("--socket", incident.daemon.socket) if request.param == "daemon" else ("--history", incident.export)
    web = Web(lab, *source, *WHOLE)
    yield page.visit(web.address)
    page.assert_sound(web.base)


def figures(page, name):
    return next(row for row in page.rows("tree") if row[0].startswith(name))


def span(since, until):
    """As the address has it."""
    return f"{START + since}000-{START + until}000"


def select(page, since, until):
    return page.drag_over((since + 0.5) / LENGTH, (until - 0.5) / LENGTH)


def largest_rise(page):
    return next(row[0] for row in page.choose("#views button", "Functions").rows("functions") if row[3][0] == "+")


def test_a_finding_leads_to_the_culprits_function(opened):
    assert opened.text("h1") == HOST and opened.phases() == dict.fromkeys(SECTIONS, "ready")
    assert "nothing was recorded" in opened.text("#chart-notes")
    opened.keep_picture("whole")
    opened.choose("#finding-list a", "backup.service held its CPU")
    assert opened.state()["selection"] == span(BEGAN, ENDED)
    assert opened.box("lzma_code")["share"] == pytest.approx(0.8)
    assert sorted(opened.rows("process-table")) == [
        [str(pid), "xz", "backup.service", "lzma_code", "0.50", "50.0%"] for pid in BACKUP_PIDS]
    assert [row[0] for row in opened.rows("victims")] == ["api.service"]
    opened.keep_picture("evidence")
    address = opened.evaluate("location.href")
    opened.evaluate("new Promise(done => { addEventListener('popstate', done); history.back(); })")
    assert "all cgroups" in opened.loaded().text("#chips")
    assert opened.visit(address).box("lzma_code")["share"] == pytest.approx(0.8)


def test_evidence_that_the_page_lacks_is_a_command_and_the_link_opens_the_victim(lab, page):
    """The page has only the stacks and the culprits of the CPU, which tell nothing of blocked time."""
    make_history(lab.history, [dict(path=API, cpus=0.5)], [],
                 [dict(kind="remote", since=BEGAN, until=ENDED, size=2)], length=LENGTH)
    [finding] = json.loads(run(CGPROFD, "explain", "--history", lab.history, *WHOLE, "--json").stdout)["findings"]
    web = Web(lab, "--history", lab.history, *WHOLE)
    page.visit(web.address)
    assert finding["kind"] == "blocked" and page.text("#finding-list span") == f"{finding['text']} See that time ›"
    assert page.text("#finding-list code") == finding["evidence"]["line"]
    page.choose("#finding-list a", "[2001:db8::7]:443").keep_picture("blocked")
    assert (page.state()["cgroup"], page.state()["selection"]) == (API, span(BEGAN, ENDED))
    assert page.evaluate("document.activeElement.closest('section').id") == "cgroups"
    page.assert_sound(web.base)


def test_the_time_of_a_mark_is_in_the_browsers_zone(lab, page, monkeypatch):
    make_history(lab.history, [dict(path=API, cpus=0.5)], [],
                 [dict(kind="function", since=BEGAN, until=LENGTH, size=1)], length=LENGTH, deployed=BEGAN)
    monkeypatch.setenv("TZ", "JST-9")
    assert "09:00:37 JST" in run(CGPROFD, "explain", "--history", lab.history, *WHOLE, "--json").stdout
    text = page.visit(Web(lab, "--history", lab.history, *WHOLE).address).text("#finding-list span")
    assert "00:00:37" in text and "JST" not in text


def test_dragging_gives_the_figures_of_the_commands(opened, incident):
    """Of these five seconds, the backup has the last three."""
    select(opened, BEGAN - 2, BEGAN + 3).choose("#tree tr", "api.service")
    assert opened.state()["selection"] == span(BEGAN - 2, BEGAN + 3)
    assert figures(opened, "api.service")[1:] == ["0.32", "26.2%", "0.36", "1.50"]
    assert opened.rows("culprits") == [["backup.service", "66.7%", "1.2 s"],
                                       ["api.service (its own tasks)", "33.3%", "600 ms"]]
    assert opened.text("#stacks-window").endswith("0.32 CPUs, 336 samples")

    [api] = read(incident.export, *window(BEGAN - 2, BEGAN + 3)).by_path[API]
    assert [api["total"]["cpu_ns"], api["total"]["wait_ns"]] == [1_600_000_000, 1_800_000_000]
    assert [each["wait_ns"] for each in api["delayed_by"]] == [1_200_000_000, 600_000_000]
    folded = run(CGPROFD, "profile", "api", *window(BEGAN - 2, BEGAN + 3), "--history", incident.export).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == 336

    opened.choose("#culprits tr", "backup.service").choose("#process-table tr", str(BACKUP_PIDS[0]))
    assert f"pid {BACKUP_PIDS[0]}" in opened.text("#chips")
    assert opened.box("lzma_code") and opened.text("#stacks-window").endswith(f"0.30 CPUs, {3 * HZ // 2} samples")


@pytest.mark.parametrize("slow, shown, waiting", [("counts", "stacks", "cgroups"), ("profile", "cgroups", "stacks")])
def test_the_stacks_of_a_selection_come_first_and_no_answer_needs_another(incident, lab, page, slow, shown, waiting):
    page.visit(Web(lab, "--history", incident.export, *WHOLE).address)
    page.evaluate(f"""window.asked = [];
        const real = fetch;
        window.fetch = (url, options) => {{
            asked.push(url.pathname.split("/").pop());
            return asked.at(-1) === "{slow}" ? new Promise(() => {{}}) : real(url, options);
        }};
        location.hash += "&selection={span(BEGAN, ENDED)}";""")
    page.until(f"asked.length && {shown}.dataset.state === 'ready'")
    assert page.evaluate("asked") == ["profile", "counts"] and page.phases()[waiting] == "loading"


def test_a_comparison_with_a_second_window(opened):
    select(opened, BEGAN, BEGAN + 3).choose("#tree tr", SLICE[1:]).choose("#compare")
    assert select(opened, BEGAN - 5, BEGAN).state()["against"] == span(BEGAN - 5, BEGAN)
    assert opened.text("#stacks-window").endswith("1.50 CPUs now, 0.80 before (945 samples against 840)")
    opened.evaluate("graph.scrollTop = graph.scrollHeight")
    red, _, blue = bytes.fromhex(opened.box("backup.service")["colour"][1:])
    assert red > blue + 50
    opened.keep_picture("comparison")
    assert largest_rise(opened) == HOT_CODE
    opened.keep_picture("functions")


def test_the_tree_sorts_searches_and_keeps_names_as_text(opened):
    def names():
        return [row[0].removesuffix(" (removed)") for row in opened.rows("tree")]
    assert "shop/cart-7d9f" in names() and "shop/cart-7d9f/web" not in names()
    opened.choose("#find").type(SLICE)
    assert names().index("backup.service") < names().index(HOSTILE)
    opened.choose("#tree th button", "Cgroup")
    assert names()[2] == HOSTILE and names().index("api.service") < names().index("backup.service")
    opened.choose("#tree tr", HOSTILE)
    assert opened.text("#culprits-title") == f"Who delayed {HOSTILE}"
    opened.evaluate("document.getElementById('find').select()")
    opened.type("CART:1.4")
    assert names()[-2:] == ["shop/cart-7d9f", "shop/cart-7d9f/web"] and "api.service" not in names()
    opened.type("zzz")
    assert "search for less" in opened.text("#tree")


def test_by_keys_alone(opened):
    def tab_to(selector):
        for _ in range(60):
            opened.press("Tab")
            if opened.evaluate(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        pytest.fail(f"Tab does not reach {selector}")
    tab_to("#plot")
    opened.press("End", *["ArrowLeft"] * (LENGTH - BEGAN - 1))
    assert "backup.service" in opened.text("#tip")
    opened.press("ArrowRight", "ArrowRight", modifiers=SHIFT)
    opened.press("Enter")
    assert opened.loaded().state()["selection"] == span(BEGAN, BEGAN + 3)
    tab_to("#tree tbody tr")
    opened.press(*["ArrowDown"] * [row[0] for row in opened.rows("tree")].index("api.service"), "Enter")
    assert opened.loaded().state()["cgroup"] == API
    tab_to("#culprits tbody tr")
    opened.press(*["ArrowDown"] * [row[0] for row in opened.rows("culprits")].index("backup.service"), "Enter")
    assert opened.loaded().box("lzma_code")


def test_narrow_and_dark(opened):
    light = opened.evaluate("getComputedStyle(document.body).backgroundColor"), opened.box("/")["colour"]
    opened.resize(400, 800)
    opened.prefer("dark")
    assert opened.evaluate("getComputedStyle(document.body).backgroundColor") != light[0]
    assert opened.box("/")["colour"] != light[1] and opened.box("/")["share"] == pytest.approx(1)
    opened.choose("#finding-list a", "backup.service held its CPU").keep_picture("narrow-dark")
    for view in "Functions", "Callers":
        opened.choose("#views button", view)
        assert opened.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    opened.resize(1280, 900)
    opened.loaded().keep_picture("callers-dark")


def test_a_report_opens_on_its_cgroup_and_zooms_without_a_network(incident, page):
    page.visit(incident.report)
    assert page.text("#culprits-title") == "Who delayed api.service" and page.text("#about") == "for api.service"
    assert not page.evaluate("windows.checkVisibility()")
    select(page, BEGAN, BEGAN + 3).choose("#zoom-time")
    assert page.text("#window").endswith("UTC · 3 s")
    assert page.choose("#chips button", "zoomed in").text("#window").endswith("· 1 min")
    page.assert_sound()


@pytest.mark.parametrize("command", ["report", "export"])
def test_a_file_of_one_cgroup_says_what_is_not_in_it(incident, lab, page, command):
    def visit(*flags):
        run(CGPROFD, command, "api", *flags, "--history", incident.export, "-o", file := lab.tmp / f"{len(flags)}.html")
        return page.visit(file if command == "report" else Web(lab, "--history", file, "api").address)

    assert "backup.service" in visit().text("#holds") and "cart" not in page.text("body")
    assert "not in this file" in page.text("#series") and "not in this file" in page.text("#tree-notes")
    page.keep_picture(f"{command}-of-one")
    assert page.choose("#finding-list a", "backup.service held its CPU").box("lzma_code")
    assert "not in this file" in page.text("#victims-note")
    for absent in f"{SLICE}/absent", "cart-7d9f":
        page.evaluate(f"location.hash = 'cgroup={absent}'")
        eventually(lambda: page.text("#culprits-title") == f"Who delayed {absent}", absent)
        for part in "#culprits-note", "#stacks .status":
            assert "not in this file" in page.loaded().text(part)
    assert "backup" not in visit("--hide-culprits").text("body")
    assert page.rows("culprits")[0][0] == "cgroups that are not in this file"
    assert "cgroups that are not in this file held its CPU" in page.text("#finding-list")


def test_a_report_against_a_time_outside_its_window(incident, page, tmp_path):
    run(CGPROFD, "report", SLICE, "--history", incident.export, *window(BEGAN, BEGAN + 3),
        "--against", f"@{START + BEGAN - 4}", "-o", tmp_path / "report.html")
    page.visit(tmp_path / "report.html")
    assert "against" in page.text("#chips") and largest_rise(page) == HOT_CODE


def test_throttling_ipc_gaps_and_losses_of_an_old_history(lab, page):
    page.visit(Web(lab, "--history", ROOT / "tests/data/history-v3/export-of-two-runs", "api").address)
    assert page.text("h1") == "A host whose name was not recorded" and not page.evaluate("live.checkVisibility()")
    assert "for 10 s in all" in page.text("#chart-notes") and "detail was lost" in page.text("#chart-notes")
    assert page.evaluate("[...plot.querySelectorAll('canvas')].filter(each => !each.checkVisibility())"
                         ".map(each => each.id)") == ["chart-read_bytes", "chart-written_bytes"]
    assert page.text("#plot").count("not measured in this window") == 2
    assert figures(page, "api.service")[3:] == ["0.035", "0.005", "2.00"]
    assert ["a CPU quota", "14.3%", "100 ms"] in page.rows("culprits")
    assert figures(page.drag_over(0.7, 0.9), "api.service")[3:] == ["0.035", "0.005"]
    x, y = page.middle_of("#chart-ipc")
    page.move(x / 2, y)
    assert "0.005 throttled" in page.text("#tip") and "IPC 2.00\na running task's move" in page.text("#tip")
    page.keep_picture("all-charts")
    page.move(x, y)
    assert "Nothing was recorded" in page.text("#tip")


def test_the_downloads(incident, lab, page):
    page.visit(Web(lab, "--socket", incident.daemon.socket, "backup.service", *WHOLE).address)
    page.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(lab.tmp))
    page.choose("#downloads summary").keep_picture("downloads")
    for kind in "report", "pprof", "export":
        page.choose(f"#get-{kind}")
    report, pprof, export = (eventually(lambda: next(lab.tmp.glob(f"{HOST}-*.{end}"), None), end)
                             for end in ("html", "pb.gz", "cgprof"))
    assert b"lzma_code" in gzip.decompress(pprof.read_bytes())
    assert read(export).document["system"] == read(incident.export).document["system"]
    assert "The report and the export hold backup.service" in page.text("#contents")
    page.evaluate("others.value = 'whole_host'; others.onchange()")
    assert page.evaluate("document.getElementById('get-export').href").endswith("whole_host=1")
    assert not [path for path in read(export).by_path if HOSTILE in path]
    assert page.visit(report).box("lzma_code") and "backup.service" in page.text("#holds")
