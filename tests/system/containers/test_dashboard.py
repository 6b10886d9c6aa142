"""The dashboard's queries in a real Prometheus, which scrapes over TLS with a token. Grafana is not run."""

import json
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from itertools import permutations

import pytest

from lab import ROOT, Lab, eventually, run
from port import Port, free_port, guard_flags, make_secrets

DASHBOARD = json.loads((ROOT / "packaging/grafana/dashboard.json").read_text())
TARGETS = {panel["title"]: target for panel in DASHBOARD["panels"] for target in panel["targets"]}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# Two clocks stand in for a PMU, and make one instruction per cycle.
EVENTS = "software/config=0,name=cycles/,software/config=1,name=instructions/"
HOST_SERIES = {"host_pressure_seconds_total": 0.25, "host_memory_available_bytes": 1, "host_memory_bytes": 4,
               "disk_busy_seconds_total": 0.5, "disk_read_seconds_total": 1, "disk_write_seconds_total": 3,
               "disk_reads_total": 10, "disk_writes_total": 6}
PODS = {"shop/cart": ["app", "proxy"], "batch/report": ["job"]}
# The server joins the first cgroup, and its client the second. A socket belongs to the cgroup that made it.
TALK = """
import os, socket, sys, time
def join(cgroup):
    with open(cgroup + "/cgroup.procs", "w") as procs:
        procs.write("0")
join(sys.argv[1])
listener = socket.create_server(("127.0.0.1", 0))
if os.fork():
    server = listener.accept()[0]
    while server.recv(1):
        time.sleep(0.05)
        server.send(b"a")
else:
    join(sys.argv[2])
    client = socket.create_connection(listener.getsockname())
    while client.send(b"q") and client.recv(1):
        pass
"""


def substitute(text, interval="3s", **chosen):
    values = {name: variable.get("allValue") for name, variable in VARIABLES.items()} | chosen
    return re.sub(r"\$([a-z_]+)", lambda match: (values | {"__rate_interval": interval})[match[1]], text)


def start_pods(lab):
    """Returns each container's cgroup, and leaves the kubelet's files below host/."""
    cgroups, logs = [], lab.tmp / "host/var/log"
    (logs / "containers").mkdir(parents=True)
    for n, (name, containers) in enumerate(PODS.items()):
        uid, (namespace, pod) = f"{n:08}-1111-2222-3333-444444444444", name.split("/")
        for container in containers:
            identity, directory = f"{len(cgroups) + 10:x}" * 64, f"pods/{namespace}_{pod}_{uid}/{container}"
            (logs / directory).mkdir(parents=True)
            (logs / directory / "0.log").touch()
            (logs / f"containers/{pod}_{namespace}_{container}-{identity}.log").symlink_to(
                f"/var/log/{directory}/0.log")
            cgroups.append(f"kubepods/burstable/pod{uid}/{identity}")
            lab.spin(cgroups[-1])
    return [(lab.root / cgroup).path for cgroup in cgroups]


class Fleet:
    """Four spinners share a CPU. `node` knows the pods that three of them are in, and `plain` does not.
    A client beside the first spinner keeps asking a server beside the last."""

    def __init__(self, lab):
        secrets = make_secrets(lab.tmp / "secrets")
        self.node, self.plain = (Port(free_port(), secrets) for _ in range(2))
        self.web, self.service = f"127.0.0.1:{free_port()}", (lab.root / "db.service").path
        self.containers = start_pods(lab)
        lab.spin("db.service")
        (lab.tmp / "empty").mkdir()
        for port, host in (self.node, "host"), (self.plain, "empty"):
            lab.daemon("--listen", port, "--listen-metrics-only", *guard_flags(secrets), "--sample-hz", 0,
                       "-e", EVENTS, "--host-root", lab.tmp / host)
        lab.spawn(sys.executable, "-c", TALK, lab.root / "db.service", lab.root.mount + self.containers[0])
        # The shipped lines for TLS and the token are comments. The node has the target labels that
        # Kubernetes discovery is often set to add.
        config = re.sub(r"# (?=(scheme|authorization|tls_config):)", "",
                        (ROOT / "packaging/prometheus/scrape.yml").read_text())
        for old, new in [("15s", "500ms"), ("rules.yml", f"{ROOT}/packaging/prometheus/rules.yml"),
                         ("/etc/prometheus/cgprofd-token", f"{secrets}/token"),
                         ("/etc/prometheus/cgprofd-ca.crt", f"{secrets}/root.crt"),
                         ("    static_configs:", f"    params: {{cgroup: [{lab.root.path}]}}\n    static_configs:"),
                         ('["localhost:9464"]', f'["{self.plain}"]\n      - targets: ["{self.node}"]\n'
                                                "        labels: {namespace: monitoring, pod: cgprofd-x7}")]:
            assert old in config
            config = config.replace(old, new)
        (lab.tmp / "config.yml").write_text(config)
        lab.spawn("prometheus", f"--config.file={lab.tmp}/config.yml", f"--storage.tsdb.path={lab.tmp}/data",
                  f"--web.listen-address={self.web}", "--log.level=error")
        eventually(self._is_ready, "Prometheus")
        eventually(self._choose_time, "an interval in which each spinner ran, and waited for the others")
        lab.root.file("cgroup.kill").write_text("1")

    def _choose_time(self):
        """Every test asks about this time. No scrape from before it is still on its way."""
        self.time = self.api("query", query="time()")["result"][0]
        later = f"timestamp(up) > {self.time}"
        eventually(lambda: len(self.api("query", query=later)["result"]) == 2, "later scrapes")
        spinners = {*self.containers, self.service}
        named = self.api("query", query='last_over_time(cgprofd_cgroup_info{pod!=""}[3s])', time=self.time)["result"]
        return {row["metric"]["cgroup"] for row in named} >= {*self.containers} and all(
            spinners == self.rates(port, 'own_events_total{event="cycles"}', above=1e7).keys()
            and len(self.delays(port).keys() & set(permutations(spinners, 2))) == 12
            and self.rates(port, f'blocked_by_seconds_total{{reason="peer",culprit="{self.service}"}}')
            and self.rates(port, "own_replies_total") and self.rates(port, "peer_replies_total")
            for port in (self.node, self.plain))

    def _is_ready(self):
        try:
            with DIRECT.open(f"http://{self.web}/-/ready"):
                return True
        except urllib.error.URLError:
            return False

    def api(self, route, **parameters):
        with DIRECT.open(f"http://{self.web}/api/v1/{route}?" + urllib.parse.urlencode(parameters)) as reply:
            return json.load(reply)["data"]

    def _rows(self, port, series):
        rows = self.api("query", query=f"rate(cgprofd_cgroup_{series}[3s]) > 0", time=self.time)["result"]
        return [(row["metric"], float(row["value"][1])) for row in rows if row["metric"]["instance"] == str(port)]

    def rates(self, port, series, above=0):
        """By cgroup, with nothing joined or added up."""
        return {labels["cgroup"]: rate for labels, rate in self._rows(port, series) if rate > above}

    def delays(self, port):
        """By culprit and victim."""
        return {(labels["culprit"] + "/*" * ("descendants" in labels), labels["cgroup"]): rate
                for labels, rate in self._rows(port, 'delayed_seconds{kind="cgroup"}')}

    def workload(self, port, cgroup):
        """What a line for this cgroup should be called."""
        pods = [name for name, containers in PODS.items() for _ in containers]
        return dict(zip(self.containers, pods)).get(cgroup, cgroup) if port is self.node else cgroup

    def totals(self, port, series):
        totals = Counter()
        for cgroup, rate in self.rates(port, series).items():
            totals[self.workload(port, cgroup)] += rate
        return dict(totals)

    def panel(self, title, port, at=None, **chosen):
        """Each line's value, by its legend without the instance."""
        target = TARGETS[title]
        query = substitute(target["expr"], instance=str(port), **chosen)
        rows = self.api("query", query=query, time=at or self.time)["result"]
        lines = {re.sub(r"{{(\w+)}}", lambda match: row["metric"].get(match[1], ""), target["legendFormat"]):
                 float(row["value"][1]) for row in rows}
        assert len(lines) == len(rows) and all(legend.endswith(f" on {port}") for legend in lines)
        return {legend.removesuffix(f" on {port}"): value for legend, value in lines.items()}

    def choices(self, name, **chosen):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", VARIABLES[name]["query"]).groups()
        return set(self.api(f"label/{label}/values", **{"match[]": substitute(series, **chosen)}))


@pytest.fixture(scope="module")
def fleet(kernel, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("fleet")) as lab:
        yield Fleet(lab)


def test_the_variables(fleet):
    assert fleet.choices("instance") == {str(fleet.node), str(fleet.plain)}
    assert fleet.choices("namespace") >= {"shop", "batch"}
    assert fleet.choices("namespace", instance=str(fleet.plain)) == set()
    assert VARIABLES["datasource"]["type"] == "datasource"
    assert {target["datasource"]["uid"] for target in TARGETS.values()} == {"${datasource}"}


def test_every_query_runs_over_a_range_of_all_hosts(fleet):
    drawn = {title: {row["metric"]["instance"] for row in fleet.api(
        "query_range", query=substitute(target["expr"]), start=fleet.time - 10, end=fleet.time, step=1)["result"]}
        for title, target in TARGETS.items()}
    assert drawn.pop("Throttling") == set()
    del drawn["Losses"], drawn["Disk request times"]
    assert drawn.pop("Host memory") == {str(fleet.node), str(fleet.plain)}
    assert drawn.pop("Host pressure") and drawn.pop("Busiest disks")
    # The spinners need no disk, and have no memory controller.
    del drawn["Who uses the disks"], drawn["Disk request times by workload"]
    del drawn["Memory in use"], drawn["Memory against the limit"]
    # The ten largest pairs may all be on one host.
    assert drawn.pop("Who delays whom")
    # Not every kernel counts steal time.
    assert drawn.pop("Steal") == {row["metric"]["instance"] for row in fleet.api(
        "query", query="last_over_time(cgprofd_system_stolen_seconds_total[3s])", time=fleet.time)["result"]}
    assert list(drawn.values()) == [{str(fleet.node), str(fleet.plain)}] * 8


@pytest.mark.parametrize("title, figure", [("Busiest pods and cgroups", "cpu"), ("Who waits", "wait")])
def test_pods_add_up_and_other_cgroups_keep_their_paths(fleet, title, figure):
    for port, lines in (fleet.node, PODS), (fleet.plain, fleet.containers):
        seen = fleet.panel(title, port)
        assert seen.keys() == {*lines, fleet.service}
        assert seen == pytest.approx(fleet.totals(port, f"own_{figure}_seconds_total"))
    assert list(fleet.panel(title, fleet.node, namespace="shop")) == ["shop/cart"]


def test_who_delays_whom(fleet):
    """The host's other work delays them too, and may take some of the ten places."""
    for port, chosen in (fleet.node, {"namespace": "batch"}), (fleet.node, {}), (fleet.plain, {}):
        pairs = Counter()
        for (culprit, victim), rate in fleet.delays(port).items():
            if not chosen or victim == fleet.containers[-1]:
                pairs[f"{fleet.workload(port, culprit)} delays {fleet.workload(port, victim)}"] += rate
        seen = fleet.panel("Who delays whom", port, **chosen)
        assert seen == pytest.approx({legend: pairs[legend] for legend in seen})
        assert sorted(seen.values(), reverse=True) == pytest.approx([rate for _, rate in pairs.most_common(10)])


def test_a_server_blocks_its_client(fleet):
    client, server = fleet.containers[0], fleet.service
    for port in fleet.node, fleet.plain:
        name = fleet.workload(port, client)
        blocked = fleet.rates(port, f'blocked_by_seconds_total{{reason="peer",culprit="{server}"}}')[client]
        assert fleet.panel("Who blocks whom", port)[f"{server} blocks {name} (peer)"] == pytest.approx(blocked)
        assert f"{name} (peer)" in fleet.panel("Who is blocked", port)
        assert fleet.panel("Where time goes", port).keys() >= {"running", "waiting for a CPU", "blocked: peer"}
        for title, legend, scope, cgroup in (("Reply times", server, "own", server),
                                             ("Reply times of peers", f"{server} replies to {name}", "peer", client)):
            seconds, replies = (fleet.rates(port, f"{scope}_{figure}_total")[cgroup]
                                for figure in ("reply_seconds", "replies"))
            assert fleet.panel(title, port) == pytest.approx({legend: seconds / replies})


def test_instructions_per_cycle(fleet):
    cycles, instructions = (fleet.totals(fleet.node, f'own_events_total{{event="{event}"}}')
                            for event in ("cycles", "instructions"))
    assert fleet.panel("Instructions per cycle", fleet.node) == pytest.approx(
        {name: instructions[name] / cycles[name] for name in (*PODS, fleet.service)})


def test_losses(fleet):
    def losses():
        return fleet.panel("Losses", fleet.plain, at=time.time(), interval="1h")

    assert "connection_dropped" not in losses()
    strangers = [fleet.plain.connect() for _ in range(140)]
    eventually(lambda: "connection_dropped" in losses(), "the loss")
    for stranger in strangers:
        stranger.close()


def series(name, cgroup, values, labels=""):
    return {"series": f'cgprofd_cgroup_{name}{{instance="a",cgroup="{cgroup}"{labels}}}', "values": values}


def of_host(name, values, labels=""):
    return {"series": f'cgprofd_{name}{{instance="a"{labels}}}', "values": values}


def shortest_query(title):
    """Grafana's $__rate_interval is at least four of a query's least steps, which are 15 s unless it says more."""
    number, unit = re.fullmatch(r"(\d+)([sm])", TARGETS[title].get("interval", "15s")).groups()
    return substitute(TARGETS[title]["expr"], f"{4 * int(number)}{unit}")


def expect(title, **lines):
    return {"expr": shortest_query(title), "eval_time": "8m",
            "exp_samples": [{"labels": f'{{instance="a",workload="{name}"}}', "value": value}
                            for name, value in lines.items()]}


def expect_lines(title, *lines):
    """Each line is its labels but for the instance, and its value."""
    return {"expr": shortest_query(title), "eval_time": "8m",
            "exp_samples": [{"labels": f'{{instance="a",{labels}}}', "value": value} for labels, value in lines]}


def check_given(tmp_path, interval, given, *expected):
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [{
        "interval": interval, "input_series": given, "promql_expr_test": expected}]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml").stdout


@pytest.mark.parametrize("interval", ["15s", "1m", "2m"])
def test_every_panel_has_a_line_at_the_usual_scrape_intervals(tmp_path, interval):
    rising = "0+10000000000x40"
    given = [*(series(f"{name}_seconds_total", "/db", rising) for name in ("own_cpu", "own_wait", "throttled")),
             *(series("own_events_total", "/db", rising, f',event="{event}"') for event in ("cycles", "instructions")),
             series("delayed_seconds", "/db", rising, ',kind="cgroup",culprit="/hog"'),
             series("blocked_by_seconds_total", "/db", rising, ',reason="stopped",kind="freezer"'),
             *(series(f"{scope}_{figure}_total", "/db", rising, labels) for figure in ("replies", "reply_seconds")
               for scope, labels in (("own", ""), ("peer", ',kind="address"'))),
             *(of_host(f"{name}_seconds_total", rising) for name in ("system_cpu", "system_stolen", "system_wait")),
             series("cpu_quota_cores", "/db", "1+0x40"),
             *(series(name, "/db", rising) for name in ("memory_bytes", "memory_limit_bytes", "own_reads_total",
                                                        "own_read_bytes_total", "own_io_seconds_total")),
             *(of_host(name, rising) for name in HOST_SERIES),
             {"series": 'cgprofd_losses_total{instance="a",cause="late_move"}', "values": rising}]
    check_given(tmp_path, interval, given, *(
        {"expr": f"count({shortest_query(title)})", "eval_time": "8m40s", "exp_samples": [{"labels": "{}", "value": 1}]}
        for title in TARGETS))


@pytest.mark.parametrize("skewed", [0, 1])
def test_throttling_and_ipc_of_given_series(tmp_path, skewed):
    """Quotas and a PMU are not to be had on every host."""
    given = [{"series": 'cgprofd_ipc_skewed{instance="a"}', "values": f"{skewed}+0x9"}]
    # Per second: throttled seconds with descendants, and millions of own cycles and instructions.
    for cgroup, quota, throttled, cycles, instructions in [
            ("/", False, 1, 1, 9), ("/pod", True, 0.75, 0, 0), ("/pod/a", True, 0.5, 100, 300),
            ("/pod/b", False, 0.25, 300, 300), ("/db", True, 0.25, 200, 100), ("/db/worker", False, 0.25, 0, 0)]:
        given += [series("throttled_seconds_total", cgroup, f"0+{60 * throttled}x9"),
                  series("own_cpu_seconds_total", cgroup, "0+1x9"),
                  *(series("own_events_total", cgroup, f"0+{60 * 10**6 * count}x9", f',event="{event}"')
                    for event, count in (("cycles", cycles), ("instructions", instructions)))]
        if quota:
            given.append(series("cpu_quota_cores", cgroup, "1+0x9"))
        if cgroup.startswith("/pod"):
            given.append(series("info", cgroup, "1+0x9", ',namespace="shop",pod="cart",pod_uid="1"'))
    check_given(tmp_path, "1m", given, expect("Throttling", **{"shop/cart": 0.75, "/db": 0.25}),
                expect("Instructions per cycle", **({} if skewed else {"shop/cart": 1.5, "/db": 0.5})))


def test_memory_and_io_of_given_series(tmp_path):
    """A cgroup that only reads, or only writes, has no series of the other."""
    given = []
    for cgroup, memory, limit, reads, writes in [
            ("/", 900, 0, 0, 0), ("/pod.slice", 300, 1200, 0, 0), ("/pod.slice/a", 200, 400, 2, 0),
            ("/pod.slice/b", 75, 1200, 2, 4), ("/system.slice", 500, 0, 0, 0), ("/system.slice/db", 450, 0, 0, 16)]:
        levels = {"memory_bytes": memory, "memory_limit_bytes": limit}
        rates = {"cpu_seconds": 1, "reads": reads, "writes": writes, "read_bytes": 512 * reads,
                 "written_bytes": 4096 * writes, "io_seconds": reads / 4 + writes / 2}
        given += [*(series(name, cgroup, f"{level}+0x9") for name, level in levels.items() if level),
                  *(series(f"own_{name}_total", cgroup, f"0+{60 * rate}x9") for name, rate in rates.items() if rate)]
        if cgroup.startswith("/pod"):
            given.append(series("info", cgroup, "1+0x9", ',namespace="shop",pod="cart",pod_uid="1"'))
    check_given(tmp_path, "1m", given, expect("Memory in use", **{"shop/cart": 300, "/system.slice/db": 450}),
                expect("Memory against the limit", **{"shop/cart": 0.5}),
                expect("Who uses the disks", **{"shop/cart": 18432, "/system.slice/db": 65536}),
                expect("Disk request times by workload", **{"shop/cart": 0.375, "/system.slice/db": 0.5}))


def test_the_host_of_given_series(tmp_path):
    given = [of_host(name, f"0+{60 * amount}x9" if name.endswith("_total") else f"{amount}+0x9",
                     ',disk="sda"' if "disk" in name else ',resource="io",kind="full"' * ("pressure" in name))
             for name, amount in HOST_SERIES.items()]
    check_given(tmp_path, "1m", given, expect_lines("Host pressure", ('resource="io",kind="full"', 0.25)),
                expect_lines("Host memory", ("", 0.75)), expect_lines("Busiest disks", ('disk="sda"', 0.5)),
                expect_lines("Disk request times", ('disk="sda"', 0.25)))


def test_limits_addresses_and_steal_of_given_series(tmp_path):
    def per_second(amount):
        return f"0+{60 * amount}x9"

    given = [series("own_cpu_seconds_total", "/db", "0+1x9"),
             *(series("info", cgroup, "1+0x9", ',namespace="ops",pod="backup",pod_uid="1"') for cgroup in ("/a", "/b")),
             *(of_host(f"{name}_seconds_total", per_second(amount)) for name, amount in
               [("system_cpu", 4), ("idle_cpu", 3), ("system_stolen", 0.5), ("system_wait", 2)]),
             of_host("system_blocked_seconds_total", per_second(7), ',reason="disk"'),
             of_host("system_blocked_seconds_total", per_second(0), ',reason="lock"')]
    for seconds, labels in [(1, 'reason="disk",kind="cgroup",culprit="/a"'),
                            (2, 'reason="disk",kind="cgroup",culprit="/b"'),
                            (4, 'reason="disk",kind="limit",limit="io.max",culprit="/db"'),
                            (5, 'reason="lock",kind="cgroup",culprit="/jobs",descendants="true"'),
                            (6, 'reason="peer",kind="address",address="[2001:db8::7]:443"'),
                            (8, 'reason="peer",kind="address"')]:
        given.append(series("blocked_by_seconds_total", "/db", per_second(seconds), "," + labels))
    for replies, labels in (8, 'kind="address",address="192.0.2.1:53"'), (4, 'kind="cgroup",peer="/a"'):
        given += [series("peer_replies_total", "/db", per_second(replies), "," + labels),
                  series("peer_reply_seconds_total", "/db", per_second(2), "," + labels)]
    check_given(
        tmp_path, "1m", given, expect_lines("Steal", ("", 0.125)),
        expect_lines("Where time goes", ('state="running"', 1), ('state="waiting for a CPU"', 2),
                     ('state="blocked: disk"', 7)),
        expect_lines("Who is blocked", *((f'workload="/db",reason="{reason}"', seconds)
                                         for reason, seconds in [("disk", 7), ("lock", 5), ("peer", 14)])),
        expect_lines("Who blocks whom", *((f'workload="/db",{labels}', seconds) for labels, seconds in [
            ('holder="ops/backup",reason="disk"', 3), ('holder="/db",reason="io.max"', 4),
            ('holder="/jobs",suffix="/*",reason="lock"', 5), ('holder="[2001:db8::7]:443",reason="peer"', 6),
            ('holder="[address]",reason="peer"', 8)])),
        expect_lines("Reply times of peers", ('workload="/db",holder="192.0.2.1:53"', 0.25),
                     ('workload="/db",holder="ops/backup"', 0.5)))
