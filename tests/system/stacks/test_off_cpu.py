"""Where tasks block, and for how long."""

import http.client
import itertools
import re
import subprocess
import time
from pathlib import Path

import pytest

from folded import MAIN, STACKS, Folded, held, profile
from lab import BUILD, eventually, run
from watcher import STORES, STORING, undisturbed

pytestmark = pytest.mark.host_only

WAKE_CHILD = BUILD / "programs/wake_child"
HOLDING = rf"{MAIN}holding;read;(?:[^;]+_\[k\];)+vfs_read_\[k\];\w*pipe_read_\[k\];"


def await_block(process):
    """Until it waits for its input. `syscall` shows a call only once the task has left its CPU."""
    files = Path(f"/proc/{process.pid}")
    eventually(lambda: "pipe_read" in (files / "wchan").read_text() and (files / "syscall").read_text() != "running\n",
               "the process to block")


def ask(lab, daemon, query):
    """Sends a request for folded stacks. Returns a function that waits for them."""
    connection = http.client.HTTPConnection("localhost")
    connection.sock = lab.enter_context(daemon.connect())
    connection.request("GET", "/debug/pprof/profile?format=folded&" + query)

    def answer():
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        return Folded(reply.read().decode())
    return answer


@undisturbed
def test_a_task_that_is_blocked_throughout(lab, watcher):
    await_block(held(lab, STACKS, below := lab.cgroup("a/below"), 0, "holding"))
    held(lab, STACKS, lab.cgroup("other"), 0, "napping")
    seen = profile(watcher, lab.root / "a", "--off-cpu", "--duration", "200ms")
    watcher.judge(seen, HOLDING, seen.cgroups == {below.path: 200_000})


@undisturbed
def test_overlapping_readers_get_whole_windows(lab, watcher):
    await_block(held(lab, STACKS, asleep := lab.cgroup("asleep"), 0, "holding"))
    ask(lab, watcher, "seconds=900")
    off_cpu = {seconds: ask(lab, watcher, f"seconds={seconds}&cgroup={asleep.path}&off_cpu=1") for seconds in (1, 2)}
    # The windows grow until the stores are known to lie within them.
    for seconds in (2**n for n in range(7)):
        busy, began = lab.cgroup(seconds), time.monotonic()
        on_cpu = [ask(lab, watcher, f"seconds={seconds + more}&cgroup={busy.path}") for more in (0, 1)]
        # Requests are taken in order, so the windows are open once this one is answered.
        profile(watcher, busy)
        # A sample's time is rounded down to a millisecond.
        time.sleep(0.001)
        run(STACKS, busy, STORING, "marked")
        if time.monotonic() < began + seconds:
            break
    assert watcher.metrics()
    whole = watcher.expect(busy, rf"{MAIN}marked_first;burn;$")
    assert [answer().stacks for answer in on_cpu] == [whole.stacks] * 2 and whole.total == STORES
    for seconds, answer in off_cpu.items():
        watcher.judge(seen := answer(), HOLDING, seen.total == seconds * 1_000_000)


def step_through(process, seconds):
    """Ends some waits of the scene "pausing". For each, when the test let it end and when the next had begun."""
    steps = []
    for pause in seconds / 2, 0.002, 0.02, 0.002, 0.02:
        time.sleep(pause)
        woken = time.monotonic_ns() // 1000
        process.stdin.write(b".")
        assert process.stdout.readline() == b"held\n"
        await_block(process)
        steps.append((woken, time.monotonic_ns() // 1000))
    return steps


@undisturbed
def test_short_sleeps_add_up_to_the_window(lab, watcher):
    """Each wait has its own depth. The window grows until it reaches from the first wait to the last."""
    def waited(depth):
        return seen.weight(rf"main;(?:pausing;){{{depth}}}read;")

    for seconds in (2**n for n in range(7)):
        await_block(process := held(lab, STACKS, cgroup := lab.cgroup(seconds), 0, "pausing", bufsize=0))
        answer = ask(lab, watcher, f"off_cpu=1&seconds={seconds}&cgroup={cgroup.path}")
        steps = step_through(process, seconds)
        watcher.judge(seen := answer(), rf"{MAIN}(?:pausing;)+", seen.total)
        if waited(1) and waited(len(steps) + 1):
            break
    # Each figure is rounded to a microsecond.
    rounding = 3 * len(steps)
    for depth, (earlier, later) in enumerate(itertools.pairwise(steps), 2):
        assert later[0] - earlier[1] - rounding <= waited(depth) <= later[1] - earlier[0] + rounding, (steps, seen)
    awake = sum(blocked - woken for woken, blocked in steps)
    assert -awake - rounding <= seen.total - seconds * 1_000_000 <= rounding, (steps, seen)


@undisturbed
def test_more_sleeps_than_can_be_taken_have_their_stacks(lab, watcher):
    def has_both():
        seen = profile(watcher, lab.root, "--off-cpu", "--duration", "300ms")
        watcher.judge(seen, rf"{MAIN}napping;(?:short|long)_nap;usleep;.*nanosleep_\[k\];", True)
        return seen.weight("short_nap") and seen.weight("long_nap")

    for _ in range(16):
        files = Path(f"/proc/{held(lab, STACKS, lab.cgroup('a'), 0, 'napping').pid}")
        eventually(lambda: "nanosleep" in (files / "wchan").read_text(), "the first nap")
    eventually(has_both, "both naps")


def test_a_task_that_is_woken_and_waits_for_a_cpu_is_listed(lab):
    """Its block lasts until it runs, and a second list must bring the frames that the first one could not."""
    assert run(WAKE_CHILD, lab.cgroup("a"), "listed").stdout == "1\n"


def test_a_block_ends_although_the_kernel_hides_the_switch(lab):
    """Only a kernel with this tracepoint, from Linux 6.16, has another way to tell."""
    can_tell = b"btf_trace_sched_exit_tp\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    assert int(run(WAKE_CHILD, lab.cgroup("a"), "hidden").stdout) == can_tell


def test_off_cpu_programs_last_no_longer_than_their_reader(lab):
    def is_loaded(program):
        return subprocess.run(["bpftool", "prog", "show", "id", program], capture_output=True).returncode == 0

    def attached():
        descriptors = run("sh", "-c", f"cat /proc/{daemon.process.pid}/fdinfo/* || true").stdout
        iterators = set(re.findall(r"prog_id:\s+(\d+)\ntarget_name:\s+task", descriptors))
        return iterators - always and daemon.programs() - always

    daemon = lab.daemon("--sample-hz", 1)
    always = daemon.programs()
    profile(daemon, lab.root, "--off-cpu", "--duration", "100ms")
    assert daemon.programs() == always
    route = f"/debug/pprof/profile?off_cpu=1&seconds=900&cgroup={lab.root.path}"
    with daemon.connect() as reader:
        reader.sendall(f"GET {route} HTTP/1.0\r\n\r\n".encode())
        added = eventually(attached, "the programs to be attached")
        assert all(map(is_loaded, added))
    eventually(lambda: not any(map(is_loaded, added)), "their end")
    eventually(lambda: daemon.programs() == always, "their descriptors to close")
