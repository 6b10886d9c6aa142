"""How true blocked time and reply times are, and what sleeping threads cost."""

import json
import os
import tempfile
import time
from collections import defaultdict

from folded import Folded, held, profile
from guest import KERNELS, Guest, script
from lab import BUILD, LAST_CPU, WORK, Cgroup, Snapshot, eventually, stop
from rivals import PART_SECONDS, cpu_seconds, report

ROUNDS = 3
# The workload's scenes, each with its reason, and with its amounts for long and for short blocks.
MICROSECONDS = 900_000, 500
SCENES = {"read": ("disk", (64 << 20, 4096)), "flock": ("lock", MICROSECONDS), "mutex": ("lock", MICROSECONDS),
          "pipe": ("peer", MICROSECONDS), "unix": ("peer", MICROSECONDS), "tcp": ("peer", MICROSECONDS),
          "signal": ("stopped", MICROSECONDS), "vfork": ("other", MICROSECONDS)}
EXCESSES = 5, 1
CROWDS = {"none": (0, 0), "10,000 idle": (10_000, 0), "100 blocked": (0, 100), "20,000 blocked": (0, 20_000)}


def usage_of(seen, cgroup):
    return seen.by_path[cgroup.path][0]["self"]


def against_own_clock(own, usage, reason, stacks):
    """The kernel takes the time in which an idle CPU wakes for sleep, and cgprofd for waiting. The sum is free of
    that difference."""
    counted = usage["blocked_ns"][reason]
    return {"blocked time": counted / own["blocked_ns"],
            "blocked time and waiting": (counted + usage["wait_ns"]) / (own["blocked_ns"] + own["wait_ns"]),
            "the total of profile --blocked": 1000 * stacks.total / own["blocked_ns"]}


def replies_against_own_clock(own, seen, client, server):
    peers = seen.by_path[client.path][0]["peers"]
    ends = {"client": {name: sum(peer[name] for peer in peers) for name in ("replies", "reply_ns")},
            "server": usage_of(seen, server)}
    return {f"{label} at the {end}": figures[ours] / own[theirs] for end, figures in ends.items()
            for label, ours, theirs in [("replies", "replies", "blocks"), ("reply time", "reply_ns", "reply_ns")]}


def report_rounds(title, rounds):
    print(f"  {title}")
    for name in rounds[0]:
        report(f"  {name}", [ratios[name] for ratios in rounds], 3)


def stalls(lab):
    """Blocked time and reply times, over the victim's own clock"""
    table = lab.enter_context(tempfile.NamedTemporaryFile(dir="/var/tmp"))
    table.write(os.urandom(max(SCENES["read"][1])))
    table.flush()
    os.fsync(table.fileno())
    daemon, milliseconds = lab.daemon(), int(800 * PART_SECONDS / (2 * ROUNDS * len(SCENES)))
    for scene, (reason, amounts) in SCENES.items():
        for length, amount in zip(("long", "short"), amounts):
            rounds = []
            for number in range(ROUNDS):
                victim, partner = (lab.cgroup(f"{scene}-{length}-{number}/{name}") for name in ("victim", "partner"))
                own = json.loads(lab.work("pin", LAST_CPU, "exec", BUILD / "workloads/stall", scene, victim, partner,
                                          milliseconds, amount, table.name))
                seen, stacks = daemon.snapshot(), profile(daemon, victim, "--blocked", "--last", "15m")
                rounds.append(against_own_clock(own, usage_of(seen, victim), reason, stacks)
                              | (replies_against_own_clock(own, seen, victim, partner) if scene == "tcp" else {}))
            report_rounds(f"{reason}, {scene}: blocks of {own['blocked_ns'] / own['blocks'] / 1e6:.2f} ms", rounds)


def memory_stalls(lab):
    """The same for a victim that is over its memory.high, in guests"""
    settings = f"EXCESSES='{' '.join(map(str, EXCESSES))}' ROUNDS={ROUNDS} MS={int(50 * PART_SECONDS)}\n"
    for kernel in KERNELS:
        outcome = Guest("memory_stalls", settings + script("memory_stalls"), kernel=kernel, sealed=True,
                        own_time=True).run()
        outcome.assert_passed()
        seen = Snapshot(outcome.text("end.json"))
        for excess in EXCESSES:
            rounds = []
            for name in (f"{excess}.{number + 1}" for number in range(ROUNDS)):
                assert outcome.text(f"{name}.status") == "0\n", outcome.text(f"{name}.err")
                own, usage = json.loads(outcome.text(f"{name}.own")), usage_of(seen, Cgroup("", f"/{name}"))
                rounds.append(against_own_clock(own, usage, "memory", Folded(outcome.text(f"{name}.out"))))
            each = own["blocked_ns"] / usage["voluntary_switches"] / 1e6
            report_rounds(f"Linux {kernel}: memory, memory.high: blocks of {each:.0f} ms", rounds)


def beside_crowd(lab, daemon, cgroup, counts, seconds):
    """What a window costs that begins once the threads sleep."""
    process = held(lab, WORK, "join", cgroup, "exec", BUILD / "workloads/sleepers", *counts)
    time.sleep(3)
    since, before = int(time.time()) + 1, cpu_seconds(daemon.process.pid)
    start = time.monotonic()
    time.sleep(seconds + 1)
    share = (cpu_seconds(daemon.process.pid) - before) / (time.monotonic() - start)
    window = "--since", f"@{since}", "--until", f"@{since + seconds}"
    daemon.client("export", *window, "-o", export := lab.tmp / f"{since}.cgprof")
    seen = Snapshot(daemon.client("--dump", "--format", "json", *window).stdout)
    rows, length = seen.by_path.get(cgroup.path, []), seen.document["elapsed_ns"] / 1e9
    stop(process)
    eventually(lambda: "populated 0" in cgroup.file("cgroup.events").read_text(), "the threads to end")
    return {"% of one CPU": 100 * share, "bytes a second in the host's export": export.stat().st_size / length,
            "threads that the history shows as blocked":
                sum(sum(row["self"]["blocked_ns"].values()) for row in rows) / length / 1e9,
            "their CPU time in the history, ms": sum(row["self"]["cpu_ns"] for row in rows) / 1e6}


def sleepers(lab):
    """The daemon with its defaults and --history, beside threads that never wake"""
    daemon, figures = lab.daemon("--history", lab.history), defaultdict(list)
    seconds = max(1, int(PART_SECONDS / ROUNDS / len(CROWDS)) - 4)
    for number in range(ROUNDS):
        for crowd, counts in CROWDS.items():
            figures[crowd].append(beside_crowd(lab, daemon, lab.cgroup(f"{number}-{sum(counts)}"), counts, seconds))
    for crowd, rounds in figures.items():
        report_rounds(crowd, rounds)
