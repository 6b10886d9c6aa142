"""Waits for a CPU whose culprit is known."""

import signal

from folded import profile
from lab import LAST_CPU, eventually, stop


def top_culprit(row):
    return max(row["delayed_by"], key=lambda culprit: culprit["wait_ns"], default={}).get("path")


def outweighs_blocked_time(row):
    """Each move to another cgroup blocks for a while, and the views name the largest loss."""
    return max(culprit["wait_ns"] for culprit in row["delayed_by"]) > sum(row["self"]["blocked_ns"].values())


def work_in(lab, cgroup, *steps):
    """The process leaves before it exits, since its parent does not wait for the last of an exit."""
    lab.work("pin", LAST_CPU, "join", cgroup, *steps, "join", lab.root)


def delay(lab, victim, name, *daemons):
    """Runs the victim beside a hog of that name, until each daemon blames the hog most and has stacks of both."""
    def has_stacks(cgroup):
        return all(profile(daemon, cgroup).weight(";main;.*spin;") for daemon in daemons)

    def is_blamed(cgroup):
        rows = [daemon.snapshot(f"?cgroup={victim.path}").rows[0] for daemon in daemons]
        return all(top_culprit(row) == cgroup.path and outweighs_blocked_time(row) for row in rows)

    def contend():
        hog.send_signal(signal.SIGCONT)
        work_in(lab, victim, "spin", 200)
        hog.send_signal(signal.SIGSTOP)
        return is_blamed(lab.root / name) and has_stacks(lab.root / name)

    eventually(lambda: work_in(lab, victim, "spin", 50) or has_stacks(victim), "the victim's stacks")
    hog = lab.hog(name)
    eventually(contend, "the delay")
    stop(hog)
