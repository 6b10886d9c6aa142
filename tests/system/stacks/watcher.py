"""A daemon that samples on a breakpoint, so that a profile has one right answer however busy the host is."""

import functools
import itertools
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from folded import profile
from lab import WORK, Daemon, Lab, eventually, run, status_of

PROGRAMS = Path(__file__).parent / "programs"
# Each run of the tests has its own address, in the middle of a page and within reach of a 32-bit program.
WATCHED = 0x60000800 + os.getpid() % 0x10000 * 0x1000
ON_STORES = "--sample-event", f"mem:{WATCHED:#x}:w", "--sample-period", 1
STORES = 10
# For the workload `stacks`, in place of its milliseconds.
STORING = f"{STORES}@{WATCHED:#x}"
# For a compiler, so that programs/watched.h has the address.
WATCHING = f"-DWATCHED={WATCHED:#x}UL", f"-I{PROGRAMS}"
ROUNDS = itertools.count()


class Behind(Exception):
    """The daemon was kept waiting, and has counted what that cost. All the names that it gave were right."""


class Watcher(Daemon):
    def __init__(self, lab, *flags):
        # Other stacks would bring in the files and the losses of whatever else the host runs.
        super().__init__(lab, (*ON_STORES, "--no-blocked", "--no-memory-profile", *flags))
        self.root, self.delays = lab.root, 0

    def expect(self, cgroup, pattern, *flags, count=STORES):
        """Returns the cgroup's profile, which must have that many samples, each of which starts with the pattern."""
        seen = profile(self, cgroup, "--last", "15m", *flags)
        self.judge(seen, pattern, seen.total == count)
        return seen

    def judge(self, seen, pattern, complete):
        if not (complete and seen.weight(f"^(?:{pattern})") == seen.total) and self._was_kept_waiting():
            seen.without(r"\[cut: |\+0x").assert_all("", pattern, at_least=0)
            raise Behind
        seen.assert_all("", pattern, at_least=0)
        assert complete, f"the weights are wrong in:\n{seen}"

    def _was_kept_waiting(self):
        # The kernel tells of lost records with the next one on their CPU.
        for cpu in os.sched_getaffinity(0):
            run(WORK, "pin", cpu)
        profile(self, self.root)
        losses, before = self.snapshot().losses, self.delays
        self.delays = losses["mapping_record_dropped"] + losses["sample_dropped"] + losses["file_timed_out"]
        # A late file counts once, and cuts stacks until it has come.
        if losses["file_timed_out"]:
            self.delays += losses["cut_file_not_read"]
        return self.delays > before

    @contextmanager
    def stopped(self):
        threads = Path(f"/proc/{self.process.pid}/task")
        self.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: all(status_of(thread.name).get("State", "T")[0] == "T" for thread in threads.iterdir()),
                       "the stop")
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def undisturbed(test):
    """Runs a test in a lab of its own, and once more for each time that it ends in Behind.

    A daemon that outlives the test thus never sees the path of a cgroup twice.
    """
    @functools.wraps(test)
    def in_rounds(lab, **fixtures):
        def finishes():
            (tmp := lab.tmp / str(next(ROUNDS))).mkdir()
            with Lab(tmp, f"-{tmp.name}") as own, suppress(Behind):
                test(lab=own, **fixtures)
                return True
            return False

        eventually(finishes, "a round with which the daemon keeps up")
    return in_rounds
