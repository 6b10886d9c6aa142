"""`profile --blocked` and `--wall`, from a blocked thread to the table."""

import re
import signal
from pathlib import Path

import pytest

from folded import MAIN, STACKS, Folded, held, profile
from lab import CGPROFD, eventually, run

pytestmark = pytest.mark.host_only


def test_a_block_that_has_not_ended_is_in_every_kind_of_answer(lab):
    daemon, cgroup = lab.daemon(), lab.cgroup("stopped")
    held(lab, STACKS, lab.cgroup("other"), 0, "holding").send_signal(signal.SIGSTOP)
    process = held(lab, STACKS, cgroup, 0, "holding")
    eventually(lambda: "pipe_read" in Path(f"/proc/{process.pid}/wchan").read_text(), "the process to sleep")
    stopped = rf"{MAIN}holding;read;.*do_signal_stop_\[k\];"

    def stop_anew():
        """A block keeps its stack, which is cut if the program's file had not been read yet."""
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGSTOP)
        return profile(daemon, cgroup, "--blocked", "stopped", "--duration", "1200ms").weight("^" + stopped)

    eventually(stop_anew, "its stack")

    assert not profile(daemon, cgroup, "--blocked=peer,lock").weight("do_signal_stop")
    assert not profile(daemon, cgroup, "--blocked").weight("pipe_read")
    wall = Folded(daemon.get(f"/debug/pprof/profile?last=1m&wall=1&format=folded&cgroup={cgroup.path}").decode())
    assert wall.weight(r"^\[blocked: stopped\];" + stopped)
    assert wall.weight(r"^\[(?:running|waiting|blocked: \w+)\];") == wall.total

    daemon.client("export", cgroup.path, "--hide-culprits", "-o", file := lab.tmp / "export")
    read = [CGPROFD, "profile", "--history", file, "--blocked", "--format"]
    assert set(Folded(run(*read, "folded").stdout).cgroups) == {cgroup.path}
    assert re.search(r"^ *[\d.]+ +[\d.]+  stopped holding +stacks$", run(*read, "text").stdout, re.M)


def test_a_daemon_without_blocked_stacks_says_so(lab):
    daemon = lab.daemon("--no-blocked")
    eventually(lambda: "--no-blocked" in daemon.client("profile", "--blocked").stderr, "a note on the past")
    assert "--no-blocked" in daemon.client("profile", "--wall", "--duration", "15m", status=1).stderr
    reply, body = daemon.request("/debug/pprof/profile?last=1m&blocked=1&wall=1")
    assert reply.status == 400 and b"give one of them" in body


@pytest.mark.parametrize("words, remedy", [
    ("--blocked=dsk", "choose from disk, memory, lock, peer, stopped, other"),
    ("--blocked=cpu", "a wall profile has both"),
    ("/ --blocked dsk", "as in --blocked=disk"),
    ("--blocked --off-cpu", "give one of them"),
    ("--wall --blocked disk", "give one of them"),
    ("--off-cpu --last 5m", "see the past with --blocked"),
])
def test_a_mistake_gets_its_remedy(words, remedy):
    assert remedy in run(CGPROFD, "profile", *words.split(), status=2).stderr
