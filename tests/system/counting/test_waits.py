"""Run-queue waits and their culprits. Every snapshot checks that delayed_by adds up to wait_ns."""

import csv
import json
import os
import re
import time
from contextlib import suppress

import pytest

from folded import sampled
from lab import LAST_CPU, WORK, eventually, run, stop
from victims import (assert_switches, await_stop, culprits, freeze, in_one_wait, is_definite, move, pinned, rounds,
                     switches_of, thaw)
from windows import follow

two_cpus = pytest.mark.skipif(LAST_CPU == 0, reason="needs two CPUs")


@pytest.fixture
def daemon(lab):
    return lab.daemon("--sample-hz", 0, "--retain", 0)


def visit(lab, cgroup, cpu=LAST_CPU):
    lab.work("pin", cpu, "join", cgroup, "spin", 10, "join", lab.root)


def stopped(lab, cgroup, *steps):
    """A workload that has not run in its cgroup yet."""
    await_stop(task := lab.spawn(WORK, "pin", LAST_CPU, "stop", *steps))
    move(task, cgroup)
    return task


def run_to_next_stop(task):
    """Returns nanoseconds that span all of it."""
    with pinned({LAST_CPU}):
        start = time.monotonic_ns()
        thaw(task)
        await_stop(task)
        return time.monotonic_ns() - start


def delay(lab, daemon, victim, culprit, hog):
    """Returns once the hog's cgroup has caused most of the victim's lost time, and the victim is empty again.
    The task is never stopped in there, as that would be blocked time."""
    task = lab.spin("parked")

    def is_mostly_blamed():
        move(task, victim)
        time.sleep(0.1)
        move(task, lab.root / "parked")
        seen = daemon.snapshot(f"?cgroup={victim.path}")
        own = seen.by_path[victim.path][0]["self"]
        return 2 * culprits(seen, victim).get(culprit.path, 0) > own["wait_ns"] + sum(own["blocked_ns"].values())

    eventually(is_mostly_blamed, "the culprit's share")
    stop(task)
    freeze(hog)


def program_names(daemon):
    return {json.loads(run("bpftool", "--json", "prog", "show", "id", number).stdout)["name"]
            for number in daemon.programs()}


def assert_series_blame(metrics, victim, culprit):
    name = f'cgroup="{victim.path}"'
    assert metrics[f'cgprofd_cgroup_delayed_seconds{{{name},kind="cgroup",culprit="{culprit.path}"}}'] > 0
    assert metrics[f"cgprofd_cgroup_own_wait_duration_seconds_sum{{{name}}}"] == \
        metrics[f"cgprofd_cgroup_own_wait_seconds_total{{{name}}}"] > 0


def test_a_spinner_waits_whenever_it_does_not_run(lab, daemon):
    """A victim's end compares its time with the clock's, and its switches with the kernel's."""
    for victim in rounds(lab, daemon):
        lab.work("pin", LAST_CPU, "join", neighbour := victim.beside("neighbour"), "spin", 200)
    victim.assert_blames(neighbour)


def test_each_wake_up_begins_a_wait(lab, daemon):
    task = stopped(lab, sleeper := lab.cgroup("sleeper"), "naps", 300, 200, 20, "stop")
    before, switches = daemon.snapshot(), switches_of(task)
    run_to_next_stop(task)
    assert_switches(before, daemon.snapshot(), sleeper,
                    {name: count - switches[name] for name, count in switches_of(task).items()})


@pytest.mark.host_only
class TestCulprits:
    def test_a_wait_is_split_in_proportion_however_often_the_culprits_switch(self, lab, daemon):
        for victim in rounds(lab, daemon, n_tasks=2):
            first_look = victim.look()
            big, ping, pong = map(victim.beside, ["big", "ping", "pong"])
            spinner = lab.spin(f"round{victim.number}/big")
            lab.work("pin", LAST_CPU, "relay", ping, pong, 2000, 3)
            stop(spinner)
        victim.assert_blames(big, ping, pong)
        # While both are runnable, each waits as the other runs.
        first, last, whole = (seen.count(victim.cgroup, "cpu_ns")
                              for seen in (first_look, victim.last_look, victim.seen))
        assert last - first - victim.seen.count(victim.cgroup, "stolen_ns") <= victim.blame_on(victim.cgroup) <= whole

    def test_sleep_is_no_wait_and_idle_is_never_preempted(self, lab, daemon):
        task = stopped(lab, sleeper := lab.cgroup("sleeper"), "stop", "stop")
        awake = run_to_next_stop(task)
        time.sleep(0.3)
        awake += run_to_next_stop(task)
        seen = daemon.snapshot()
        assert seen.count(sleeper, "wait_ns") + seen.count(sleeper, "cpu_ns") <= awake
        assert seen.count(sleeper, "voluntary_switches") >= 2
        assert [seen.of("idle", name) for name in ("wait_ns", "voluntary_switches", "involuntary_switches")] == [0] * 3

    @two_cpus
    def test_a_task_that_migrates_while_it_waits_blames_both_cpus(self, lab, daemon):
        for victim in rounds(lab, daemon, cpu=0):
            left, right, early, late = map(victim.beside, ["left", "right", "early", "late"])
            with in_one_wait(lab, victim, cpus=(0, 1)):
                visit(lab, left, 0)
                visit(lab, early, 1)
                # The target's totals are read without its lock, which is exact only on that CPU.
                with pinned({1}):
                    os.sched_setaffinity(victim.tasks[0].pid, {1})
                moved = victim.look()
                visit(lab, right, 1)
                visit(lab, late, 0)
        victim.assert_blames(left, right)
        assert culprits(moved, victim.cgroup)[left.path] == victim.blame_on(left)
        assert victim.blame_on(early) == victim.blame_on(late) == 0

    def test_small_culprits_fold_into_their_parent_and_a_large_one_keeps_its_name(self, lab, daemon):
        def has_both_sizes(victim):
            """A culprit is large from twice an even share on, and the outputs name only the largest few."""
            largest = sorted(victim.blamed, key=victim.blamed.get)[-5:]
            return is_definite(victim) and 16 * large_ns > sum(victim.blamed.values()) and f"{jobs.path}/*" in largest

        for victim in rounds(lab, daemon, suffices=has_both_sizes):
            large, jobs = victim.beside("large"), victim.beside("jobs")
            hog = lab.hog(f"round{victim.number}/large")
            eventually(lambda: victim.look().count(large, "cpu_ns") > victim.number * 0.1e9, "the large culprit to run")
            large_ns = victim.look().count(large, "cpu_ns")
            stop(hog)
            large_ns -= victim.look().count(large, "stolen_ns")
            os.rmdir(str(large))
            # The naps give the victim turns, so that the jobs reach the daemon one by one.
            small = [(jobs / n).make() for n in range(60)]
            lab.work("pin", LAST_CPU, *(word for job in small for word in ("join", job, "naps", 1, 100, 2000)))
            for job in small:
                os.rmdir(str(job))
        assert large.path not in victim.seen.by_path and victim.blamed[large.path] >= large_ns
        assert sum(name.startswith("/") for name in victim.blamed) <= 32
        victim.assert_blames(jobs)
        text = daemon.client("blame", victim.cgroup.path).stdout
        assert re.search(rf"% .* {jobs.path}/\* \(smaller descendants\)", text)
        metrics = daemon.metrics(f"?cgroup={victim.home.path}")
        assert metrics[f'cgprofd_cgroup_delayed_seconds{{cgroup="{victim.cgroup.path}",kind="cgroup",'
                       f'culprit="{jobs.path}",descendants="true"}}'] > 0

    def test_a_wait_with_more_owners_than_a_cpu_remembers_blames_their_parent(self, lab, daemon):
        for victim in rounds(lab, daemon):
            jobs = lab.numbered(f"round{victim.number}/jobs", 200)
            with in_one_wait(lab, victim):
                lab.work("pin", LAST_CPU, "tour", jobs, 200, 2)
        assert f"{jobs.path}/*" in victim.blamed
        victim.assert_blames(jobs)

    def test_a_parent_names_who_delayed_its_descendants_even_after_they_depart(self, lab, daemon):
        pod, container, hog = map(lab.cgroup, ["pod", "pod/container", "hog"])
        delay(lab, daemon, container, hog, lab.hog("hog"))
        for _ in "listed", "departed":
            assert re.search(r"pod .* hog\n", daemon.client("--dump", lab.root.path, "--depth", 1).stdout)
            rows = csv.DictReader(daemon.client("--dump", "--format", "csv").stdout.splitlines())
            assert [row["top_culprit"] for row in rows if row["path"] == pod.path] == [hog.path]
            assert re.search(rf"DELAYED BY\n.* {hog.path}\n", daemon.client("blame", pod.path).stdout)
            assert_series_blame(daemon.metrics(f"?cgroup={lab.root.path}&depth=1"), pod, hog)
            with suppress(FileNotFoundError):
                os.rmdir(str(container))
            eventually(lambda: container.path not in daemon.snapshot().by_path, "the departure")

    def test_blame_and_the_other_outputs_name_the_neighbour(self, lab):
        daemon = lab.daemon("--sample-hz", 99)
        service, worker, hog = map(lab.cgroup, ["web.service", "web.service/worker", "it's \x1b[2J"])
        spinner = lab.hog("it's \x1b[2J")
        sampled(daemon, hog, {"": 1})
        delay(lab, daemon, worker, hog, spinner)
        text = daemon.client("blame", service.path).stdout
        assert "\x1b" not in text and len(text.splitlines()) <= 24 and re.search(r"p50 < \d.*p99 < \d", text)
        assert re.search(r"DELAYED BY\n *\d+\.\d%.*it's", text)
        stacks = follow(text, "--format", "folded")
        assert stacks and all("it's" in line for line in stacks.splitlines())
        assert re.search(r"worker .*it's", daemon.client("--dump", lab.root.path).stdout)
        assert_series_blame(daemon.metrics(f"?cgroup={lab.root.path}"), worker, hog)

    def test_detailed_series_are_bounded(self, lab, daemon):
        crowd = lab.numbered("crowd", 300)
        lab.work(*(word for n in range(300) for word in ("join", crowd / n, "naps", 1, 200, 0)))
        assert sum("wait_duration_seconds_count" in series for series in daemon.metrics()) == 100

    def test_no_waits_loads_and_shows_nothing_of_them(self, lab, daemon):
        without = lab.daemon("--no-waits", "--sample-hz", 0)
        of_waits = {"on_wakeup", "on_first_wakeup", "on_migration", "on_new_task", "on_old_task", "sweep"}
        of_wakers = {"on_waking", "on_remote_waking"}
        assert of_waits <= program_names(daemon) and len(of_wakers & program_names(daemon)) == 1
        assert not (of_waits | of_wakers) & program_names(without)
        assert "wait_ns" not in without.snapshot().document["system"]
        assert not any("wait_seconds" in series for series in without.metrics())
        assert "--no-waits" in without.client("blame", "/", status=1).stderr
