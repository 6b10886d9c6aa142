"""top, in tmux."""

import os
import re
import shlex

import pytest

from folded import STACKS
from lab import CGPROFD, LAST_CPU, eventually, run, stop

pytestmark = pytest.mark.host_only


class Top:
    def __init__(self, lab, daemon):
        self.tmux = "tmux", "-u", "-f", os.devnull, "-S", lab.tmp / "tmux"
        command = shlex.join([str(CGPROFD), "top", "--socket", daemon.socket, "-G", lab.root.path])
        run(*self.tmux, "new-session", "-d", "-x", 80, "-y", 24, f"LC_ALL=C.UTF-8 {command}; echo status $?; sleep 60")
        lab.callback(run, *self.tmux, "kill-server")

    def screen(self):
        return run(*self.tmux, "capture-pane", "-p").stdout

    def press(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def shows(self, pattern):
        eventually(lambda: re.search(pattern, self.screen(), re.S), f"{pattern!r} on the screen")

    def hides(self, text):
        eventually(lambda: text not in self.screen(), f"{text!r} to go")


def test_keys(lab):
    daemon = lab.daemon("--sample-hz", 99)
    lab.spawn("taskset", "-c", LAST_CPU, STACKS, lab.cgroup("zoo/victim"), 10**7, "marked")
    lab.hog("zoo/hog")
    lab.cgroup("attic/\x1b]0;x\a\x1b[2J\u202e\u4e16\u754c")
    top = Top(lab, daemon)
    top.shows(r"CPU%.*WAIT.*DELAYED BY.*zoo.*victim[^\n]*hog.*attic.*\\x1b\]0;x")
    top.press("N")
    top.shows("by name.*attic.*zoo")
    top.press("I")
    top.shows("zoo.*victim.*attic")
    top.press("Down", "-")
    top.shows(r"zoo \[\+\]")
    assert "victim" not in top.screen()
    top.press("+", "F4", "VIC", "Enter")
    top.hides("attic")
    top.press("End", "Enter")
    top.shows(r"zoo/victim\n.*DELAYED BY\n[^\n]*zoo/hog.*samples in.* [0-9.]+  burn ")
    run(*top.tmux, "resize-window", "-x", 80, "-y", 8)
    top.shows("Down More")
    top.press("Down", "End")
    top.shows("cgprofd profile -G.*Esc Back")
    run(*top.tmux, "resize-window", "-x", 80, "-y", 24)
    top.press("q", "F1")
    top.shows("this help")
    top.press("q", "Z")
    top.shows("PAUSED")
    top.press("q")
    top.shows("status 0")


def test_a_note_about_events_gives_its_line_back(lab):
    top = Top(lab, lab.daemon("--sample-hz", 0, "-e", "node-prefetch-misses"))
    top.shows(r"% busy on .*node-prefetch-misses: not ")
    top.hides("node-prefetch-misses")
    top.press("F1")
    top.shows("node-prefetch-misses: not ")


def test_resize_removal_and_a_restart_of_the_daemon(lab):
    daemon, brief = lab.daemon("--sample-hz", 0), lab.cgroup("brief")
    top = Top(lab, daemon)
    top.shows("brief")
    os.rmdir(str(brief))
    top.shows(r"brief \(removed\)")
    for columns, lines in (10, 2), (150, 40):
        run(*top.tmux, "resize-window", "-x", columns, "-y", lines)
    top.shows("SWITCHES")
    stop(daemon.process)
    top.shows("does not answer")
    lab.cgroup("later")
    lab.daemon("-e", "minor-faults", path=daemon.socket)
    top.shows("minor-faults.*later.*F1 Help")


def test_ten_thousand_cgroups(lab):
    lab.numbered("many", 10000)
    top = Top(lab, lab.daemon("--sample-hz", 0))
    top.shows("10002 cgroups")
    top.press("End")
    top.shows("9999")
    top.press("/", "y/4711")
    top.shows("many[^\n]*\n[^\n]*4711 ")
