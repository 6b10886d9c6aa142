"""How near memory profiles come to the truth, and what they add to a page fault."""

import json
import subprocess
import time

from folded import profile
from lab import BUILD, LAST_CPU, WORK, run, stop
from rivals import cpu_seconds, report, seconds

MIB = 1 << 20
PAGES_PER_MIB = 256


def start_grower(lab):
    """Returns a function that has it take some MiB in some way, in some cgroup."""
    def take(way, mib, cgroup=lab.root):
        cgroup.file("cgroup.procs").write_text(str(process.pid))
        process.stdin.write(f"{way} {mib}\n".encode())
        process.stdout.readline()

    process = lab.spawn(WORK, "pin", LAST_CPU, "exec", BUILD / "workloads/grow", stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, bufsize=0)
    return take


def new_bytes(lab):
    """Bytes in `profile --memory`, as a share of those that were touched"""
    def seen(cgroup):
        return profile(daemon, cgroup, "--memory", "--last", "15m")

    daemon, take = lab.daemon(), start_grower(lab)
    take("small_pages", 32)
    for way in "small_pages", "huge_pages":
        cgroups = [lab.cgroup(f"{way}{number}") for number in range(5)]
        for cgroup in cgroups:
            time.sleep(3)
            take(way, 256, cgroup)
        report(f"% of a burst of 256 MiB, {way}", [100 * seen(each).total / (256 * MIB) for each in cgroups], 1)
    steady, turns = lab.cgroup("steady"), 300
    for _ in range(turns):
        take("small_pages", 2, steady)
        take("huge_pages", 2, steady)
        time.sleep(0.1)
    for way in "small_pages", "huge_pages":
        report(f"% of 20 MiB a second for 30 s, beside the other, {way}",
               [100 * seen(steady).weight(f";{way};") / (turns * 2 * MIB)], 1)


def fault_cost(lab):
    """A process that does nothing but touch and give back new pages of 4 KiB"""
    def measure(*flags):
        daemon = lab.daemon(*flags)
        take("small_pages", 64)
        time.sleep(1)
        began, used = time.monotonic(), cpu_seconds(daemon.process.pid)
        best = min(seconds(lambda: take("small_pages", 4)) for _ in range(400))
        share = (cpu_seconds(daemon.process.pid) - used) / (time.monotonic() - began)
        stop(daemon.process)
        return 1e9 * best / (4 * PAGES_PER_MIB), 100 * share

    def in_program():
        """The kernel's timing of the program adds to this."""
        daemon = lab.daemon(prefix=(BUILD / "bench/with_bpf", "statistics"))
        for _ in range(16):
            take("small_pages", 64)
        programs = (json.loads(run("bpftool", "-j", "prog", "show", "id", each).stdout) for each in daemon.programs())
        [ours] = (program for program in programs if program.get("name") == "on_page_alloc")
        stop(daemon.process)
        return ours["run_time_ns"] / ours["run_cnt"]

    take = start_grower(lab)
    report("ns in the BPF program for each page, samples included", [in_program() for _ in range(3)], 0)
    rounds = [(measure("--no-memory-profile"), measure()) for _ in range(5)]
    report("ns for each page with --no-memory-profile", [without[0] for without, _ in rounds], 0)
    report("ns more by default", [on[0] - without[0] for without, on in rounds], 0)
    report("% of a CPU more in the daemon and its helpers", [on[1] - without[1] for without, on in rounds])
