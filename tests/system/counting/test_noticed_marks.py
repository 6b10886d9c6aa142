"""What the kernel does becomes marks, and what is routine does not."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from held_disk import HeldDisk
from lab import BUILD, PATIENCE, WORK, eventually, run

MIB = 1 << 20


def marks_of(daemon, cgroup, kind=None):
    marks = json.loads(daemon.get("/v1/timeline?since=-1h"))["marks"]
    return [mark for mark in marks if f"{mark['path']}/".startswith(f"{cgroup.path}/") and kind in (None, mark["kind"])]


def await_marks(daemon, cgroup, kind, total=1):
    def if_complete():
        marks = marks_of(daemon, cgroup, kind)
        return marks if sum(mark["count"] for mark in marks) >= total else None

    return eventually(if_complete, f"{total} marks of {kind} in {cgroup.path}", pause=0.2)


def pick(marks, *fields):
    return sorted(tuple(mark.get(field) for field in fields) for mark in marks)


def start(lab, cgroup, *steps, program=WORK):
    """A process that has executed `program` in the cgroup, and waits there."""
    # Tests that a shell has started in the background ignore SIGINT.
    process = lab.spawn("env", "--default-signal", WORK, "join", cgroup, "exec", program, *steps, "hold",
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=lab.tmp)
    assert process.stdout.readline() == b"held\n"
    return process


def await_empty(cgroup):
    eventually(lambda: "populated 0" in cgroup.file("cgroup.events").read_text(), "an empty cgroup")


def end(process, number, emptied=None):
    process.send_signal(number)
    assert process.wait() == -number
    if emptied:
        await_empty(emptied)


def catch_up(lab, daemon):
    """Returns once the daemon has dealt with all that the kernel has reported so far."""
    lab.work("join", last := lab.cgroup("last"), "crashes", 1)
    await_marks(daemon, last, "fatal_signal")


def install(path, padding):
    """Puts a new version of the workload at this path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (new := path.with_suffix(".new")).write_bytes(WORK.read_bytes() + bytes(padding))
    new.chmod(0o755)
    return new.rename(path)


def test_signals_restarts_and_new_programs(lab):
    old = start(lab, early := lab.cgroup("early"), program=(app := install(lab.tmp / "app", 1)))
    daemon = lab.daemon()

    ends, pids = lab.cgroup("ends"), {}
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGUSR1:
        end(process := start(lab, (ends / number.name).make(), *["companion"] * 8), number)
        pids[number] = process.pid

    # It began before the daemon, and comes back in a new cgroup.
    end(old, signal.SIGTERM, early)
    os.rmdir(str(early))
    new = start(lab, early.make(), program=install(app, 2))

    # In the same cgroup, a unit's next command is no restart. Nor is anything in a login session.
    for name in "unit.service", "session-7.scope":
        end(start(lab, other := lab.cgroup(f"others/{name}")), signal.SIGTERM, other)
        end(start(lab, other), signal.SIGTERM, other)

    catch_up(lab, daemon)
    await_marks(daemon, early, "restart")
    assert pick(marks_of(daemon, ends), "kind", "signal", "pid", "process", "count") == [
        ("fatal_signal", number, pids[number], "work", 1) for number in (signal.SIGKILL, signal.SIGUSR1)]
    assert pick(marks_of(daemon, early), "kind", "pid", "process", "file", "count") == [
        ("new_program", new.pid, "app", str(app), 1), ("restart", old.pid, "app", None, 1)]
    assert marks_of(daemon, lab.root / "others") == []


@pytest.mark.host_only
def test_a_release_and_its_rollback_are_new_and_a_script_is_not(lab):
    daemon, site, current = lab.daemon("--sample-hz", 0), lab.cgroup("site"), lab.tmp / "current"
    for release in 1, 2:
        install(lab.tmp / f"releases/{release}/app", release)
    for release in 1, 1, 2, 2, 1:
        current.unlink(missing_ok=True)
        current.symlink_to(f"releases/{release}")
        lab.work("join", site, "exec", current / "app")
        (script := lab.tmp / "script").write_text(f"#!/bin/sh\n{'true; ' * release}")
        script.chmod(0o755)
        lab.work("join", site, "exec", script, "secret")
    catch_up(lab, daemon)
    marks = marks_of(daemon, site, "new_program")
    assert {mark["file"] for mark in marks} == {str(current / "app")} and sum(mark["count"] for mark in marks) == 2


@pytest.mark.host_only
def test_a_chroots_program_is_no_new_version(lab):
    daemon, builder, app = lab.daemon("--sample-hz", 0), lab.cgroup("builder"), install(lab.tmp / "app", 1)
    install(Path(f"{lab.tmp}/root{app}"), 2)
    libraries = [word for word in run("ldd", WORK).stdout.split() if word.startswith("/")]
    run("cp", "--parents", "--dereference", *libraries, lab.tmp / "root")
    for prefix in [], ["chroot", lab.tmp / "root"], []:
        lab.work("join", builder, "exec", *prefix, app)
    catch_up(lab, daemon)
    assert marks_of(daemon, builder, "new_program") == []


@pytest.mark.host_only
def test_a_storm_is_counted_exactly_and_hides_nobody(lab):
    daemon, noisy, quiet = lab.daemon("--sample-hz", 0), lab.cgroup("noisy"), lab.cgroup("quiet")
    victim = start(lab, quiet)
    # With the daemon stopped, a record of each crash would fill the ring.
    daemon.process.send_signal(signal.SIGSTOP)
    lab.work("join", noisy, "crashes", 3000)
    # These do fill all that is open to cgroups that come and go.
    lab.work("churn", lab.cgroup("churn"), 800, 1)
    end(victim, signal.SIGKILL)
    daemon.process.send_signal(signal.SIGCONT)
    marks = await_marks(daemon, noisy, "fatal_signal", 3000)
    assert sum(mark["count"] for mark in marks) == 3000 and {mark["signal"] for mark in marks} == {signal.SIGABRT}
    assert pick(await_marks(daemon, quiet, "fatal_signal"), "pid", "count") == [(victim.pid, 1)]
    assert daemon.snapshot().losses["mark_dropped"] > 0


@pytest.mark.host_only
def test_the_end_of_a_pid_namespace_is_routine_and_pids_are_the_hosts(lab):
    daemon, box = lab.daemon("--sample-hz", 0), lab.cgroup("box")
    script = "sleep 1000 & sh -c 'read pid _ </proc/self/stat; echo $pid; kill -USR1 $$'; true"
    pid = lab.work("join", box, "exec", "unshare", "--pid", "--fork", "sh", "-c", script)
    catch_up(lab, daemon)
    assert pick(marks_of(daemon, box), "signal", "pid") == [(signal.SIGUSR1, int(pid))]


@pytest.mark.host_only
def test_a_storm_of_several_programs_is_not_put_down_to_one(lab):
    daemon, pool = lab.daemon("--sample-hz", 0), lab.cgroup("pool")
    processes = [start(lab, pool, program=install(lab.tmp / f"worker{number}", 0)) for number in range(12)]
    daemon.process.send_signal(signal.SIGSTOP)
    for process in processes:
        end(process, signal.SIGKILL)
    daemon.process.send_signal(signal.SIGCONT)
    marks = await_marks(daemon, pool, "fatal_signal", 12)
    named = [mark for mark in marks if "process" in mark]
    assert len(named) >= 8 and sum(mark["count"] for mark in marks) == 12
    assert set(pick(named, "process", "pid", "count")) <= {
        (f"worker{number}", process.pid, 1) for number, process in enumerate(processes)}


@pytest.mark.host_only
def test_a_restart_names_the_process_that_ended_the_run(lab):
    daemon = lab.daemon("--sample-hz", 0)
    pool, box, outer = lab.cgroup("pool"), lab.cgroup("box"), lab.cgroup("outer.service")

    # Its worker is stopped after it.
    main, worker = start(lab, pool), start(lab, pool)
    end(main, signal.SIGUSR1)
    end(worker, signal.SIGTERM, pool)
    start(lab, pool)

    # The kernel kills what is left of a container.
    script = f"read pid _ </proc/self/stat; echo $pid >&2; echo 0 >{box}/cgroup.procs; sleep 1000 & exit 3"
    init = int(run("unshare", "--pid", "--fork", "sh", "-c", script, status=3).stderr)
    await_empty(box)
    start(lab, box)

    # A step of its setup has run in the cgroup above it.
    inner = start(lab, (outer / "main").make())
    lab.work("join", outer)
    end(inner, signal.SIGUSR1, outer)
    start(lab, outer)

    for cgroup, pid, number in (pool, main.pid, signal.SIGUSR1), (box, init, None), (outer, inner.pid, signal.SIGUSR1):
        assert pick(await_marks(daemon, cgroup, "restart"), "pid", "signal") == [(pid, number)]


@pytest.fixture
def limited(lab):
    for parent in Path(lab.root.mount), lab.root.file("."), lab.cgroup("limited").file("."):
        (parent / "cgroup.subtree_control").write_text("+cpu +memory +io")
    return lab.root / "limited"


def adjust_score(process, by):
    Path(f"/proc/{process.pid}/oom_score_adj").write_text(str(by))


def outgrow(lab, cgroup, mib):
    process = lab.spawn(WORK, "join", cgroup, "exec", BUILD / "workloads/grow", WORK, stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL)
    adjust_score(process, -500)
    process.communicate(f"small_pages {mib}\n".encode())
    return process


@pytest.mark.guest_only
def test_an_oom_kill_names_its_victim_and_the_limit(lab, limited):
    own, group, chosen, tripper = ((limited / name).make() for name in ("own", "group", "chosen", "tripper"))
    for cgroup, mib in (limited, 24), (own, 8), (group, 12):
        cgroup.file("memory.max").write_text(f"{mib}M")
        cgroup.file("memory.swap.max").write_text("0")
    group.file("memory.oom.group").write_text("1")
    daemon = lab.daemon()

    alone = outgrow(lab, own, 16)
    bystander = start(lab, group, "companion")
    with_group = outgrow(lab, group, 16)
    assert bystander.wait(PATIENCE) == -signal.SIGKILL
    adjust_score(preferred := start(lab, chosen), 1000)
    greedy = outgrow(lab, tripper, 32)
    assert preferred.wait(PATIENCE) == -signal.SIGKILL

    catch_up(lab, daemon)
    marks = marks_of(daemon, limited)
    assert {(mark["kind"], mark["limit"], mark["count"]) for mark in marks} == {("oom_kill", "memory.max", 1)}
    assert {(mark["pid"], mark["process"], mark["path"], mark["limit_cgroup"]["path"], int(mark["after"]) / MIB)
            for mark in marks} == {
        (alone.pid, "grow", own.path, own.path, 8),
        (bystander.pid, "work", group.path, group.path, 12), (with_group.pid, "grow", group.path, group.path, 12),
        (preferred.pid, "work", chosen.path, limited.path, 24), (greedy.pid, "grow", tripper.path, limited.path, 24)}

    # The host's killer, which this calls at once, takes no notice of a cgroup's limit.
    adjust_score(last := start(lab, spare := (limited / "spare").make()), 1000)
    Path("/proc/sysrq-trigger").write_text("f")
    assert pick(await_marks(daemon, spare, None), "kind", "pid", "limit") == [("oom_kill", last.pid, None)]


@pytest.mark.guest_only
def test_changed_limits_of_idle_cgroups(lab, limited):
    old, same, disk = (limited / "old").make(), (limited / "same").make(), HeldDisk(lab).number
    for cgroup in old, same:
        cgroup.file("memory.max").write_text("64M")
    old.file("io.max").write_text(f"{disk} riops=100")
    daemon = lab.daemon()

    # The daemon cannot see the new cgroup without its limit.
    daemon.process.send_signal(signal.SIGSTOP)
    (new := (limited / "new").make()).file("memory.max").write_text("32M")
    same.file("memory.max").write_text("64M")
    for name, value in {"memory.max": "max", "memory.high": "16M", "cpu.max": "20000 50000",
                        "io.max": f"{disk} wbps={MIB}"}.items():
        old.file(name).write_text(value)
    daemon.process.send_signal(signal.SIGCONT)
    assert pick(await_marks(daemon, old, "limit_change", 4), "limit", "before", "after") == [
        ("cpu.max", "max 100000", "20000 50000"),
        ("io.max", f"{disk} rbps=max wbps=max riops=100 wiops=max", old.file("io.max").read_text().strip()),
        ("memory.high", "max", str(16 * MIB)), ("memory.max", str(64 * MIB), "max")]

    # By the time of this mark, the walk has passed every other cgroup.
    old.file("cpu.max").write_text("max")
    await_marks(daemon, old, "limit_change", 5)
    new.file("memory.max").write_text("48M")
    assert pick(await_marks(daemon, new, None), "before", "after") == [(str(32 * MIB), str(48 * MIB))]
    assert marks_of(daemon, same) == []
