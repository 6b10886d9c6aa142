"""What naming containers costs."""

import os
import statistics
import threading
import time
from pathlib import Path

from lab import eventually
from rivals import drain, interleave, report, seconds
from runtime_files import Host

PODS, PER_POD, STARTS_A_SECOND = 2500, 2, 100


def start(host, n, generation):
    pod = f"service-{n // PER_POD:04}-5d78c9869d-x2k4p"
    return host.kubelet(f"team-{n // 100}", pod, f"app-{n % PER_POD}", f"shop/service-{n // 10}:1.{generation}",
                        generation).make()


def churn(host, cgroups, done):
    """Restarts the containers in turn."""
    began, count = time.monotonic(), 0
    while not done.wait(began + count / STARTS_A_SECOND - time.monotonic()):
        generation, n = divmod(count, len(cgroups))
        os.rmdir(str(cgroups[n]))
        host.forget(cgroups[n])
        cgroups[n] = start(host, n, generation + 1)
        count += 1


def thread_seconds(daemon, name):
    return sum(int((task / "schedstat").read_text().split()[0]) / 1e9
               for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()
               if (task / "comm").read_text() == name + "\n")


def names(lab):
    """5,000 containers, of which 100 restart each second, under a daemon with their files and one without"""
    host, done = Host(lab), threading.Event()
    (lab.tmp / "empty").mkdir()
    cgroups = [start(host, n, 0) for n in range(PODS * PER_POD)]
    daemons = {name: lab.daemon("--sample-hz", 0, "--host-root", root)
               for name, root in (("named", host.root), ("bare", lab.tmp / "empty"))}
    thread = threading.Thread(target=churn, args=(host, cgroups, done))
    thread.start()
    lab.callback(thread.join)
    lab.callback(done.set)
    before = thread_seconds(daemons["named"], "cgprofd-names")
    # Until the list of removed cgroups is full.
    time.sleep(length := 10000 / STARTS_A_SECOND)
    used = thread_seconds(daemons["named"], "cgprofd-names") - before
    report("% of one CPU to read the files", [100 * used / length])
    blocks = interleave({name: lambda daemon=daemon: seconds(lambda: drain(daemon, "/metrics"))
                         for name, daemon in daemons.items()}, 9, 6)
    report("scrape: named / bare", [block["named"] / block["bare"] for block in blocks], 3)
    report("scrape, named: ms", [1000 * statistics.median(block["named"] for block in blocks)], 0)
    report("added resident MiB", [daemons["named"].resident_mib() - daemons["bare"].resident_mib()], 1)
    done.set()
    thread.join()
    eventually(lambda: "name" in daemons["named"].snapshot(f"?cgroup={lab.root.path}").rows[-1], "the last name")
    rows = [row for row in daemons["named"].snapshot().rows if "container_id" in row["labels"]]
    named = sum("image" in row["labels"] for row in rows)
    report(f"% of {len(rows)} containers with all four names", [100 * named / len(rows)])
