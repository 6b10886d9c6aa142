"""Judges the scene `hoarding`, in which the function `hoard` takes new memory again and again."""

import re
import subprocess

from folded import profile, timely
from lab import WORK, eventually, stop

FLAGS = "--memory", "--last", "15m"


def assert_hoards(lab, command, stack, name, given=b"", **options):
    """Each stack that has `hoard` begins with `stack`, and the table ranks that function under `name`."""
    def is_ranked():
        seen = timely(profile(daemon, cgroup, *FLAGS), daemon.snapshot().losses)
        seen.assert_all(r"hoard\b", stack, at_least=0)
        table = daemon.client("profile", "-G", cgroup.path, "--format", "text", *FLAGS).stdout
        print(table)
        return seen.weight(f"^{stack}") and re.search(rf"FILE\n *[\d.]+[MG]iB +[\d.]+ +[\d.]+ +{name} ", table)

    daemon = lab.daemon("--sample-hz", 99)
    process = lab.spawn(WORK, "join", cgroup := lab.cgroup("hoarding"), "exec", *command, stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL, bufsize=0, **options)
    process.stdin.write(given)
    eventually(is_ranked, f"{name} at the top of the table")
    stop(process)
