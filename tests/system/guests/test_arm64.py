"""Hardware counters on a real PMU driver. The guest's side is scripts/pmu."""

import re
from itertools import pairwise

import pytest

from lab import Cgroup, Snapshot
from guest import KERNELS, Guest, boots, script

pytestmark = boots(*(Guest("pmu", script("pmu"), arch="arm64", kernel=kernel, cost=40) for kernel in KERNELS))

A, B = Cgroup("", "/a"), Cgroup("", "/b")
COUNTERS = 7
# A rate is scaled up at most this many times.
GLIMPSE = 32
SCALING = "counts", "running_ns", "enabled_ns", "estimates"


def snapshot(outcome, name):
    return Snapshot(outcome.text(name + ".json"))


def usage(seen, cgroup):
    return seen.by_path[cgroup.path][0]["self"]


def assert_scaled(figures, event, length):
    """A loop counts one for each nanosecond, so only the cgroup's time in the kernel leaves room for error."""
    count, running, enabled, estimate = (figures[name][event] for name in SCALING)
    in_kernel = figures["cpu_ns"] - length
    assert 0 < running < enabled == figures["cpu_ns"]
    assert running - in_kernel <= count <= running
    assert max(count + 1, enabled - GLIMPSE * in_kernel) <= estimate <= enabled


def hog_counters(outcome, name):
    """Each counter's count, enabled time and running time."""
    return [[int(word) for word in line.split()] for line in outcome.text(name).splitlines()]


def test_every_scene_ends_well(outcome):
    outcome.assert_passed()
    assert "failed with status" not in outcome.output


@pytest.mark.parametrize("event", ["instructions:u", "INST_RETIRED:u"], ids=["generic", "libpfm4"])
def test_loops_of_known_length(outcome, event, note, request):
    seen = snapshot(outcome, "exact")
    counts = [seen.count(cgroup, event) for cgroup in (A, B)]
    note(f"{request.node.name}: {counts}")
    assert counts == pytest.approx([100_000_000, 200_000_000], rel=0.0001)
    assert (seen.events[event]["status"], seen.events[event]["counted_share"]) == ("counted", 1)
    assert seen.count(A, "switches") > 5, "the loops did not compete"
    # The sampler runs too, and may meet a process as it starts or ends.
    of_stacks = "cut_", "file_", "blocked_sample_lost"
    assert not [name for name, count in seen.losses.items() if count and not name.startswith(of_stacks)]


def test_blocked_time_has_its_reason_and_culprit(outcome):
    """This guest has its own time, so a victim is asleep for nearly all of the 50 ms that its scene lasts."""
    seen = snapshot(outcome, "blocked")

    def blockers(scene):
        return {(entry["reason"], entry["path"] or entry["kind"]): entry["blocked_ns"]
                for entry in seen.by_path[f"/{scene}/victim"][0]["blocked_by"]}

    for scene, reason in dict(range="lock", shared_mutex="lock", kernel_mutex="lock", polled_reply="peer").items():
        lost = blockers(scene)
        assert lost[reason, f"/{scene}/culprit"] + lost.get((reason, "unknown"), 0) > 20e6, (scene, lost)
    timeouts = blockers("timeouts")
    assert timeouts["lock", "unknown"] > 5 * timeouts.get(("lock", "/timeouts/culprit"), 0), timeouts
    assert "peer" not in {reason for reason, _ in blockers("empty_pipe")}
    assert "replies" in seen.document["system"]


def test_an_event_that_the_pmu_lacks_is_absent(outcome):
    seen = snapshot(outcome, "exact")
    assert seen.events["cache-misses"]["status"] == "not supported"
    assert "cache-misses" not in seen.document["system"]["counts"]


def test_the_table_has_ipc(outcome):
    table = outcome.text("table")
    end = re.search(r"^(.*\bIPC)\b", table, re.M).span(1)
    rows = re.findall(r"^\W*[ab] .*", table, re.M)
    assert [row[:end[1] - end[0]].split()[-1] for row in rows] == ["1.00", "1.00"], table


def test_fourteen_events_are_estimated(outcome):
    seen = snapshot(outcome, "multiplexed6")
    assert [event["status"] for event in seen.events.values()] == ["multiplexed"] * 14
    assert all(0.25 < event["counted_share"] < 0.75 for event in seen.events.values()), seen.events
    for cgroup, length in (A, 300_000_000), (B, 600_000_000):
        for event in seen.events:
            assert_scaled(usage(seen, cgroup), event, length)


def test_an_interval_is_scaled_by_its_own_times(outcome):
    """There are more snapshots than ticks of the daemon's timer, so some are only one interval apart."""
    usages = [usage(snapshot(outcome, f"multiplexed{n}"), B) for n in range(1, 7)]
    for event in usages[0]["counts"]:
        steps = [[after[name][event] - before[name][event] for name in SCALING] for before, after in pairwise(usages)]
        assert any(running and estimate == count * enabled // running for count, running, enabled, estimate in steps)


def test_estimates_never_fall(outcome):
    series = {}
    for n in range(7):
        seen = snapshot(outcome, f"multiplexed{n}")
        usages = {(row["path"], scope): row[scope] for row in seen.rows for scope in ("self", "total")}
        for key, figures in (usages | {"system": seen.document["system"]}).items():
            for event, estimate in figures["estimates"].items():
                assert estimate >= figures["counts"][event]
                series.setdefault((key, event), []).append(estimate)
    assert all(values == sorted(values) for values in series.values())
    assert len(set(series[(B.path, "self"), "i1"])) >= 4, "the snapshots missed the loops"


def test_groups_run_together(outcome):
    seen = snapshot(outcome, "grouped")
    for n in range(1, 6):
        cycles, instructions = f"c{n}", f"i{n}"
        assert seen.events[cycles]["status"] == "multiplexed"
        assert seen.events[cycles]["counted_share"] == seen.events[instructions]["counted_share"]
        for cgroup in A, B:
            assert seen.count(cgroup, instructions) == pytest.approx(seen.count(cgroup, cycles), rel=0.001)
            assert_scaled(usage(seen, cgroup), instructions, 200_000_000)


def test_a_group_that_cannot_fit_says_so(outcome):
    event = snapshot(outcome, "oversized").events["many8"]
    assert event["status"] == "not supported" and "split the group" in event["reason"]


def test_a_tool_that_pins_every_counter_is_reported_and_outlived(outcome):
    before, beside, after, recovered = (snapshot(outcome, name)
                                        for name in ("before-hog", "beside-hog", "after-hog", "recovered"))
    for event in "cycles:u", "instructions:u":
        assert [seen.events[event]["status"] for seen in (before, beside, recovered)] == \
            ["counted", "not counted", "counted"]
        assert "hold all the PMU's counters" in beside.events[event]["reason"]
        assert beside.count(A, event) == before.count(A, event)
    assert recovered.count(B, "instructions:u") - after.count(B, "instructions:u") == \
        pytest.approx(100_000_000, rel=0.0001)


def test_other_tools_are_not_starved(outcome):
    pinned = hog_counters(outcome, "hog-pinned")
    assert len(pinned) == len(hog_counters(outcome, "hog-alone")) == COUNTERS
    assert all(count > 50_000_000 and running == enabled for count, enabled, running in pinned)
    shared = hog_counters(outcome, "hog-shared")
    assert len(shared) == COUNTERS
    assert all(enabled / 2 < running <= enabled for _, enabled, running in shared), shared


def test_stat_for_two_cgroups_and_the_system(outcome):
    text = outcome.text("stat.err")
    assert (outcome.text("stat.status"), outcome.text("stat.out")) == ("0\n", ""), text
    intervals = {}
    for time, count, event, cgroup, rest in re.findall(r"^ *([\d.]+) +([\d,]+) +(\w+) *(cg\d)?(.*)", text, re.M):
        intervals.setdefault(time, {})[event, cgroup] = int(count.replace(",", ""))
        # The emulated cycles go on while the CPU is idle, so the system's ratio is lower.
        ratio = r"1\.00" if cgroup else r"0\.\d\d"
        assert event != "instructions" or re.search(ratio + " +insn per cycle", rest), text
    assert [len(counts) for counts in intervals.values()] == [6, 6], text
    for counts in intervals.values():
        for event in "cycles", "instructions":
            assert 0 < counts[event, "cg1"] < counts[event, "cg2"]
            assert counts[event, ""] >= counts[event, "cg1"] + counts[event, "cg2"]


def test_check_finds_the_pmu(outcome):
    report = outcome.text("check.out")
    assert outcome.text("check.status") == "0\n", report
    assert "armv8" in report and "instructions" in report
    assert "hold all" not in report and "hold all" in outcome.text("check-beside-hog")
