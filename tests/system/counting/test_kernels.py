"""A kernel that lacks a feature costs that feature alone, and nothing hides the loss."""

import re
from pathlib import Path

import pytest

from folded import SCENES, STACKS, await_stacks
from lab import BUILD, CGPROFD, LAST_CPU, TICK, eventually, in_terminal, run, stop
from made_hosts import host_with

pytestmark = pytest.mark.host_only
two_cpus = pytest.mark.skipif(LAST_CPU == 0, reason="needs two CPUs")

FEATURES = ["counting", "waits", "blocked", "disks", "replies", "sampling", "stacks", "growth", "off-CPU"]


def kernel_with(**traits):
    """A prefix for a command; tests/support/shims/lesser_kernel.c lists the traits."""
    return ("env", f"LD_PRELOAD={BUILD}/shims/lesser_kernel.so",
            *(f"KERNEL_{name.upper()}={value}" for name, value in traits.items()))


def lost_features(prefix):
    """What `check` says of each feature that does not work."""
    lines = [line.split(None, 2) for line in run(*prefix, CGPROFD, "check").stdout.splitlines()]
    assert [topic for _, topic, _ in lines if topic in FEATURES] == FEATURES
    return {topic: text for verdict, topic, text in lines if topic in FEATURES and verdict != "ok"}


def assert_counts(lab, daemon):
    lab.work("join", job := lab.cgroup("counted"), "tick", 7)
    assert daemon.snapshot().count(job, TICK) == 7


def assert_samples(lab, daemon):
    task = lab.spawn(STACKS, job := lab.cgroup("sampled"), 10**7, "sorting")
    await_stacks(daemon, job, ";burn;", SCENES["sorting"])
    stop(task)


def complaint(daemon):
    reply, body = daemon.request("/healthz")
    assert reply.status == 503 and daemon.get("/healthz?live=1") == b"ok\n"
    return body.decode()


def test_an_old_version_alone_costs_nothing(lab):
    assert lost_features(kernel_with(release="5.14.0-427.13.1.el9_4.x86_64")) == {}


def test_a_kernel_that_can_deadlock_is_counted_but_not_sampled(lab):
    prefix = kernel_with(release="6.1.27")
    daemon = lab.daemon("-e", TICK, prefix=prefix, healthy=False)
    assert_counts(lab, daemon)
    lost = lost_features(prefix)
    assert list(lost) == ["sampling", "stacks", "growth", "off-CPU"]
    refusals = [daemon.client("profile", *flags, status=1).stderr for flags in ([], ["--off-cpu"])]
    for text in daemon.log.read_text(), complaint(daemon), lost["sampling"], *refusals:
        assert "can deadlock Linux 6.1.27" in text and "--force-sampling" in text


def test_sampling_can_be_forced(lab):
    assert_samples(lab, lab.daemon("--force-sampling", "--sample-hz", 499, prefix=kernel_with(release="6.1.27")))


@pytest.mark.parametrize("traits", [{"no_storage": 1}, {"no_program": "on_wakeup"}], ids=str)
def test_without_waits_the_rest_works(lab, traits):
    prefix = kernel_with(**traits)
    daemon = lab.daemon("-e", TICK, "--sample-hz", 499, prefix=prefix)
    assert_counts(lab, daemon)
    assert_samples(lab, daemon)
    assert daemon.snapshot().document["system"].keys() & {"wait_ns", "blocked_ns", "replies"} == {"replies"}
    assert "not timing waits" in daemon.log.read_text()
    assert daemon.get("/healthz").startswith(b"ok, but not timing waits: cannot load the BPF programs for waits")
    assert list(lost_features(prefix)) == ["waits", "blocked", "disks", "stacks"]


def test_without_blocked_time_waits_are_timed(lab):
    """Only the code for blocked time reads this field of a task."""
    btf = "/sys/kernel/btf/vmlinux"
    prefix = host_with(lab, {btf: Path(btf).read_bytes().replace(b"\0in_iowait\0", b"\0no_iowait\0")})
    daemon = lab.daemon("--sample-hz", 0, prefix=prefix)
    assert daemon.snapshot().document["system"].keys() & {"wait_ns", "blocked_ns", "replies"} == {"wait_ns", "replies"}
    assert "not counting blocked time: cannot load the BPF programs for blocked time" in daemon.log.read_text()
    assert "not finding who fills the disks: not tried, as it needs blocked time" in daemon.log.read_text()
    assert not re.search(rb"^cgprofd_\w*blocked_(by_)?seconds", daemon.get("/metrics"), re.M)


@pytest.mark.parametrize("program, topic, name", [
    ("on_segment", "replies", "replies"), ("list_pauses", "stacks", "blocked stacks")])
def test_a_program_that_does_not_load_costs_one_feature(program, topic, name):
    lost = lost_features(kernel_with(no_program=program))
    assert list(lost) == [topic] and f"programs for {name}" in lost[topic] and "Linux 6.1" in lost[topic]


def test_without_sampling_counting_works(lab):
    prefix = kernel_with(no_program="on_sample")
    daemon = lab.daemon("-e", TICK, prefix=prefix, healthy=False)
    assert_counts(lab, daemon)
    assert "programs for sampling" in complaint(daemon)
    assert list(lost_features(prefix)) == ["sampling", "stacks", "growth", "off-CPU"]


def test_without_growth_sampling_works(lab):
    prefix = kernel_with(no_tracepoint="mm_page_alloc")
    daemon = lab.daemon("--sample-hz", 499, prefix=prefix)
    assert_samples(lab, daemon)
    refusal = daemon.client("profile", "--memory", "--duration", "1m", status=1).stderr
    for text in daemon.log.read_text(), daemon.get("/healthz").decode(), refusal:
        assert "not sampling memory: cannot load the BPF programs for memory profiles" in text
    assert list(lost_features(prefix)) == ["growth"]


def test_without_off_cpu_sampling_works(lab):
    prefix = kernel_with(no_program="list_sleepers")
    daemon = lab.daemon("--sample-hz", 499, prefix=prefix)
    assert "programs for off-CPU stacks" in daemon.client("profile", "--off-cpu", status=1).stderr
    assert_samples(lab, daemon)
    assert list(lost_features(prefix)) == ["off-CPU"]


def test_without_counting_check_fails(lab):
    text = run(*kernel_with(no_program="on_switch"), CGPROFD, "check", status=1).stdout
    assert re.search("FAIL +BPF .*programs for counting", text)


@two_cpus
def test_a_cpu_that_is_not_sampled_is_unhealthy_until_it_is(lab):
    (refusing := lab.tmp / "refusing").touch()
    daemon = lab.daemon(prefix=kernel_with(no_sampling=refusing), healthy=False)
    assert "some CPUs cannot be sampled" in complaint(daemon)
    refusing.unlink()
    eventually(lambda: daemon.request("/healthz")[0].status == 200, "the sampler's next try")


@two_cpus
def test_an_event_that_one_cpu_refuses_is_unhealthy(lab):
    daemon = lab.daemon("-e", f"{TICK},page-faults", prefix=kernel_with(no_faults=1), healthy=False)
    assert "page-faults cannot be counted on CPU 1" in complaint(daemon)
    assert_counts(lab, daemon)


def test_a_daemon_that_cannot_drop_sys_admin_does_not_run(lab):
    """Above level 2, the daemon needs the capability and keeps it."""
    prefix = host_with(lab, {"/proc/sys/kernel/perf_event_paranoid": "2"})
    done = run(*prefix, *kernel_with(no_capset=1), CGPROFD, "--socket", lab.tmp / "socket", status=1)
    assert "cannot give up CAP_SYS_ADMIN" in done.stderr


def test_check_into_a_full_disk_fails(lab):
    assert "No space left" in run("sh", "-c", '"$0" check >/dev/full', CGPROFD, status=1).stderr


def test_check_wraps_at_words(lab):
    prefix = kernel_with(release="6.1.27")
    shown = in_terminal(*prefix, CGPROFD, "check", NO_COLOR="1")
    assert max(map(len, shown.splitlines())) <= 80
    assert lost_features(prefix)["sampling"] in " ".join(shown.split())
