"""Stacks on each kernel and architecture. The guest's side is scripts/stacks."""

import re
import shlex

import pytest

from folded import MAIN, SCENES, TELLING
from lab import Snapshot
from guest_profiles import assert_tenant, folded
from guest import KERNELS, Guest, boots, script


def awaited(scene):
    """For grep -E, and for the lines of a folded profile, in which a space follows the last frame."""
    return re.sub(";$", "[; ]", TELLING[scene].replace("(?:", "("))


PLAYS = "".join(f"play {scene} {shlex.quote(awaited(scene))}\n" for scene in SCENES)
SCRIPT = f"play_scenes() {{\n{PLAYS}}}\n" + script("tenants", "stacks")
GUESTS = {arch: [Guest("stacks", SCRIPT, arch=arch, kernel=kernel, extra_modules=modules, cost=28,
                       sealed=True, own_time=True, instruction_ns=4, tools=("perl",))
                 for kernel in KERNELS]
          for arch, modules in (("amd64", "vhost"), ("arm64", "overlay"))}
everywhere = boots(*GUESTS["amd64"], *GUESTS["arm64"])


@everywhere
def test_the_scenes_have_their_stacks(outcome):
    outcome.assert_passed()
    assert "failed with status" not in outcome.output
    losses = Snapshot(outcome.text("after.json")).losses
    for scene in SCENES:
        folded(outcome, scene).assert_scene(scene)
    assert (losses["unwinder_restarted"], losses["unnamed_cgroup"]) == (0, 0)


@everywhere
def test_blocked_stacks(outcome):
    holding, napping = (folded(outcome, "blocked").without(f"^/blocked/{other};") for other in ("napping", "holding"))
    holding.assert_all("", rf"{MAIN}holding;read;.*pipe_read_\[k\];")
    assert holding.total == 100_000
    for nap in "short_nap", "long_nap":
        napping.assert_all(nap, rf"{MAIN}napping;{nap};usleep;.*nanosleep_\[k\];")
    assert not napping.weight("bpf_|traceiter"), napping


@everywhere
def test_blocked_stacks_are_recorded(outcome):
    seen = folded(outcome, "stopped")
    seen.assert_all("", rf"{MAIN}holding;read;.*do_signal_stop_\[k\];")
    assert set(seen.cgroups) == {"/stopped/early", "/stopped/late"} and not seen.weight("bpf_|traceiter"), seen


@boots(*GUESTS["amd64"])
def test_a_vhost_worker_has_no_frames_of_its_owner(outcome):
    """From Linux 6.4 it is a thread of that process, and before that a kernel thread."""
    folded(outcome, "vhost").assert_all(r"vhost_(?:task_fn|worker)_\[k\]", r"(?:[^;]+_\[k\];)+$")


@boots(*GUESTS["arm64"])
def test_sampling_on_cycles(outcome):
    """A cycle takes a nanosecond there."""
    for name in "cycles-a", "cycles-b":
        seen = folded(outcome, name)
        seen.assert_scene("sorting")
        periods = int(re.search(r"usage_usec (\d+)", outcome.text(name + ".stat"))[1]) / 5000
        # The run begins anywhere in a period, and the kernel's threads may have the CPU at an overflow.
        assert abs(seen.total - periods) < 2, seen


@boots(*GUESTS["arm64"])
@pytest.mark.parametrize("tenant", ["overlayfs-container", "overlayfs-container-stripped"])
def test_a_container_on_overlayfs(outcome, tenant):
    assert_tenant(outcome, tenant)
