"""Blocked time, its reasons and its culprits. Every snapshot checks that blocked_by adds up to blocked_ns."""

import ctypes
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from lab import BUILD, LAST_CPU, WORK, eventually, status_of
from victims import await_stop, in_one_wait, pinned, rounds

# A sweep leaves out what is younger, and the last millisecond of a wait.
SWEEP_AGE = 20e6
CROWD = 1500
PTRACE_ATTACH = 16
UNWINDER_THREADS = 8
IN_FLOCK = "lock_inode_wait"


@pytest.fixture
def daemon(lab):
    return lab.daemon("--sample-hz", 0)


def blocked(seen, cgroup, reason=None):
    reasons = seen.by_path[cgroup.path][0]["self"]["blocked_ns"]
    return reasons[reason] if reason else sum(reasons.values())


def blockers(seen, cgroup, reason):
    return {entry["path"] or entry["kind"]: entry["blocked_ns"]
            for entry in seen.by_path[cgroup.path][0]["blocked_by"] if entry["reason"] == reason}


class Scene:
    """A run of the workload `sleeper`, whose parent has a cgroup of its own."""

    def __init__(self, lab, name):
        self.name, self.home = name, lab.cgroup(name)
        self.victim, self.culprit, self.parent = (lab.cgroup(f"{name}/{role}")
                                                  for role in ("victim", "culprit", "parent"))
        self.process = lab.spawn(WORK, "join", self.parent, "exec", BUILD / "workloads/sleeper", name, self.victim,
                                 self.culprit, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid, self.began = self._number(), self._number()

    def _number(self):
        return int(self.process.stdout.readline())

    def look(self, daemon):
        return daemon.snapshot(f"?cgroup={self.home.path}")

    def await_sleep(self):
        """Returns the time from which the victim is in the sleep that it stays in. A page fault can be slow too."""
        def state():
            return Path(f"/proc/{self.pid}/wchan").read_text(), Path(f"/proc/{self.pid}/schedstat").read_text()

        def has_rested():
            nonlocal last, since
            if last != (last := state()) or last[0] == "0" or status_of(self.pid)["State"][0] != "S":
                since = time.monotonic_ns()
            return time.monotonic_ns() - since > 2 * SWEEP_AGE

        last = since = None
        eventually(lambda: str(self.pid) in self.victim.file("cgroup.procs").read_text().split(), "the victim")
        eventually(has_rested, "the victim to sleep", pause=0.01)
        return since

    def release(self):
        self.process.stdin.close()
        self.released, self.ended = self._number(), self._number()


def assert_blocked(daemon, scene, reason, while_open, at_end):
    """The victim's one long block goes to `while_open` for as long as it lasts, and its end to `at_end`."""
    def has_grown():
        now = blockers(scene.look(daemon), scene.victim, reason)
        return now.get(while_open, 0) > first.get(while_open, 0) + SWEEP_AGE

    first = {}
    eventually(has_grown, f"{scene.name} to be charged while it lasts")
    asleep = time.monotonic_ns()
    first = blockers(scene.look(daemon), scene.victim, reason)
    eventually(has_grown, f"{scene.name} to be charged again")
    before = blockers(scene.look(daemon), scene.victim, reason)
    scene.release()
    after = blockers(seen := scene.look(daemon), scene.victim, reason)
    assert scene.released - asleep <= blocked(seen, scene.victim, reason) <= scene.ended - scene.began, scene.name
    assert after[at_end] > before.get(at_end, 0), (scene.name, before, after)
    # Joining the cgroup takes some of the kernel's locks.
    assert {name for name in after if after[name] > first.get(name, 0)} == {while_open, at_end}, (scene.name, after)


@pytest.mark.parametrize("reason, names", [
    ("lock", ["flock", "inherited_flock", "range", "open_range"]),
    ("peer", ["full_pipe", "full_socket", "reply", "polled_reply", "inherited_listener"])],
    ids=["file_locks", "pipes_and_unix_sockets"])
def test_the_culprit_is_known_before_the_block_ends(lab, daemon, reason, names):
    for scene in [Scene(lab, name) for name in names]:
        assert_blocked(daemon, scene, reason, scene.culprit.path, scene.culprit.path)


def test_otherwise_it_is_unknown_until_its_release(lab, daemon):
    reasons = {"shared_mutex": "lock", "inheriting_mutex": "lock", "semop": "lock", "kernel_mutex": "lock",
               "vfork": "other", "unread_request": "peer"}
    for scene in [Scene(lab, name) for name in reasons]:
        assert_blocked(daemon, scene, reasons[scene.name], "unknown", scene.culprit.path)


@pytest.mark.skipif(LAST_CPU == 0, reason="needs two CPUs")
@pytest.mark.parametrize("victim_cpu", [0, LAST_CPU], ids=["slept_there", "moved_there"])
def test_a_culprit_that_wakes_its_victim_on_another_cpu(lab, daemon, victim_cpu):
    """Such a wake-up may end in an interrupt of that CPU. A task that may no longer run where it slept moves as
    it is woken."""
    with pinned({0}):
        scene = Scene(lab, "semop")
    scene.await_sleep()
    os.sched_setaffinity(scene.pid, {victim_cpu})
    os.sched_setaffinity(int(scene.culprit.file("cgroup.procs").read_text()), {LAST_CPU - victim_cpu})
    assert_blocked(daemon, scene, "lock", "unknown", scene.culprit.path)


def test_a_process_is_to_blame_for_its_own_mutex(lab, daemon):
    scene = Scene(lab, "private_mutex")
    assert_blocked(daemon, scene, "lock", scene.victim.path, scene.victim.path)


@pytest.mark.host_only
def test_a_32_bit_call_has_another_number(lab, daemon):
    scene = Scene(lab, "flock_32_bit")
    assert_blocked(daemon, scene, "lock", scene.culprit.path, scene.culprit.path)


def test_whoever_ends_a_block_with_a_signal_is_not_its_culprit(lab, daemon):
    scene = Scene(lab, "flock_ended_by_signal")
    assert_blocked(daemon, scene, "lock", scene.parent.path, scene.parent.path)


def test_whoever_an_interrupt_hits_is_not_the_culprit(lab, daemon):
    scene = Scene(lab, "timeouts")

    def lock_time():
        return blockers(scene.look(daemon), scene.victim, "lock")

    eventually(lambda: lock_time().get("unknown", 0) > 5e6, "some timeouts")
    first = lock_time()
    eventually(lambda: lock_time()["unknown"] > first["unknown"] + 30e6, "more timeouts")
    assert lock_time() | {"unknown": 0} == first | {"unknown": 0}
    scene.release()


def test_sleep_by_choice_is_not_counted(lab, daemon):
    scenes = [Scene(lab, name) for name in ("timer", "empty_pipe", "epoll", "condition", "pool", "mutex_look_alike",
                                            "accept", "next_request", "subscriber", "bus_service")]
    for scene, asleep in [(scene, scene.await_sleep()) for scene in scenes]:
        scene.look(daemon)
        scene.release()
        awake = scene.ended - scene.began - (scene.released - asleep)
        seen = scene.look(daemon)
        assert blocked(seen, scene.victim) <= awake and blocked(seen, scene.victim, "peer") == 0, scene.name


@pytest.mark.host_only
def test_the_idle_threads_of_the_daemon_are_not_blocked(lab):
    def rests():
        before = blocked(daemon.snapshot(), home, "lock")
        time.sleep(2 * SWEEP_AGE / 1e9)
        return blocked(daemon.snapshot(), home, "lock") == before

    home = lab.cgroup("daemon")
    daemon = lab.daemon(prefix=(WORK, "join", home, "exec"))
    unwinder = eventually(lambda: daemon.helper("cgprofd-unwind"), "the unwinder")
    eventually(lambda: int(status_of(unwinder)["Threads"]) >= UNWINDER_THREADS, "its spare threads")
    eventually(rests, "a spell without blocked time")


def test_a_block_that_is_older_than_the_daemon_is_counted(lab):
    scene = Scene(lab, "flock")
    eventually(lambda: IN_FLOCK in Path(f"/proc/{scene.pid}/wchan").read_text(), "the victim to block")
    assert_blocked(lab.daemon("--sample-hz", 0), scene, "lock", scene.culprit.path, scene.culprit.path)


@pytest.mark.parametrize("kind", ["signal", "freezer", "debugger"])
def test_a_stopped_task(lab, daemon, kind):
    task, job = lab.spin("job"), lab.cgroup("job")
    began = time.monotonic_ns()
    if kind == "signal":
        task.send_signal(signal.SIGSTOP)
    elif kind == "freezer":
        job.file("cgroup.freeze").write_text("1")
    else:
        assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, task.pid, None, None) == 0
        await_stop(task)
        kind = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    eventually(lambda: blocked(daemon.snapshot(), job, "stopped") > SWEEP_AGE, "the stop to be charged")
    seen = daemon.snapshot()
    assert blockers(seen, job, "stopped").keys() == {kind}
    assert blocked(seen, job, "stopped") <= time.monotonic_ns() - began


@pytest.mark.host_only
class TestWhatHasNotEnded:
    def test_a_block_is_in_each_step_that_it_fills(self, lab, daemon):
        def later_steps():
            steps = json.loads(daemon.get(f"/v1/timeline?cgroup={scene.victim.path}&last=10m&step=1s"))["steps"]
            lost = [step["total"]["blocked_ns"]["lock"] for step in steps]
            first = next((i for i, ns in enumerate(lost) if ns > SWEEP_AGE), len(lost))
            # A step that the daemon began very late may be too short for a sweep.
            filled = [ns for ns, step in zip(lost[first + 1:-1], steps[first + 1:]) if step["elapsed_ns"] > 0.9e9]
            return len(filled) >= 2 and filled

        scene = Scene(lab, "flock")
        assert all(eventually(later_steps, "two whole steps", pause=0.3))

    def test_a_wait_is_charged_to_its_culprits_while_it_lasts(self, lab, daemon):
        for victim in rounds(lab, daemon):
            with in_one_wait(lab, victim):
                lab.work("pin", LAST_CPU, "join", neighbour := victim.beside("neighbour"), "spin", 30, "join", lab.root)
                time.sleep(2 * SWEEP_AGE / 1e9)
                seen = victim.look()
            row = seen.by_path[victim.cgroup.path][0]
            blamed = sum(entry["wait_ns"] for entry in row["delayed_by"] if entry["path"] == neighbour.path)
            victim.needs(blamed, "a snapshot with a sweep")
        assert blamed <= seen.count(neighbour, "cpu_ns")
        victim.assert_blames(neighbour)

    def test_more_blocked_threads_than_the_list_holds(self, lab, daemon):
        scene = Scene(lab, "flock_crowd")
        tasks = Path(f"/proc/{scene.pid}/task")
        eventually(lambda: sum(IN_FLOCK in (task / "wchan").read_text() for task in tasks.iterdir()) == CROWD,
                   "the crowd")
        all_asleep = time.monotonic_ns()
        time.sleep(0.2)
        least = CROWD * (time.monotonic_ns() - all_asleep)
        eventually(lambda: blockers(scene.look(daemon), scene.victim, "lock").get(scene.culprit.path, 0) > least,
                   "the crowd to be charged")
        scene.release()
        eventually(lambda: len(list(tasks.iterdir())) == 1, "the crowd to end")
        lost = blocked(scene.look(daemon), scene.victim, "lock")
        assert CROWD * (scene.released - all_asleep) <= lost <= CROWD * (time.monotonic_ns() - scene.began)

    def test_a_block_follows_its_task_to_another_cgroup(self, lab, daemon):
        scene, other = Scene(lab, "flock"), lab.cgroup("other")
        eventually(lambda: blocked(scene.look(daemon), scene.victim, "lock") > SWEEP_AGE, "the block")
        other.file("cgroup.procs").write_text(str(scene.pid))
        left = blocked(scene.look(daemon), scene.victim)
        eventually(lambda: blocked(daemon.snapshot(), other, "lock"), "the other cgroup to be charged")
        assert blocked(scene.look(daemon), scene.victim) == left


@pytest.mark.host_only
def test_no_blocked_shows_nothing_of_it_and_still_times_waits(lab):
    document = lab.daemon("--no-blocked", "--sample-hz", 0).snapshot().document
    assert "wait_ns" in document["system"] and "blocked_ns" not in document["system"]
    assert not any("blocked_by" in row for row in document["cgroups"])
