"""The image under runc, as the DaemonSet has it run, beside another container."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from folded import MAIN, STACKS, Folded
from lab import CGPROFD, PATIENCE, WORK, Snapshot, eventually, run, status_of
from manifest import pod_spec
from node import Node

USER = 54321
POD_UID = "0b6c5f1e-8d4a-4c3b-9e2f-7a1d6c5b4e3f"
NAME = "shop/cart-7d9f"
CONTAINER_ID = "c0ffee01" * 8
GRANTED = pod_spec()["containers"][0]["securityContext"]["capabilities"]["add"]
# What `check` says without each. SYS_ADMIN, DAC_OVERRIDE and SYS_RESOURCE have tests of their own.
COMPLAINTS = {
    "BPF": r"FAIL +privileges .*CAP_BPF",
    "PERFMON": r"FAIL +privileges .*CAP_PERFMON",
    "IPC_LOCK": r"warn +sampling .*CAP_IPC_LOCK",
    **{name: rf"warn +profiling .*needs CAP_{name};"
       for name in ["SYSLOG", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"]}}


@pytest.fixture
def node(lab, image):
    return Node(lab, image)


def start_daemon(node, spec=None):
    spec = spec or pod_spec()
    pod = node.start(spec)
    eventually(lambda: probe(pod, spec, "startupProbe") == 200, "the startup probe")
    return pod


def probe(pod, spec, kind, **options):
    [container] = spec["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    return pod.get(ports[container[kind]["httpGet"]["port"]], container[kind]["httpGet"]["path"], **options)[0]


def start_neighbour(node, *scenes):
    """Another user's container, with a program that only that user may read, and the files that name it."""
    root = node.lab.tmp / "cart"
    for source in [STACKS, *re.findall(r"/\S+", run("ldd", STACKS).stdout)]:
        target = root / ("app" if source == STACKS else source.lstrip("/"))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    os.chown(root / "app", USER, USER)
    (root / "app").chmod(0o700)
    node.path(f"/var/log/pods/shop_cart-7d9f_{POD_UID}/server").mkdir(parents=True)
    node.path("/var/log/containers").mkdir(exist_ok=True)
    node.path(f"/var/log/containers/cart-7d9f_shop_server-{CONTAINER_ID}.log").symlink_to(
        f"/var/log/pods/shop_cart-7d9f_{POD_UID}/server/0.log")
    bundle = node.path(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{CONTAINER_ID}")
    bundle.mkdir(parents=True)
    (bundle / "config.json").write_text(json.dumps({"annotations": {
        "io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-namespace": "shop",
        "io.kubernetes.cri.sandbox-name": "cart-7d9f", "io.kubernetes.cri.container-name": "server",
        "io.kubernetes.cri.image-name": "localhost/cart:1"}}))
    security = pod_spec()["containers"][0]["securityContext"] | {"runAsUser": USER, "capabilities": {"drop": ["ALL"]}}
    return node.start({"containers": [{"command": ["/app", "-", *scenes], "securityContext": security}]}, root,
                      node.lab.root / f"kubepods/pod{POD_UID}/{CONTAINER_ID}")


def start_with(node, command, without=(), seccomp="RuntimeDefault", change=lambda spec: None):
    spec = pod_spec()
    [container] = spec["containers"]
    container |= {"command": command, "args": []}
    container["securityContext"]["capabilities"]["add"] = [name for name in GRANTED if name not in without]
    container["securityContext"]["seccompProfile"]["type"] = seccomp
    change(spec)
    return node.start(spec)


def check(node, **differences):
    return start_with(node, ["cgprofd", "check", "-e", "page-faults"], **differences).result()[1]


def skip_if_paranoid():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("with perf_event_paranoid above 2, nothing works without SYS_ADMIN")


def test_a_neighbour_is_named_counted_and_profiled_from_inside(lab, node):
    spec, pod = pod_spec(), start_daemon(node)
    neighbour = start_neighbour(node, str(10**7), "reading")
    path, port = neighbour.cgroup.path, spec["containers"][0]["ports"][0]["containerPort"]
    assert os.readlink(f"/proc/{pod.pid()}/ns/cgroup") != os.readlink("/proc/self/ns/cgroup")
    assert status_of(neighbour.pid())["NSpid"].split()[1:] == ["1"]
    writable = re.findall(r"^\S+ (?!/proc|/dev)(\S+) \S+ rw", Path(f"/proc/{pod.pid()}/mounts").read_text(), re.M)
    assert sorted(writable) == ["/run/cgprofd", "/tmp", "/var/lib/cgprofd"]

    def is_named():
        return re.search(r'cgprofd_cgroup_info{.*image="localhost/cart:1"', pod.get(port, "/metrics", node.token)[1])

    def profile():
        seen = Folded(pod.ask("profile", f"{NAME}/server", "--last", "1m", "--format", "folded").stdout)
        return seen.weight(rf"^{MAIN}reading;read;(?:[^;]+_\[k\];)*vfs_read_\[k\];")

    eventually(is_named, "the names from the node's files")
    eventually(profile, "stacks with the names of the program and of the kernel")

    def has_counted_more():
        snapshot = Snapshot(pod.ask("--dump", "--format", "json").stdout)
        assert not snapshot.document["subtree_only"]
        assert snapshot.document["host_use"].keys() >= {"pressure", "memory", "disks"}
        counts.append(snapshot.count(neighbour.cgroup, "cpu_ns"))
        return counts[-1] > counts[0] > 0

    counts = []
    eventually(has_counted_more, "the neighbour's CPU time to grow")
    assert [probe(pod, spec, kind) for kind in ("readinessProbe", "livenessProbe")] == [200, 200]
    assert f'cgprofd_cgroup_own_cpu_seconds_total{{cgroup="{path}"}}' in pod.get(port, "/metrics", node.token)[1]
    assert pod.get(port, "/metrics")[0] == 401
    assert {pod.get(port, route, node.token)[0]
            for route in ("/v1/snapshot", "/v1/export", "/debug/pprof/profile")} == {403}

    assert "waited" in pod.ask("blame", NAME).stdout
    assert NAME in pod.ask("explain", NAME).stdout
    assert "without the daemon" in pod.ask("--dump", "-e", "page-faults", "--duration", "10ms").stderr
    assert "vfs_read" in pod.ask("profile", NAME, "--last", "1m", "--format", "html").stdout
    with (export := lab.tmp / "node.cgprof").open("wb") as file:
        subprocess.run(pod.command("cgprofd", "export", "-o", "-"), stdout=file, check=True, timeout=PATIENCE)
    assert ";reading;" in run(CGPROFD, "profile", "--history", export, NAME, "--last", "1h").stdout

    # The history outlasts the pod, and the neighbour.
    run(*neighbour.runc, "kill", neighbour.id, "KILL")
    neighbour.result()
    shutil.rmtree(node.path("/var/log"))
    assert pod.stop()[0] == 0
    assert ";reading;" in start_daemon(node).ask("profile", NAME, "--last", "1h").stdout


def test_top_draws_its_tree_and_tz_sets_the_zone(lab, node):
    pod = start_daemon(node)
    tmux = "tmux", "-u", "-f", os.devnull, "-S", lab.tmp / "tmux"
    # A runtime gives this TERM to `kubectl exec -it`.
    run(*tmux, "new-session", "-d", "-x", 100, "-y", 24,
        *pod.command("cgprofd", "top", "-G", lab.root.path, flags=["--tty", "--env", "TERM=xterm"]))
    lab.callback(run, *tmux, "kill-server")
    eventually(lambda: "└─container1" in run(*tmux, "capture-pane", "-p").stdout, "the tree")
    assert " JST" in run(*pod.command("cgprofd", "timeline", "--last", "5s", flags=["--env", "TZ=Asia/Tokyo"])).stdout


def test_a_node_that_cannot_sample_passes_every_probe_over_ipv4_and_ipv6(node):
    """A pod that is not ready would hold up the rollout."""
    spec = pod_spec()
    [container] = spec["containers"]
    container["securityContext"]["capabilities"]["add"].remove("SYS_PTRACE")
    pod = start_daemon(node, spec)
    assert "\ncgprofd_profiling 0\n" in pod.get(container["ports"][0]["containerPort"], "/metrics", node.token)[1]
    assert {probe(pod, spec, kind, host=host)
            for kind in container if kind.endswith("Probe") for host in ("127.0.0.1", "[::1]")} == {200}


def test_the_pod_goes_on_with_the_history_that_the_service_left(lab, node):
    history = node.path("/var/lib/cgprofd")
    history.parent.mkdir(parents=True)
    service = lab.daemon("--history", history, "--sample-hz=0")
    run(WORK, "join", (earlier := lab.cgroup("earlier")), "spin", 10)
    service.terminate()
    run("chown", "-R", f"{USER}:{USER}", history)
    left = {*history.glob("*.db")}

    said = start_with(node, ["cgprofd", "--history", "/var/lib/cgprofd"], without=["DAC_OVERRIDE"]).result()[1]
    assert "cannot write in /var/lib/cgprofd" in said
    pod = start_daemon(node)
    assert Snapshot(pod.ask("--dump", "--last", "1h", "--format", "json").stdout).count(earlier, "cpu_ns") > 0
    assert pod.stop()[0] == 0 and left < {*history.glob("*.db")}


def test_the_manifest_is_enough_for_check(node):
    said, excused = check(node), {"PMUs", "moves"}
    if re.search(r"^\d+:memory:", Path("/proc/self/cgroup").read_text(), re.M):
        excused.add("memory")  # no manifest can take that controller out of cgroup v1
    assert set(re.findall(r"^(?:warn|FAIL) +(\S+)", said, re.M)) <= excused, said
    assert re.search(r"ok +off-CPU", said), said


@pytest.mark.parametrize("capability", sorted({*GRANTED} - {"SYS_ADMIN", "DAC_OVERRIDE", "SYS_RESOURCE"}))
def test_each_capability_is_needed(node, capability):
    """SYS_ADMIN would stand in for some, until the daemon drops it."""
    skip_if_paranoid()
    said = check(node, without=["SYS_ADMIN", capability], seccomp="Unconfined")
    assert re.search(COMPLAINTS[capability], said), said


def test_sys_admin_is_needed_only_for_the_seccomp_profile(node):
    """And for Debian's perf_event_paranoid, which tests/system/guests/test_systemd.py shows."""
    skip_if_paranoid()
    said = check(node, without=["SYS_ADMIN"], seccomp="Unconfined")
    assert re.search(r"ok +sampling", said), said
    said = check(node, without=["SYS_ADMIN"])
    assert re.search(r"FAIL +BPF .*seccomp.*CAP_SYS_ADMIN", said), said


def test_counting_alone_needs_less(node):
    spec = pod_spec()
    [container] = spec["containers"]
    del spec["hostPID"]
    container["args"].append("--sample-hz=0")
    container["securityContext"]["capabilities"]["add"] = ["BPF", "PERFMON", "SYS_ADMIN"]
    pod = start_daemon(node, spec)
    assert Snapshot(pod.ask("--dump", "--format", "json").stdout).count(pod.cgroup, "cpu_ns") > 0


def test_the_nodes_pids_are_needed(node):
    said = check(node, change=lambda spec: spec.pop("hostPID"))
    assert re.search(r"warn +profiling .*hostPID", said), said


def test_the_nodes_cgroups_are_needed(node):
    def unmount(spec):
        [container] = spec["containers"]
        container["volumeMounts"] = [mount for mount in container["volumeMounts"] if mount["name"] != "cgroups"]

    said = check(node, change=unmount)
    assert re.search(r"(?:warn|FAIL) +cgroups .*mount the host's /sys/fs/cgroup", said), said
