"""Debian's HotSpot. test_java_versions.py has the other versions."""

import shutil
import subprocess
from pathlib import Path

import pytest

from damage import assert_survives_damage
from folded import Folded
from full_pipe import assert_blocked_on_output
from hoarding import assert_hoards
from java_scenes import (MODES, NATIVE, RATE, THREAD, assert_every_hold_is_there, assert_in_mode, assert_with_no_flag,
                         build, chain, command, play, start)
from lab import CGPROFD, run


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("classes"))


def test_with_no_flag(lab, classes):
    assert_with_no_flag(lab, "java", classes)


@pytest.mark.parametrize("mode", MODES)
def test_each_kind_of_code(lab, classes, mode):
    assert_in_mode(lab, "java", classes, mode)


def test_damaged_memory(lab, classes):
    words = command("java", classes, "starting", "calls", "dispatch", "stubs", "jni", flags=["-Drounds=200"])
    assert_survives_damage(lab, *words, reads=500, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def test_in_a_container_of_another_user_without_the_vms_counters(lab, classes):
    daemon, home = lab.daemon(*RATE), Path(shutil.which("java")).resolve().parents[1]
    (root := lab.tmp / "root").mkdir(mode=0o755)
    shutil.copytree(classes, root / "classes")
    for name in "classes", "usr", "etc", "proc":
        (root / name).mkdir(exist_ok=True)
        (root / name).chmod(0o755)
    for name in "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    script = ("mount --bind /usr usr; mount --bind /etc etc; mount -t proc proc proc; "
              'exec chroot --userspec=54321:54321 . "$@"')
    words = command(home / "bin/java", "/classes", "starting", "calls", flags=["-XX:-UsePerfData"])
    process = start(lab, "unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script, "sh", *words, cwd=root)
    play(lab, daemon, process, ["calls"])


def test_names_are_in_the_history_after_the_process_and_the_daemon_have_gone(lab, classes):
    daemon = lab.daemon(*RATE, "--history", lab.history)
    play(lab, daemon, start(lab, *command("java", classes, "starting", "calls")), ["calls"])
    daemon.terminate()
    stored = run(CGPROFD, "profile", "--history", lab.history, "-G", (lab.root / "scenes").path, "--format", "folded")
    assert_every_hold_is_there(Folded(stored.stdout, stored.stderr), ["calls"])


def test_a_blocked_stack_is_recorded(lab, classes):
    stack = rf"{THREAD}{chain('.blocked')}(?:(?:java|sun)\.[^;]+;)+{NATIVE}write;"
    assert_blocked_on_output(lab, command("java", classes, "blocked"), stack)


def test_the_function_that_takes_memory_is_ranked(lab, classes):
    assert_hoards(lab, command("java", classes, "hoarding"), THREAD + chain(".hoarding", ".hoard"), r"Scenes\.hoard")
