"""A result is whole, or else an error that leaves an earlier file as it was."""

import os
import socket
import stat
import subprocess

import pytest

from folded import STACKS
from lab import CGPROFD, PATIENCE, run

pytestmark = pytest.mark.host_only


@pytest.fixture
def earlier(lab):
    (directory := lab.tmp / "out").mkdir()
    (path := directory / "a.folded").write_text("earlier")
    return path


@pytest.fixture
def daemon(lab):
    made = lab.daemon("--sample-hz", 499)
    run(STACKS, lab.cgroup("a"), 200, "varied")
    return made


@pytest.mark.parametrize("reply", [b"", b"Content-Length: 99\r\n\r\n/;a 1\n",
                                   b"Transfer-Encoding: chunked\r\n\r\n6\r\n/;a 1\n\r\n"])
def test_a_cut_reply_is_an_error(lab, earlier, reply):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(lab.tmp / "cut"))
        server.listen()
        server.settimeout(PATIENCE)
        client = lab.spawn(CGPROFD, "profile", "--socket", lab.tmp / "cut", "-o", earlier, stderr=subprocess.PIPE)
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + reply)
    assert b"went away" in client.communicate(timeout=PATIENCE)[1] and client.returncode == 1
    assert earlier.read_text() == "earlier"


def test_a_failed_write_leaves_the_earlier_file_and_no_other(daemon, earlier):
    done = run("sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=100 "$@"', "sh",
               CGPROFD, "profile", "--socket", daemon.socket, "-o", earlier, status=1)
    assert f"cannot write {earlier}: File too large" in done.stderr
    assert earlier.read_text() == "earlier" and os.listdir(earlier.parent) == [earlier.name]


def test_links_owners_and_modes_outlast_a_write(daemon, earlier):
    earlier.chmod(0o640)
    os.chown(earlier, 1234, 1234)
    (link := earlier.with_name("link.folded")).symlink_to(earlier.name)
    daemon.client("profile", "-o", link)
    assert link.is_symlink() and ";main;" in earlier.read_text()
    assert (stat.S_IMODE(earlier.stat().st_mode), earlier.stat().st_uid) == (0o640, 1234)


def test_devices_are_written_directly(daemon):
    assert ";main;" in daemon.client("profile", "--format", "folded", "-o", "/dev/stdout").stdout
    assert "No space" in daemon.client("profile", "--format", "folded", "-o", "/dev/full", status=1).stderr


def test_a_place_that_cannot_be_written_fails_before_the_wait(lab, daemon):
    for path in lab.tmp / "none/a", lab.tmp:
        assert "another -o" in daemon.client("profile", "--duration", "15m", "--format", "text", "-o", path,
                                             status=1).stderr
