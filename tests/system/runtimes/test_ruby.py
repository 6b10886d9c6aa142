"""Debian's CRuby, which is stripped. test_ruby_versions.py has the other versions."""

import re
import struct
from pathlib import Path

from container_root import as_another_user, root_with
from damage import assert_survives_damage
from folded import assert_language, lacking
from full_pipe import assert_blocked_on_output
from hoarding import assert_hoards
from interpreter import NATIVE, UNKNOWN, Interpreter, start_daemon
from lab import run
from ruby_scenes import DEBIAN, EXPECTED, MAIN, SCRIPT, SPIN, YJIT, assert_everything, chain

RUBY = [DEBIAN, "--disable-gems"]


def test_scenes(lab):
    ruby = assert_everything(lab, DEBIAN)
    ruby.assert_known_from_the_start("forked", EXPECTED["forked"])
    ruby.play("calls", r"_start;.*;ruby_run_node;.*;rb_vm_exec;<main> .*;Array#each;rb_ary_each;rb_yield;"
                       rf".*;rb_vm_exec;block in Town::Shop#checkout .*;{SPIN}{NATIVE}", flags=["--interpreter"])
    assert_language(ruby.daemon, lab.root, ".rb", "RUBY")


def test_damaged_samples(lab):
    assert_survives_damage(lab, *RUBY, *YJIT, SCRIPT, "calls", 10**18)


def test_in_a_container_of_another_user(lab):
    ruby = Interpreter(lab, start_daemon(lab), *RUBY, "/scenes.rb", enter=as_another_user(root_with(lab, SCRIPT)))
    ruby.play("calls", EXPECTED["calls"])


def test_an_unknown_version_has_native_frames_and_a_note(lab):
    """With another version number Ruby would not start, so this one claims to be unreleased."""
    path = Path(re.search(r"=> (\S*/libruby\S*)", run("ldd", DEBIAN).stdout)[1])
    library = bytearray(path.read_bytes())
    # Constants are as far into the file as into its memory.
    address = int(re.search(r"(\w+) R ruby_patchlevel", run("nm", "-D", path).stdout)[1], 16)
    assert struct.unpack_from("i", library, address) == (int(run(*RUBY, "-e", "p RUBY_PATCHLEVEL").stdout),)
    struct.pack_into("i", library, address, -1)
    (lab.tmp / path.name).write_bytes(library)
    ruby = Interpreter(lab, start_daemon(lab), "/usr/bin/env", f"LD_LIBRARY_PATH={lab.tmp}", *RUBY, SCRIPT)
    seen = ruby.play_flawed("calls", [f"_start;{NATIVE}rb_vm_exec;{NATIVE}"], UNKNOWN)
    assert lacking(seen, f"libruby.*{UNKNOWN}"), seen


def test_a_blocked_stack_is_recorded(lab):
    stack = rf"{MAIN}{chain('Object#blocked', 'Object#waiting')}IO#syswrite;{NATIVE}write;"
    assert_blocked_on_output(lab, (*RUBY, SCRIPT, "blocked"), stack)


def test_the_function_that_takes_memory_is_ranked(lab):
    assert_hoards(lab, (*RUBY, SCRIPT, "hoarding"), MAIN + chain("Object#hoarding", "Object#hoard"), "Object#hoard")
