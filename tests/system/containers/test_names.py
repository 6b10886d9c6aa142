"""Names of pods and containers, from made-up files. test_engines.py has real ones."""

import gzip
import json
import os
import re
import shutil

import pytest

from folded import STACKS, held, sampled
from lab import BUILD, CGPROFD, PATIENCE, TICK, WORK, Lab, Snapshot, eventually, in_terminal, run, stop
from made_history import make_history, window
from runtime_files import SECRET, Host, id_of, uid_of
from victims import move
from windows import await_stored, follow, next_second, read

CART = "shop", "cart-7d9f", "web", "shop/cart:1.4"


def names(seen, cgroup):
    labels = seen.by_path[cgroup.path][-1]["labels"]
    return tuple(labels.get(key) for key in ("namespace", "pod", "container", "image"))


def await_names(daemon, cgroup, *expected):
    eventually(lambda: names(daemon.snapshot(), cgroup) == expected, f"the names {expected}")


class Pair:
    """A pod's container is delayed by one of Docker's. Then both go, with their files and the daemon."""

    def __init__(self, lab):
        host = Host(lab)
        self.cart, self.batch = host.kubelet(*CART).make(), host.docker("batch", "tools:2").make()
        self.worker = (self.batch / "worker").make()
        daemon = lab.daemon("--host-root", host.root, "--history", lab.history, "--sample-hz", 199)
        await_names(daemon, self.cart, *CART)
        await_names(daemon, self.worker, None, None, "batch", "tools:2")
        spinners = [lab.hog(os.path.relpath(cgroup.path, lab.root.path)) for cgroup in [self.worker] * 4 + [self.cart]]
        for cgroup in self.cart, self.worker:
            sampled(daemon, cgroup, {"": 20})
        eventually(lambda: self._is_mostly_the_workers_victim(daemon, spinners[-1], lab.root),
                   "the worker to delay the pod most")
        self.metrics, self.live_blame = daemon.metrics(), daemon.client("blame", "cart-7d9f", "--last", "1h").stdout
        for spinner in spinners:
            stop(spinner)
        run("rmdir", self.worker, self.batch, self.cart)
        host.clear()
        daemon.terminate()
        self.history = shutil.copytree(lab.history, lab.tmp / "history")

    def _is_mostly_the_workers_victim(self, daemon, task, outside):
        """If so, the pod stays empty, and nothing else can overtake the worker."""
        move(task, outside)
        [row] = daemon.snapshot().by_path[self.cart.path]
        delay = sum(each["wait_ns"] for each in row["delayed_by"] if each.get("name") == "docker:batch/worker")
        if delay > max((row["self"]["wait_ns"] + sum(row["self"]["blocked_ns"].values())) / 2, 10**8):
            return True
        move(task, self.cart)
        return False

    def ask(self, *words):
        return run(CGPROFD, *words, "--history", self.history).stdout


@pytest.fixture(scope="module")
def pair(kernel, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("names"), "-names") as lab:
        return Pair(lab)


def test_labels_and_metrics(pair):
    seen = read(pair.history)
    assert names(seen, pair.cart) == CART and seen.by_path[pair.cart.path][0]["name"] == "shop/cart-7d9f/web"
    assert names(seen, pair.worker) == (None, None, "batch", "tools:2")
    [info] = [series for series in pair.metrics if f'_info{{cgroup="{pair.cart.path}"' in series]
    assert info.endswith('namespace="shop",pod="cart-7d9f",container="web",image="shop/cart:1.4"}')
    culprits = {culprit.get("name") for culprit in seen.by_path[pair.cart.path][0]["delayed_by"]}
    assert "docker:batch/worker" in culprits


def test_tables(pair):
    assert re.search(r"shop/cart-7d9f/web \(removed\) .* docker:batch/worker\n", pair.ask("--dump"))
    timeline = pair.ask("timeline", "web")
    assert timeline.startswith("shop/cart-7d9f/web\n") and "% docker:batch/worker\n" in timeline
    assert " shop/cart-7d9f/web " in pair.ask("profile", "--by", "cgroup", "--format", "text")
    assert re.search(r" work +docker:b~ch/worker ", pair.ask("profile", "--by", "process", "--format", "text"))


def test_blame(pair):
    blame = pair.ask("blame", "shop/cart-7d9f/web")
    assert blame.startswith("shop/cart-7d9f/web (removed), from the image shop/cart:1.4\n")
    assert all(re.search(r"s  docker:batch/worker\n", text) for text in (blame, pair.live_blame))
    assert " -G docker:batch/worker " in blame and " samples in " in follow(blame, "--format text")


def test_a_finding_and_an_export_name_the_culprit(tmp_path):
    cart = dict(zip(("namespace", "pod", "container", "image"), CART), cpus=1, waiting=0.01,
                path=f"/kubepods/burstable/pod{uid_of('cart')}/{id_of('cart')}")
    batch = {"path": f"/system.slice/docker-{id_of('batch')}.scope", "container": "batch", "image": "tools:2"}
    make_history(tmp_path / "history", [cart], [batch], [{"kind": "job", "since": 200, "until": 260, "size": 0.5}],
                 length=300)
    page = run(CGPROFD, "explain", "shop/cart-7d9f", "--history", tmp_path / "history", *window(0, 300)).stdout
    assert re.search(r"shop/cart-7d9f/web waited .* docker:batch held its CPU", page), page
    assert " -G docker:batch " in page
    run(CGPROFD, "export", "shop/cart-7d9f", "--history", tmp_path / "history", "-o", tmp_path / "export")
    assert "  docker:batch\n" in run(CGPROFD, "blame", "web", "--history", tmp_path / "export").stdout


def test_profiles(pair, tmp_path):
    pair.ask("profile", "-o", tmp_path / "out.pb.gz")
    tags = run("go", "tool", "pprof", "-tags", tmp_path / "out.pb.gz", env=os.environ | {"HOME": str(tmp_path)}).stdout
    for key, value in zip(("namespace", "pod", "container", "image"), CART):
        assert re.search(rf" {key}: Total.*(\n.*\S.*)*?\n.*: {value}\n", tags), tags
    page = pair.ask("profile", "--format", "html")
    assert "gshop/cart-7d9f/web" in page and "gdocker:batch" in page


def test_no_output_has_the_secret(pair, tmp_path):
    pair.ask("profile", "-o", tmp_path / "out.pb.gz")
    outputs = pair.ask("--dump", "--format", "json"), str(pair.metrics), str(gzip.open(tmp_path / "out.pb.gz").read())
    assert not any(SECRET.split("=")[1] in text for text in outputs)


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_every_name_of_a_table_can_be_typed_back(pair, columns):
    top = pair.cart.path.split("/kubepods")[0]
    lines = in_terminal(CGPROFD, "--dump", "--history", pair.history, "-G", top, columns=columns).splitlines()
    plain = [re.sub(r"\x1b\[\d+m", "", line) for line in lines]
    printed = [match[1] for line in plain if (match := re.match(r"[│ ]*[├└]─(.*?)  ", line))]
    chosen = [read(pair.history, "-G", name).rows[0]["path"] for name in printed if name != "system.slice"]
    assert {pair.cart.path, os.path.dirname(pair.cart.path), pair.batch.path, pair.worker.path} <= set(chosen)


def test_a_name_stands_for_each_start_of_a_container(lab):
    host = Host(lab)
    daemon = lab.daemon("-e", TICK, "--host-root", host.root)
    starts = [host.kubelet(*CART, start=n).make() for n in range(2)]
    other = host.kubelet("shop", "cart-88aa", "web", "shop/cart:1.5").make()
    for count, cgroup in zip((1, 10, 100), (*starts, other)):
        lab.work("join", cgroup, "tick", count)
    await_names(daemon, other, "shop", "cart-88aa", "web", "shop/cart:1.5")

    def ticks(typed):
        steps = json.loads(daemon.client("timeline", typed, "--format", "json").stdout)["steps"]
        return sum(step["total"]["counts"][TICK] for step in steps)
    assert [ticks(typed) for typed in ("shop/cart-7d9f/web", "shop/cart-*", "cart-88aa")] == [11, 111, 100]
    assert "shop/cart-7d9f/web, shop/cart-88aa/web" in daemon.client("blame", "web", status=1).stderr
    assert "nearest are shop/cart-88aa" in daemon.client("blame", "cart-88ab", status=1).stderr


def test_a_container_that_has_gone_with_its_file_and_a_file_that_is_late(lab):
    host = Host(lab)
    daemon = lab.daemon("--host-root", host.root)
    late, brief = host.docker_cgroup("late").make(), host.docker("brief", "job:1").make()
    lab.work("join", brief)
    await_names(daemon, brief, None, None, "brief", "job:1")
    run("rmdir", brief)
    host.clear()
    seen = daemon.snapshot()
    assert (names(seen, brief), names(seen, late)) == ((None, None, "brief", "job:1"), (None,) * 4)
    host.docker("late", "job:2")
    await_names(daemon, late, None, None, "late", "job:2")
    assert names(daemon.snapshot("?last=1m"), late)[2] == "late"


def test_what_ran_before_the_daemon_is_named_at_once_also_while_it_sleeps(lab):
    host = Host(lab)
    held(lab, STACKS, host.kubelet(*CART).make(), 0, "holding")
    daemon = lab.daemon("--host-root", host.root, prefix=["env", f"LD_PRELOAD={BUILD}/shims/patient.so"])
    assert "shop/cart-7d9f/web" in daemon.client("--dump", "-G", f"pod:{uid_of('shopcart-7d9f')[:8]}").stdout
    next_second(daemon)
    assert " shop/cart-7d9f/web " in daemon.client("profile", "--off-cpu", "--duration", "200ms", "--by", "cgroup",
                                                   "-G", lab.root.path, "--format", "text").stdout


def test_commands_that_measure_by_themselves(lab):
    host = Host(lab)
    cgroup = host.docker("solo", "job:1").make()
    script = f"""mount --bind {host.root}/var/lib /var/lib; mount -t tmpfs none /run
        {CGPROFD} stat -x, -o /dev/stdout -e {TICK} -G docker:solo -- {WORK} join {cgroup} tick 7
        {CGPROFD} --dump --duration 10ms -G solo --format json"""
    counted, dumped = run("unshare", "-m", "sh", "-ec", script).stdout.split("{", 1)
    assert re.search(r"^7,.*,docker:solo,", counted, re.M) and names(Snapshot("{" + dumped), cgroup)[2] == "solo"


def test_a_wrong_host_root_stops_the_start(lab):
    text = run(CGPROFD, "--socket", lab.tmp / "socket", "--host-root", lab.tmp / "nowhere", status=1).stderr
    assert "--host-root" in text and "nowhere" in text and "is mounted" in text


def test_a_hung_file_system_holds_up_neither_counting_nor_the_history(lab):
    host, switch = Host(lab), lab.tmp / "hang"
    (mount := host.root / "var").mkdir()
    lab.callback(run, "umount", "-l", mount)
    lab.spawn(BUILD / "programs/hang", WORK, switch, mount)
    eventually(lambda: os.path.ismount(mount), "the mount")
    switch.touch()
    lab.callback(switch.unlink, missing_ok=True)
    cgroup = host.docker_cgroup("stuck").make()
    daemon = lab.daemon("-e", TICK, "--host-root", host.root, "--history", lab.history)
    lab.work("join", cgroup, "tick", 5)
    assert daemon.snapshot().count(cgroup, TICK) == 5
    daemon.process.terminate()
    eventually(lambda: "stopping without the names" in daemon.log.read_text(), "the stop")
    await_stored(lab.history, cgroup, 5)
    switch.unlink()
    assert daemon.process.wait(PATIENCE) == 0
