"""A container that comes back under another id is known by its names, which arrive after its first process."""

import json
import subprocess

from lab import CGPROFD, WORK, eventually, run, stop
from runtime_files import Host


def test_a_new_image_is_a_restart_and_a_deployment(lab):
    def start(tag):
        (program := lab.tmp / "web").unlink(missing_ok=True)
        program.write_bytes(WORK.read_bytes() + bytes(tag))
        program.chmod(0o755)
        cgroup = host.kubelet("shop", "cart-0", "web", f"cart:{tag}", start=tag).make()
        process = lab.spawn(WORK, "join", cgroup, "exec", program, "hold", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"held\n"
        return cgroup, process

    def marks_of(cgroup):
        marks = json.loads(daemon.get("/v1/timeline?since=-1h"))["marks"]
        return [mark for mark in marks if mark["path"] == cgroup.path]

    host = Host(lab)
    daemon = lab.daemon("--host-root", host.root, "--sample-hz", 0)
    old, first = start(1)
    eventually(lambda: daemon.snapshot().by_path[old.path][0]["labels"].get("image"), "the first one's names")
    stop(first)
    eventually(lambda: "populated 0" in old.file("cgroup.events").read_text(), "an empty cgroup")
    new, second = start(2)
    eventually(lambda: len(marks_of(new)) >= 3, "the marks")
    assert {tuple(map(mark.get, ("kind", "pid", "before", "after"))) for mark in marks_of(new)} == {
        ("restart", first.pid, None, None), ("new_program", second.pid, None, None),
        ("new_program", None, "cart:1", "cart:2")}


def test_a_mark_that_waits_for_a_name_is_stored_as_the_daemon_stops(lab):
    host, history, program = Host(lab), lab.tmp / "history", lab.tmp / "web"
    daemon = lab.daemon("--host-root", host.root, "--sample-hz", 0, "--history", history)
    nameless = host.docker_cgroup("web").make()
    for version in 1, 2:
        program.unlink(missing_ok=True)
        program.write_bytes(WORK.read_bytes() + bytes(version))
        program.chmod(0o755)
        lab.work("join", nameless, "exec", program)
    daemon.terminate()
    marks = json.loads(run(CGPROFD, "timeline", "--history", history, nameless.path, "--json").stdout)["marks"]
    assert [mark["file"] for mark in marks if mark["kind"] == "new_program"] == [str(program)]
