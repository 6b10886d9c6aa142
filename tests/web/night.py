"""A shop whose API a backup delays, under a daemon that was restarted and still runs."""

import os
import subprocess
import time

from lab import LAST_CPU, WORK, run, stop
from past import next_second
from runtime_files import Host
from shop import Shop

HOST = "shop-3"
NICE = -15
HOSTILE = "<u>x<img src=x onerror=alert(1)>'\"&amp;"


class Night:
    def __init__(self, lab):
        self.lab, self.history, host = lab, lab.tmp / "history", Host(lab)
        flags = "--sample-hz", 199, "--history", self.history, "--host-root", host.root
        shop, cart = Shop(lab), host.kubelet("shop", "cart-7d9f", "web", "shop/cart:1.4").make()
        # So that whatever else the host runs adds little to its waiting.
        for pid in shop.api.file("cgroup.procs").read_text().split():
            os.setpriority(os.PRIO_PROCESS, int(pid), NICE)
        others = [lab.spawn(WORK, "pin", 0, "join", cgroup, "naps", 10**9, 20000, busy)
                  for cgroup, busy in ((cart, 2000), (lab.cgroup(HOSTILE), 500))]
        first = lab.daemon(*flags, prefix=("env", f"CGPROFD_HOST={HOST}"))
        self.start = next_second(first)
        first.terminate()
        time.sleep(1)
        self.daemon = lab.daemon(*flags, prefix=("env", f"CGPROFD_HOST={HOST}"))
        time.sleep(7)
        self.began = next_second(self.daemon)
        with open("/dev/urandom") as noise:
            jobs = [lab.spawn(WORK, "pin", LAST_CPU, "join", lab.cgroup("backup.service"), "exec",
                              "nice", "-n", NICE, "xz", "-T1", stdin=noise, stdout=subprocess.DEVNULL)
                    for _ in range(4)]
        time.sleep(5)
        for job in jobs:
            stop(job)
        self.ended, self.pids = time.time(), [job.pid for job in jobs]
        run("rmdir", lab.root / "backup.service")
        time.sleep(4)
        self.end = next_second(self.daemon)
        shop.done.set()
        for other in others:
            stop(other)
        self.api = shop.api.path
        self.window = "--since", f"@{self.start - 1}", "--until", f"@{self.end}"
        self.export, self.report = lab.tmp / "night.cgprof", lab.tmp / "night.html"
        self.daemon.client("export", *self.window, "-o", self.export)
        self.daemon.client("report", "api", *self.window, "-o", self.report)

    def part(self, seconds):
        """Where a time lies on the axis of the whole night."""
        return (seconds - self.start + 1) / (self.end - self.start + 1)
