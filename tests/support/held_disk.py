"""A disk that finishes its requests only when a test lets it, and tasks that use it."""

import fcntl
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from lab import BUILD, eventually, run, stop

PAGE = os.sysconf("SC_PAGE_SIZE")
SIZE = 32 << 20


class Actor:
    """A process in a cgroup that does one action of workloads/io.c, each time that it is started."""

    def __init__(self, lab, cgroup, action, file, offset=0, size=PAGE):
        self.cgroup, self.path = cgroup, cgroup.path
        self.process = lab.spawn(BUILD / "workloads/io", cgroup, action, file, offset, size,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._expect(b"ready\n")

    def _expect(self, line):
        assert self.process.stdout.readline() == line

    def start(self):
        self.process.stdin.write(b".")

    def finish(self):
        self._expect(b"done\n")

    def act(self):
        self.start()
        self.finish()

    def get_stuck(self, function=r"folio_wait_bit|folio_lock|direct_IO|dio_rw|_wait|wait_for_|io_schedule"):
        self.start()
        eventually(lambda: re.search(function, Path(f"/proc/{self.process.pid}/wchan").read_text()),
                   f"{self.path} to sleep in {function}", pause=0.002)


class HeldDisk:
    """A loop device over memory. While it is held, no write ends, nor does a read that follows one in the same
    cgroup of the io controller. Nothing stays held if the test is killed."""

    def __init__(self, lab):
        self.lab, memory = lab, os.memfd_create("disk")
        lab.callback(os.close, memory)
        os.ftruncate(memory, SIZE + PAGE)
        self.memory = f"/proc/{os.getpid()}/fd/{memory}"
        self.device = run("losetup", "--find", "--show", "--sizelimit", SIZE, self.memory).stdout.strip()
        # Once it is detached, it lasts until its last user closes it. The lock keeps udev from reading it.
        fcntl.flock(lab.enter_context(open(self.device, "rb")), fcntl.LOCK_EX)
        run("losetup", "--detach", self.device)
        self.number = Path(f"/sys/block/{Path(self.device).name}/dev").read_text().strip()

    def writes_in_flight(self):
        return int(Path(f"/sys/dev/block/{self.number}/inflight").read_text().split()[1])

    def await_write(self):
        """Returns once a write has got as far as it can. Its task sleeps earlier than that, as a kernel thread passes
        the request on, and until then a read would overtake it."""
        def is_stuck(task):
            with suppress(FileNotFoundError, ProcessLookupError):
                return ((task / "comm").read_text().startswith("kworker")
                        and re.search("shmem|generic_file_write_iter", (task / "stack").read_text()))

        eventually(lambda: self.writes_in_flight() and any(map(is_stuck, Path("/proc").glob("[0-9]*"))),
                   f"a write to reach {self.device}", pause=0.002)

    def mount(self):
        """An ext4 with a journal, which does nothing of its own accord."""
        (directory := self.lab.tmp / Path(self.device).name).mkdir()
        run("mkfs.ext4", "-q", "-b", 4096, "-E", "lazy_itable_init=0,lazy_journal_init=0", self.device)
        run("mount", "-o", "noatime,commit=600", self.device, directory)
        self.lab.callback(run, "umount", directory)
        return directory

    @contextmanager
    def held(self):
        holder = Actor(self.lab, self.lab.cgroup("holder"), "hold", self.memory, SIZE)
        try:
            holder.act()
            yield
        finally:
            stop(holder.process)
