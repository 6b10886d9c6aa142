"""top, in tmux."""

import os
import queue
import re
import shutil
import socket
import socketserver
import tempfile
import threading
import time
from contextlib import suppress

import pytest

from folded import STACKS, profile, sampled
from lab import CGPROFD, LAST_CPU, PATIENCE, Snapshot, eventually, figures, ok_head, run, stop
from top import Top
from windows import between, read, seconds

pytestmark = pytest.mark.host_only


class Relay(socketserver.ThreadingUnixStreamServer):
    """Stands before a daemon. It lists the windows of the past that are asked for, and can hold them up, or answer
    them without a version, as an older daemon does. With a queue in `live`, it takes each live window from there."""

    daemon_threads = True

    def __init__(self, lab, daemon):
        self.daemon, self.older, self.asked, self.open = daemon, False, [], threading.Event()
        self.path, self.live = str(lab.tmp / "relay"), None
        super().__init__(self.path, None)
        self.open.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        for step in self.server_close, self.shutdown, self.open.set:
            lab.callback(step)

    def finish_request(self, client, _):
        with suppress(OSError, queue.Empty), client.makefile("rb") as lines, self.daemon.connect() as upstream:
            route = next(lines).split()[1]
            head = ok_head(b"".join(iter(lambda: lines.readline().lstrip(b"\r\n"), b"")))
            if found := re.match(rb"/v1/snapshot\?since=(?:@|%40)(\d{10})", route):
                self.asked.append(int(found[1]))
                self.open.wait(PATIENCE)
            if self.live and b"seconds=" in route:
                body = self.live.get(timeout=PATIENCE)
                client.sendall(head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
                return
            if self.older and b"since=" in route:
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                return
            upstream.sendall(b"GET " + route + b" HTTP/1.0\r\n\r\n")
            while data := upstream.recv(1 << 16):
                client.sendall(data)
            client.shutdown(socket.SHUT_WR)


def step_ends(daemon, count, will_do=lambda ends: True):
    """Waits for `count` whole steps in a row, and returns their ends. A late step does not end on its second."""
    def whole():
        now = int(time.time())
        wanted = range(now - count, now + 1)
        for second in wanted[:-1]:
            step = daemon.snapshot(f"?since=@{second}&until=@{second + 1}&depth=0").document
            if step["gaps"] or [seconds(step["started"]), seconds(step["time"])] != [second, second + 1]:
                return None
        return will_do(wanted) and wanted

    return eventually(whole, f"{count} whole steps")


def has_losses(seen):
    """Any program on the host can bring them about."""
    return any(seen.losses.values()) or any(figures(seen.document["unattributed"]).values())


def test_keys(lab):
    daemon = lab.daemon("--sample-hz", 99)
    lab.spawn("taskset", "-c", LAST_CPU, STACKS, lab.cgroup("zoo/victim"), 10**7, "marked")
    sampled(daemon, lab.root / "zoo/victim", {";burn;$": 10})
    lab.hog("zoo/hog")
    lab.cgroup("attic/\x1b]0;x\a\x1b[2J\u202e\u4e16\u754c")
    top = Top(lab, daemon.socket)
    top.shows(r"CPU%.*WAIT.*DELAYED BY.*zoo.*victim[^\n]*hog.*attic.*\\x1b\]0;x")
    top.press("N")
    top.shows("by name.*attic.*zoo")
    top.press("I")
    top.shows("zoo.*victim.*attic")
    top.press("Down", "-")
    top.shows(r"zoo \[\+\]")
    top.hides("victim")
    top.press("+", "F4", "VIC", "Enter")
    top.hides("attic")
    # With room for whatever else delays it.
    run(*top.tmux, "resize-window", "-x", 80, "-y", 60)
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


def test_each_field_comes_into_sight_when_it_is_sorted_by(lab):
    daemon = lab.daemon("--sample-hz", 0, "-e", "page-faults,minor-faults,major-faults")
    keys = re.search("one of (.*)", daemon.client("--dump", "--sort", "none", status=2).stderr)[1].split(", ")
    top = Top(lab, daemon.socket)
    top.shows(r"by cpu\+blocked")
    assert keys[:4] == ["name", "cpu", "time", "cpu+blocked"] and keys[-1] == "switches"
    assert "SWITCHES" not in top.screen()
    # Each set is led by one of the usual fields. top leaves out the sums of bytes.
    memory, io = keys[keys.index("mem"):keys.index("io/s")], keys[keys.index("io/s"):keys.index("read")]
    usual = [key for key in keys[4:] if key not in (*memory[1:], *io[1:], "read", "written")]
    for first, fields, end in ("F6", usual, "DELAYED BY"), ("Tab", memory, "\n"), ("Tab", io, "\n"):
        for key in fields:
            top.press(first if key == fields[0] else "F6")
            top.shows(rf"by {re.escape(key)} *\n[^\n]* avail[^\n]*\n"
                      rf"CGROUP[^\n]* (?i:{re.escape(key)})(?: [^\n]*)?{end}")
    top.press("F1")
    top.shows(r"\nLATENCY +\w.*F10 q quit")
    top.press("q", "Tab")
    top.shows(r"by cpu\+blocked.*DELAYED BY")
    for key, title in ("M", "MEM"), ("D", "IO/S"):
        top.press(key)
        top.shows(rf"by {title.lower()}\b.*BLOCKED[^\n]* {title} ")


def test_a_note_about_events_gives_its_line_back(lab):
    def without_losses():
        """A note about those would take the line."""
        window = relay.daemon.get("/v1/snapshot?seconds=10ms")
        return not has_losses(Snapshot(window)) and window

    relay = Relay(lab, lab.daemon("--sample-hz", 0, "-e", "node-prefetch-misses"))
    relay.live = queue.Queue()
    relay.live.put(window := eventually(without_losses, "a window"))
    top = Top(lab, relay.path)
    top.shows(r"% busy on .*node-prefetch-misses: not ")
    top.until(lambda screen: relay.live.put(window) or "node-prefetch-misses" not in screen, "the note to go")
    top.press("F1")
    top.shows("node-prefetch-misses: not ")


def test_resize_removal_and_a_restart_of_the_daemon(lab):
    daemon, brief = lab.daemon("--sample-hz", 0), lab.cgroup("brief")
    top = Top(lab, daemon.socket)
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
    top = Top(lab, lab.daemon("--sample-hz", 0).socket)
    top.shows("10002 cgroups")
    top.press("End")
    top.shows("9999")
    top.press("/", "y/4711")
    top.shows("many[^\n]*\n[^\n]*4711 ")


def test_travel_with_a_daemon(lab):
    lab.cgroup("attic/box")
    lab.spawn("taskset", "-c", LAST_CPU, STACKS, victim := lab.cgroup("zoo/victim"), 10**7, "marked")
    lab.spin("zoo/rival")
    daemon = lab.daemon("--sample-hz", 99)

    def has_details(ends):
        """In the middle step, the victim has samples and a culprit."""
        [row] = daemon.snapshot(f"?since=@{ends[1]}&until=@{ends[2]}&cgroup={victim.path}").rows
        return any(culprit["path"] for culprit in row["delayed_by"]) and \
            profile(daemon, victim, *between(*ends[1:3])).weight(";burn;$")

    relay = Relay(lab, daemon)
    top = Top(lab, relay.path, lines=60)
    top.shows(r"victim.*\[ Past")
    top.press("N", "Down", "-", "End", "t", "soon", "Enter")
    top.shows(r"'soon' is not a time.*or now\nGo to: soon_")
    top.press("C-u", "2199-01-01", "Enter")
    top.shows("has not come yet.*Go to: 2199-01-01_")
    top.press("Escape")
    top.hides("Go to")

    relay.older = True
    top.press("[")
    top.shows("another version.*restart the daemon")
    lab.cgroup("later")
    top.shows("later")
    assert "NOT LIVE" not in top.screen()
    relay.older = False
    ends = step_ends(daemon, 3, has_details)
    lab.cgroup("newest")

    # Steps that are taken during a request add up to one more request.
    relay.open.clear()
    top.go_to(ends[2])
    top.press("[", "[", "]", "[", "F1")
    top.shows("this help.*Reading the history")
    relay.open.set()
    top.reaches(ends[0], ends[1])
    assert relay.asked == [ends[2], ends[0]]
    top.press("Escape")
    top.shows(r"attic \[\+\].*\[ \] Step.*L Live")
    top.press("]", "Enter")
    top.reaches(ends[1], ends[2])
    top.shows(r"^NOT LIVE.*zoo/victim\n.*Hottest functions around it, from .* [0-9.]+  burn ")
    top.press("End")
    top.shows(r"cgprofd profile -G.*--socket.*--since.*--until")
    top.press("q", *"{" * 10)
    top.shows("start of the history")
    top.go_to(ends[2])
    top.reaches(ends[2], ends[3])
    top.press(")")
    eventually(lambda: (window := top.window()) and window[0] <= ends[0] < ends[3] <= window[1], "a longer window")

    # A reply that comes after L is dropped.
    relay.open.clear()
    relay.asked.clear()
    top.go_to(ends[0])
    eventually(lambda: relay.asked, "the request")
    top.press("L")
    top.shows(r"^(?!NOT LIVE).*newest")
    relay.open.set()
    top.press("Z", "[")
    assert eventually(top.window, "the past")[0] >= ends[1]
    top.press("}")
    top.hides("NOT LIVE")
    assert "PAUSED" not in top.screen()

    Top(lab, daemon.socket, "--since", f"@{ends[0]}", "--until", f"@{ends[2]}").reaches(ends[0], ends[2])


def test_travel_in_files(lab):
    home = lab.enter_context(tempfile.TemporaryDirectory())
    history, export, lasting = lab.history, f"{home}/export", lab.cgroup("lasting")

    def record(*flags):
        daemon = lab.daemon("--sample-hz", 0, "--history", history, *flags)
        ends = step_ends(daemon, 1)
        daemon.terminate()
        return ends

    early = record()
    stopped = int(time.time())
    lab.cgroup("new\x1b[2Jcomer")
    eventually(lambda: time.time() >= stopped + 2, "a whole second without a daemon")
    late = record("-e", "minor-faults")
    run(CGPROFD, "export", "--history", history, "-o", export)
    program = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", shutil.copy(CGPROFD, home)
    run("chmod", "-R", "a+rX", home, history.parent)

    top = Top(lab, None, "--history", history, program=program)
    top.shows(r"^NOT LIVE.*minor-faults.*new\\x1b\[2Jcomer.*L Latest")
    latest = top.window()
    assert latest[1] >= late[1]
    top.press("N", "End")
    top.go_to(stopped + 1)
    top.shows("nothing was recorded from")
    assert "CPU%" not in top.screen() and lasting.path not in top.screen()
    gap = top.window()
    top.press("[")
    top.shows("CPU%.*lasting")
    assert "comer" not in top.screen() and "minor-faults" not in top.screen()
    assert early[1] <= top.window()[1] <= gap[0] + 1
    top.press("L")
    top.reaches(*latest)
    top.press("Enter")
    top.shows(r"^NOT LIVE[^\n]*\n[^\n]*comer\n")
    top.press("q", "]")
    top.shows("end of the history")

    top = Top(lab, None, "--history", export, program=program)
    # A note about a loss comes before the one about the gap.
    note = "" if has_losses(read(export)) else "nothing was recorded for"
    top.shows(rf"^NOT LIVE.*lasting.*{note}.*F1: more")
    assert top.window()[0] <= early[0] and top.window()[1] == latest[1]
    top.press("F1")
    top.shows(r"nothing was recorded for.*minor-faults \([^\n]* of ")

    top = Top(lab, None, "--history", export, "--last", "1s", "--until", f"@{early[0] - 100}", cgroup="lasting")
    top.shows("nothing was recorded from.*before the start of the history")
    top.press("]")
    top.shows("1 cgroups.*lasting")
    Top(lab, None, "--history", export, cgroup="absent").shows("no cgroup matches 'absent'.*status 1")
