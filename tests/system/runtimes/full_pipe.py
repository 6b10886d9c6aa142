"""Blocks a program as it says "held", by giving it a full pipe for its output."""

import fcntl
import os
import subprocess
from pathlib import Path

from folded import lacking, sampled
from lab import WORK, eventually, run

IN_THE_KERNEL = r"(?:[^;]+_\[[ik]\];)+\w*pipe_write_\[k\];"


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
    seen = sampled(lab.daemon(), cgroup, {whole: 1}, "--blocked=peer", "--last", "15m")
    assert seen.weight(whole) == seen.without(r"\[cut: file not read").total or lacking(seen, "taken before"), seen
