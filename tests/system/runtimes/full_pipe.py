"""Blocks a program as it says "held", by giving it a full pipe for its output."""

import fcntl
import os
import subprocess
from pathlib import Path

from folded import lacking, profile
from lab import WORK, eventually, run

IN_THE_KERNEL = r"(?:[^;]+_\[[ik]\];)+\w*pipe_write_\[k\];"
LATE = r"\[cut: file not read"


def assert_blocked_on_output(lab, command, stack, given=b"", **options):
    """It is blocked before the daemon starts, so its first stack is taken before its runtime is known."""
    reader, writer = os.pipe()
    lab.callback(os.close, reader)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    process = lab.spawn(WORK, "join", cgroup := lab.cgroup("stuck"), "exec", *command, stdin=subprocess.PIPE,
                        stdout=writer, bufsize=0, **options)
    os.close(writer)
    process.stdin.write(given)
    threads = Path(f"/proc/{process.pid}/task")
    eventually(lambda: "pipe_write" in run("sh", "-c", f"cat {threads}/*/wchan; true").stdout, "the block")
    whole = f"^{stack}{IN_THE_KERNEL}"
    daemon = seen = None

    def has_whole_stack():
        """A block keeps a stack that was cut because a file came late, so then another daemon tries."""
        nonlocal daemon, seen
        daemon = daemon or lab.daemon()
        seen = profile(daemon, cgroup, "--blocked=peer", "--last", "15m")
        if seen.weight(LATE):
            daemon.terminate()
            daemon = None
        return seen.weight(whole)

    try:
        eventually(has_whole_stack, whole)
    finally:
        print(seen)
    assert seen.weight(whole) == seen.without(LATE).total or lacking(seen, "taken before")
