"""One tenant must not harm the rest."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from folded import MAIN, SCENES, STACKS, held, profile, sampled, timely
from lab import BUILD, LAST_CPU, PATIENCE, eventually, run, status_of, stop

pytestmark = pytest.mark.host_only

MARKED = rf"{MAIN}marked_first;burn;"
FOR_EVER = 10**7


def play(lab, daemon, cgroup, pattern, *command, **options):
    """Runs a command until it has 3 samples in the scene. Any other sample there must say what it lacks."""
    def judge(seen):
        timely(seen, daemon.snapshot("?depth=0").losses).assert_all(";burn;", pattern, at_least=0)

    process = lab.spawn(*command, **options)
    sampled(daemon, cgroup, {pattern: 3}, judge=judge)
    stop(process)


@contextmanager
def reads_of(lab, daemon, helper):
    """A file that lists the helper's reads. It also reads whatever else the host runs, so each has its path."""
    pid, trace = eventually(lambda: daemon.helper(helper), helper), lab.tmp / "reads"
    tracer = lab.spawn("strace", "-ffy", "-s0", "-e", "read,pread64", "-o", trace, "-p", pid, stderr=subprocess.PIPE)
    assert b"attached" in tracer.stderr.readline()
    yield lambda: "".join(path.read_text() for path in lab.tmp.glob("reads.*"))
    tracer.terminate()
    tracer.communicate(timeout=PATIENCE)


def test_an_off_cpu_profile_leaves_the_history_alone_and_has_every_sleeper(lab):
    daemon = lab.daemon("--sample-cpus", LAST_CPU, "--profile-memory", "256K", "--no-blocked")
    spinner, early = lab.spin("early"), lab.root / "early"
    before = sampled(daemon, early, {"": 1})
    stop(spinner)
    pid = held(lab, STACKS, crowd := lab.cgroup("crowd"), 0, "crowd", "holding").pid
    for tid in os.listdir(f"/proc/{pid}/task"):
        eventually(lambda: status_of(tid)["State"][0] == "S", "the thread to sleep")
    seen = profile(daemon, crowd, "--off-cpu", "--duration", "100ms")
    assert seen.total == 10001 * 100_000, seen
    assert seen.weight(";sleeper;pause;") == 10000 * 100_000 or daemon.snapshot().losses["file_timed_out"], seen
    assert profile(daemon, early).stacks >= before.stacks


def test_containers_of_one_image_share_a_parse(lab):
    # An equal file would share its parse with any other that the host happens to run.
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", STACKS).stdout)[1])
    unique = hashlib.shake_128(lab.root.path.encode()).digest(len(build_id))
    (program := lab.tmp / "image" / unique.hex()).parent.mkdir()
    program.write_bytes(STACKS.read_bytes().replace(build_id, unique))
    program.chmod(0o755)
    daemon = lab.daemon()
    with reads_of(lab, daemon, "cgprofd-unwind") as reads:
        for n in range(4):
            play(lab, daemon, cgroup := lab.cgroup(str(n)), MARKED, "unshare", "-m", "sh", "-ec", f"""
                mkdir -p {n}/upper {n}/work {n}/root; cd {n}
                mount -t overlay none -o lowerdir=../image,upperdir=upper,workdir=work root
                exec root/{program.name} {cgroup} {FOR_EVER} marked""", cwd=lab.tmp)
    assert len(re.findall(rf"memfd:cgprofd:{program.name}[^>]*>.*, 0\) += ", reads())) == 1


@pytest.mark.parametrize("sparse", [True, False])
def test_a_perf_map_without_a_newline_is_read_once_at_most(lab, sparse):
    daemon, size, nameless = lab.daemon(), 16 << 20, r"\[jit\]\+0x"
    tenant = held(lab, STACKS, cgroup := lab.cgroup("tenant"), FOR_EVER, "holding", "generated")
    lab.callback((path := Path(f"/tmp/perf-{tenant.pid}.map")).unlink)
    with path.open("wb") as file:
        file.seek(size - 1) if sparse else file.write(b"x" * (size - 1))
        file.write(b"x")

    def pieces():
        """Apart from the few bytes by which the opener sees that the file has only grown."""
        found = re.findall(rf"{path}>.*, (\d+)\) += (\d+)", reads())
        return sorted((int(offset), int(length)) for offset, length in found if int(length) > 256)

    with reads_of(lab, daemon, "cgprofd-open") as reads:
        tenant.stdin.close()
        # Each profile has the daemon look at the map.
        eventually(lambda: profile(daemon, cgroup) and any(sum(piece) == size for piece in pieces()), "the map's end")
        for _ in range(3):
            sampled(daemon, cgroup, {nameless: profile(daemon, cgroup).weight(nameless) + 1})
    total = sum(length for _, length in pieces())
    assert total <= size / 2 if sparse else total == size, pieces()


def test_a_hung_mount_costs_only_its_own_names_and_does_not_delay_the_end(lab):
    (mount := lab.tmp / "mount").mkdir()
    switch = lab.tmp / "hang"
    lab.callback(run, "umount", "-l", mount)
    lab.spawn(BUILD / "programs/hang", STACKS, switch, mount)
    eventually(lambda: os.path.ismount(mount), "the mount")
    (mount / "app").read_bytes()
    tenant = held(lab, mount / "app", hung := lab.cgroup("hung"), FOR_EVER, "holding", "marked")
    switch.touch()
    lab.callback(switch.unlink)
    daemon = lab.daemon()
    tenant.stdin.close()
    sampled(daemon, hung, {r"^\[cut: file not read\];app\+0x": 3})
    tenant.send_signal(signal.SIGSTOP)
    play(lab, daemon, other := lab.cgroup("other"), MARKED, STACKS, other, FOR_EVER, "marked")
    play(lab, daemon, later := lab.cgroup("later"), SCENES["sorting"],
         shutil.copy(STACKS, lab.tmp / "new"), later, FOR_EVER, "sorting")
    assert daemon.snapshot().losses["file_timed_out"]
    eventually(lambda: daemon.request("/healthz")[1] == b"ok\n", "good health")
    assert f"{mount}/app takes too long" in daemon.log.read_text()
    daemon.terminate()
