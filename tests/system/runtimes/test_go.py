"""Go's frames, with Debian's compiler."""

import re
import subprocess

import pytest

from folded import assert_language, lacking, profile, sampled
from full_pipe import assert_blocked_on_output
from go_scenes import MAIN, MIXED_REGISTERS, PROGRAMS, SCENES, STRIPPED, Stage, assert_cuts, build, debian_go, whole
from hoarding import assert_hoards
from lab import WORK, run

MAGIC_1_18 = b"\xf0\xff\xff\xff\x00\x00"


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    return build(debian_go(), tmp_path_factory.mktemp("go") / "scenes", STRIPPED)


def patched(lab, program, change):
    (copy := lab.tmp / "patched").write_bytes(change(program.read_bytes()))
    copy.chmod(0o755)
    return copy


def line_of(marker):
    lines = (PROGRAMS / "scenes/main.go").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// line: {marker}"))


def test_a_stripped_program(lab, stripped):
    Stage(lab, stripped).assert_all_scenes(cgo=False)


def test_calls_into_c_and_back(lab):
    Stage(lab, build(debian_go(), lab.tmp / "scenes", cgo=True)).assert_all_scenes(cgo=True)


def test_lines_and_inlined_calls(lab, stripped):
    stage = Stage(lab, stripped)
    stage.play("plain").without(r"\[cut").assert_all(
        r"main\.burn", rf"{MAIN}main\.plain;main\.worker\.work;main\.inner_\[i\];")
    callers = "".join(rf"[^;]*\.{name}\b[^;]*main\.go:{line_of(name)}\b[^;]*;" for name in ("plain", "work", "inner"))
    seen = profile(stage.daemon, lab.root / "plain", "--last", "15m", "--lines")
    seen.without(r"\[cut").assert_all(r"main\.burn", rf".*;{callers}main\.burn")
    assert_language(stage.daemon, lab.root / "plain", ".go", "GO")


def test_a_file_without_sections(lab, stripped):
    # These are the ELF header's e_shoff, and its e_shnum and e_shstrndx.
    program = patched(lab, stripped, lambda elf: elf[:40] + bytes(8) + elf[48:60] + bytes(4) + elf[64:])
    assert "no sections" in run("readelf", "--sections", program).stdout
    Stage(lab, program).play("growing")


def test_a_second_process_is_whole_from_its_start(lab, stripped):
    stage = Stage(lab, stripped)
    # This scene needs a second stack, so the sampler knows the program once it is whole.
    stage.play("timing")
    stage.hold("blocking")
    cgroup = lab.cgroup("second")
    process = lab.spawn(WORK, "join", cgroup, "exec", stripped, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(b"timing\n")
    process.stdin.flush()
    assert_cuts(seen := sampled(stage.daemon, cgroup, {whole(SCENES["timing"][0]): 50}))
    assert not lacking(seen, "before cgprofd had read"), seen


def test_an_unknown_format_gives_native_frames_and_a_note(lab):
    """The runtime checks the format's number too, so that is changed in both places."""
    def renumber(elf):
        assert elf.count(MAGIC_1_18) >= 1
        (lab.tmp / "original").write_bytes(elf)
        listing = run("objdump", "--disassemble=runtime.moduledataverify1", "--file-offsets", lab.tmp / "original")
        start = int(re.search(r"moduledataverify1> \(File Offset: (0x\w+)\):", listing.stdout)[1], 16)
        # cmp $-16, %eREG
        check = re.compile(rb"\x83[\xf8-\xff]\xf0").search(elf, start).end() - 1
        return (elf[:check] + b"\xe0" + elf[check + 1:]).replace(MAGIC_1_18, b"\xe0" + MAGIC_1_18[1:])

    stage = Stage(lab, patched(lab, build(debian_go(), lab.tmp / "scenes"), renumber))
    seen = sampled(stage.daemon, stage.hold("plain"), {r"main\.burn;": 20})
    assert not seen.weight(r"main\.inner"), seen
    assert stage.daemon.snapshot().losses["runtime_unknown_version"] >= lacking(seen, "does not know") \
        >= seen.weight(r"main\.burn;"), seen


def test_a_real_service(lab):
    program = build(debian_go(), lab.tmp / "service", STRIPPED, program="service")
    daemon, cgroup = lab.daemon("--sample-hz", 499), lab.cgroup("service")
    process = lab.spawn(WORK, "join", lab.cgroup("first"), "exec", program, lab.tmp / "unused",
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    serving = r"^runtime\.goexit;net/http\.\(\*conn\)\.serve;.*main\.serveOrder.*;encoding/json\."
    sampled(daemon, lab.root, {serving: 1})
    cgroup.file("cgroup.procs").write_text(str(process.pid))
    assert_cuts(seen := sampled(daemon, cgroup, {"": 600, serving: 10}))
    seen = seen.without(MIXED_REGISTERS)
    roots = r"^(?:\[cut|runtime\.(?:goexit|mcall|mstart|morestack|clone);|gogo;)"
    assert seen.weight(roots) == seen.total, seen
    assert not seen.weight(r"service\+0x"), seen


def test_a_blocked_stack_is_recorded(lab, stripped):
    assert_blocked_on_output(lab, [stripped], rf"{MAIN}syscall\.Write[^;]*;(?:[^;]*[sS]yscall[^;]*;)+", b"plain\n")


def test_the_function_that_takes_memory_is_ranked(lab, stripped):
    assert_hoards(lab, [stripped], rf"{MAIN}main\.hoarding;main\.hoard;", r"main\.hoard", b"hoarding\n")
