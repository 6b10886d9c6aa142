"""Blocked time and replies, from the kernel to each view. The exact texts are in the unit tests."""

import csv
import io
import re
import sys

import pytest

from lab import CGPROFD, eventually, in_terminal
from top import Top

pytestmark = pytest.mark.host_only

# After three replies the client asks once more, and so stays blocked. Each joins its cgroup before it has a socket.
PROGRAM = """
import os, socket, sys, signal
def join(directory):
    with open(directory + "/cgroup.procs", "w") as file:
        file.write("0")
join(sys.argv[1])
listener = socket.create_server(("127.0.0.1", 0))
if os.fork():
    client = listener.accept()[0]
    for _ in range(3):
        client.send(client.recv(1))
    signal.pause()
address = listener.getsockname()
listener.close()
join(sys.argv[2])
server = socket.create_connection(address)
while server.send(b"?") and server.recv(1):
    pass
os._exit(0)
"""


@pytest.fixture(scope="module")
def lab(shared_lab):
    return shared_lab


@pytest.fixture(scope="module")
def daemon(lab):
    """The client is blocked by the server for good, so in the end that outweighs all else."""
    def is_ready():
        seen = made.snapshot(f"?last=1h&cgroup={lab.root.path}")
        return client.path in seen.by_path and seen.count(lab.root, "replies", "total") == 3 and \
            seen.by_path[client.path][0]["self"]["blocked_ns"]["peer"]

    made, server, client = lab.daemon("--sample-hz", 0), lab.cgroup("server"), lab.cgroup("client")
    lab.spawn(sys.executable, "-c", PROGRAM, server, client)
    eventually(is_ready, "the client to be blocked")
    return made


def shows(pattern, daemon, *words):
    """Returns what a terminal of 80 columns shows, once that matches."""
    def probe():
        text = in_terminal(CGPROFD, *words, "--socket", daemon.socket, NO_COLOR="1")
        return re.search(pattern, text, re.S) and text

    return eventually(probe, repr(pattern))


@pytest.mark.parametrize("window", [[], ["--last", "1h"]], ids=["live", "past"])
def test_blame_names_the_peer_and_the_next_commands(lab, daemon, window):
    server, client = lab.root / "server", lab.root / "client"
    shows(rf"BLOCKED  ON       BY\n[^\n]* peer     {server.path}\n.*FROM PEER\n +3 [^\n]*{server.path} at 127.0.0.1:"
          rf".*cgprofd blame -G {server.path} .*cgprofd profile --blocked=peer -G {client.path} ",
          daemon, "blame", client.path, *window)
    assert "It gave 3 replies (" in daemon.client("blame", server.path, *window).stdout


def test_the_tables_fit_and_put_the_blocked_cgroup_first(lab, daemon):
    table = shows(r"BLOCKED +REPLY .*client [^\n]* peer: server\n.*server ", daemon, "--dump", lab.root.path)
    steps = shows(r"BLOCK% .*% peer: server\n", daemon, "timeline", (lab.root / "client").path)
    rows = re.findall(r"^(?:CGROUP|TIME|.─|\d\d:).*", table + steps, re.M)
    assert len(rows) >= 5 and max(map(len, rows)) <= 80


def test_csv_has_the_blocker(lab, daemon):
    def blockers(*words):
        rows = csv.DictReader(io.StringIO(daemon.client(*words, (lab.root / "client").path, "--csv").stdout))
        return [(row["top_blocker_reason"], row["top_blocker"]) for row in rows]

    for command in "--dump", "timeline":
        eventually(lambda: ("peer", (lab.root / "server").path) in blockers(command), f"the blocker in {command}")


def test_top_shows_who_blocks_whom(lab, daemon):
    top = Top(lab, daemon.socket)
    top.shows(r"by cpu\+blocked.*WAIT BLOCKED[^\n]*\n[^\n]*\n[^\n]*client [^\n]* peer: server")
    top.press("B", "Down")
    top.shows("by blocked")
    top.press("Enter")
    top.shows(r"/client\n.*It was blocked for [^\n]*: peer .* peer     /[^\n]*/server")
    top.press("q", "F1")
    top.shows(r"\nBLOCKED +\w.*\nREPLY +\w.*F10 q quit")


def test_what_is_turned_off_is_not_shown_as_zero(lab):
    daemon = lab.daemon("--sample-hz", 0, "--no-blocked", "--no-replies")
    assert "BLOCKED" not in daemon.client("--dump").stdout
    assert "no column 'blocked'" in daemon.client("--dump", "--sort", "blocked", status=2).stderr
    assert "Blocked time was not measured. Replies were not timed.\n" in daemon.client("blame", "/").stdout
    system = next(csv.DictReader(io.StringIO(daemon.client("--dump", "--csv").stdout)))
    assert [system[name] for name in ("blocked_ns.lock", "replies", "reply_ns")] == ["", "", ""]
