"""The host's Node.js. test_node_versions.py has the other versions."""

import shutil
from pathlib import Path

import pytest

from damage import assert_survives_damage
from folded import Folded
from full_pipe import assert_blocked_on_output
from hoarding import assert_hoards
from lab import CGPROFD, run
from node_scenes import RATE, SCENES, SCRIPT, WITH_LINES, assert_stacks, chain, command, play, play_everything, stage

MODES = {"interpreted": ["--no-sparkplug"], "baseline": ["--sparkplug", "--always-sparkplug"],
         "native_stack": ["--no-sparkplug", "--interpreted-frames-native-stack"]}


def test_with_no_flag(lab):
    play_everything(lab, "node")


@pytest.mark.parametrize("mode", MODES)
def test_each_kind_of_code(lab, mode):
    unoptimised = "--max-opt=1" if "--max-opt" in run("node", "--v8-options").stdout.split() else "--no-opt"
    play(lab, lab.daemon(*RATE), "node", ["calls", "library"], flags=[unoptimised, *MODES[mode]])


def test_damaged_memory(lab):
    scenes = [scene for scene in SCENES if scene not in ("deep", "threaded")]
    assert_survives_damage(lab, *command("node", "-", *scenes), reads=500)


def test_in_a_container_of_another_user(lab):
    root, node = stage(lab), Path(shutil.which("node")).resolve()
    shutil.copy(SCRIPT, root)
    for name in "usr", "proc":
        (root / name).mkdir()
    for name in "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    (root / "node").touch()
    script = (f"mount --bind /usr usr; mount --bind {node} node; mount -t proc proc proc; "
              'exec chroot --userspec=54321:54321 . "$@"')
    play(lab, lab.daemon(*RATE), "/node", ["calls"], script="/scenes.js",
         prefix=("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script, "sh"))


def test_names_are_in_the_history_after_the_process_and_the_daemon_have_gone(lab):
    daemon = lab.daemon(*RATE, "--history", lab.history)
    seen = play(lab, daemon, "node", ["calls"])
    daemon.terminate()
    stored = run(CGPROFD, "profile", "--history", lab.history, "-G", (lab.root / "scenes").path, *WITH_LINES,
                 "--format", "folded")
    assert_stacks(stored := Folded(stored.stdout, stored.stderr), ["calls"])
    assert stored.stacks == seen.stacks


def test_a_blocked_stack_is_recorded(lab):
    stack = f"_start;.*;{chain('play')}writeSync [^;]+;.*uv_fs_write;.*write;"
    assert_blocked_on_output(lab, command("node", ".", "blocked"), stack, cwd=stage(lab))


def test_the_function_that_takes_memory_is_ranked(lab):
    stack = f"_start;.*;{chain('play hoarding hoard')}"
    assert_hoards(lab, command("node", ".", "hoarding"), stack, "hoard", cwd=stage(lab))
