"""Debian's HotSpot. tests/runtimes has the other versions."""

import pytest

from damage import assert_survives_damage
from folded import profile
from java_scenes import MODES, RATE, assert_everything, assert_lines, build, command, play


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("classes"))


def test_with_no_flag(lab, classes):
    assert_everything(lab, "java", classes)


@pytest.mark.parametrize("mode", MODES)
def test_each_kind_of_code(lab, classes, mode):
    play(lab, daemon := lab.daemon(*RATE), "java", classes, ["calls", "dispatch", "jni"], MODES[mode])
    assert_lines(profile(daemon, lab.root, "--last", "15m", "--lines"))


def test_damaged_memory(lab, classes):
    assert_survives_damage(lab, *command("java", classes, 0.1, *["calls", "dispatch", "stubs", "jni"] * 200), reads=500)
