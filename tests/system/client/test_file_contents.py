"""Who is in a report or an export of a real host. tests/unit/analysis/explain/test_file_scope.c has the culprits."""

import ctypes
import socket
import struct
import subprocess
from types import SimpleNamespace

import pytest

from folded import sampled
from lab import CGPROFD, LAST_CPU, PATIENCE, WORK, Lab, eventually, run, stop
from top import Top
from windows import read

pytestmark = pytest.mark.host_only
SECRETS = b"secret-tenant", b"secret-dir", b"secret-app"


@pytest.fixture(scope="module")
def scene(kernel, tmp_path_factory):
    """A tenant shares the API's CPU, until the daemon has seen it do so."""
    with Lab(tmp_path_factory.mktemp("contents"), "-contents") as lab:
        (program := lab.tmp / "secret-dir/secret-app").parent.mkdir()
        run("cp", WORK, program)
        tenant, api = lab.cgroup("secret-tenant"), lab.cgroup("api")
        daemon = lab.daemon("--sample-hz", 99)
        spinners = lab.spin("api"), lab.spawn(program, "pin", LAST_CPU, "join", tenant, "spin", 10**7)
        eventually(lambda: "secret-tenant" in str(daemon.snapshot(f"?cgroup={api.path}").rows), "the delay")
        for cgroup in tenant, api:
            sampled(daemon, cgroup, {";main;.*spin;": 5})
        for spinner in spinners:
            stop(spinner)
        daemon.client("export", api.path, "--hide-culprits", "-o", part := lab.tmp / "part")
        yield SimpleNamespace(daemon=daemon, api=api.path, tenant=tenant.path, part=part)


def unpacked(content):
    """A report as it is, or an export with its blocks unpacked."""
    if not content.startswith(b"\x89cgprofd"):
        assert b'"report":{' in content
        return content
    zstd, plain, at, parts = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(1 << 24), 24, [content]
    while size := struct.unpack_from("<8Q", content, at)[7]:
        length = zstd.ZSTD_decompress(plain, ctypes.c_size_t(len(plain)), content[at + 64:], ctypes.c_size_t(size))
        assert length > 0
        parts.append(plain[:length])
        at += 64 + size
    return b"".join(parts)


@pytest.mark.parametrize("command, route", [("export", "/v1/export"), ("report", "/page/report")])
def test_the_command_and_the_route_choose_who_is_there(scene, tmp_path, command, route):
    for flag, note, secrets in ("hide-culprits", scene.api + ";", []), ("whole-host", "every cgroup", [*SECRETS]):
        done = scene.daemon.client(command, scene.api, f"--{flag}", "-o", tmp_path / "file")
        assert f"this file holds {note}" in done.stderr
        by_route = scene.daemon.get(f"{route}?cgroup={scene.api}&{flag.replace('-', '_')}=1")
        for content in map(unpacked, ((tmp_path / "file").read_bytes(), by_route)):
            assert scene.api.rsplit("/")[1].encode() in content
            assert [secret for secret in SECRETS if secret in content] == secrets
    assert scene.daemon.request(f"{route}?hide_culprits=1")[0].status == 400


def test_every_command_says_what_is_not_in_the_file(scene, lab):
    for words in ["blame"], ["explain"], ["timeline"], ["--dump", "-G"], ["profile"]:
        done = run(CGPROFD, *words, scene.api, "--history", scene.part)
        assert f"this file holds only {scene.api}; all other cgroups are not in this file" in done.stderr, words
        assert "is not in this file" in run(CGPROFD, *words, scene.tenant, "--history", scene.part, status=1).stderr
    assert "cgroups that are not in this file" in run(CGPROFD, "blame", scene.api, "--history", scene.part).stdout
    [row] = read(scene.part).by_path[scene.api]
    assert sum(culprit["wait_ns"] for culprit in row["delayed_by"]) == row["total"]["wait_ns"]
    assert {culprit["path"] for culprit in row["delayed_by"]} <= {None, scene.api, "/(not in this file)"}
    Top(lab, None, "--history", scene.part, cgroup=scene.api).shows("this file holds only")


def test_an_export_of_a_damaged_one_says_what_it_lacks(scene, tmp_path):
    content = bytearray(scene.part.read_bytes())
    at, ends = 24, {}
    while (record := struct.unpack_from("<8Q", content, at))[7]:
        ends[record[0]] = at = at + 64 + record[7]
    # The last byte of the last block of stacks.
    content[ends[1] - 1] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    done = run(CGPROFD, "export", "--history", tmp_path / "damaged", "-o", tmp_path / "again")
    assert "again is not whole" in done.stderr and "such as stacks within" in done.stderr
    assert "such as stacks within" in run(CGPROFD, "--dump", "--history", tmp_path / "again").stderr
    assert "not whole" not in run(CGPROFD, "export", "--history", scene.part, "-o", tmp_path / "again").stderr


@pytest.mark.parametrize("command", ["export", "report"])
def test_nothing_is_written_of_a_reply_from_an_older_daemon(lab, command):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(lab.tmp / "old"))
        server.listen()
        server.settimeout(PATIENCE)
        client = lab.spawn(CGPROFD, command, "api", "--socket", lab.tmp / "old", stdout=subprocess.PIPE,
                           stderr=subprocess.PIPE)
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ntenants")
    out, errors = client.communicate(timeout=PATIENCE)
    assert (out, client.returncode) == (b"", 1) and b"restart the daemon" in errors
