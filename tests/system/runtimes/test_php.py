"""Debian's PHP, which is stripped. test_php_versions.py has the other versions, and libphp."""

import re
from pathlib import Path

from container_root import as_another_user, root_with
from damage import assert_survives_damage
from folded import assert_language, lacking, profile
from full_pipe import assert_blocked_on_output
from hoarding import assert_hoards
from interpreter import DAMAGED, NATIVE, SAMPLES, UNKNOWN, Interpreter, start_daemon, timely_part
from lab import eventually
from php_fpm import ask, serve
from php_scenes import DEBIAN, JIT, MAIN, ROOT, SCENES, SCRIPT, assert_everything, assert_jit, chain

OPCACHE = [*DEBIAN, "-dzend_extension=opcache"]
# The compiler has moved one instruction of spin() out of execute_ex, to a part without a symbol.
LOOPS = "execute_ex", r"php(?:8\.2|99)\+0x\w+"
NAMELESS = f"{ROOT}zend_execute;(?:{'|'.join(LOOPS)});{NATIVE}"


def assert_the_interpreter_is_shown_on_request(php):
    stacks = [rf"{ROOT}zend_execute;execute_ex;{chain('main', 'calls')}.*;array_map;[^;]+;zend_call_function;{loop};"
              + chain("Base::price", "spin") + NATIVE for loop in LOOPS]
    php.play("calls", *stacks, samples=3, flags=["--interpreter"])


def assert_depth_does_not_depend_on_addresses(php):
    """The stacks on the way down and up have every smaller depth, so the cut may also fall above the recursion."""
    fall, cut = r"(Scenes\\fall\d+ [^;]+;)", r"\[cut: too many frames\];"
    deep = rf"{cut}{fall}\1{{499,}}"
    php.play("scattered", deep + chain("bottom"), excuse=DAMAGED,
             besides=[deep, rf"{MAIN}{chain('scattered')}(?:{fall}\1*)?",
                      rf"{cut}(?:{chain('main')})?{chain('scattered')}{fall}\1{{499,}}"],
             until=lambda seen: len({*re.findall(r"(fall\d+) [^;]+;Scenes\\bottom", seen.text)}) >= 128)


def assert_an_unknown_version_has_native_frames_and_a_note(lab, daemon):
    (future := lab.tmp / "php99").write_bytes(Path(DEBIAN[0]).read_bytes().replace(b"API20220829", b"API20990829"))
    future.chmod(0o755)
    seen = Interpreter(lab, daemon, future, "-n", SCRIPT).play_flawed("calls", [NAMELESS], UNKNOWN)
    assert lacking(seen, f"php99.*{UNKNOWN}"), seen


def test_the_cli(lab):
    php = assert_everything(lab, DEBIAN, has_ffi=True)
    php.assert_known_from_the_start("calls", SCENES["calls"])
    assert_the_interpreter_is_shown_on_request(php)
    assert_language(php.daemon, lab.root, ".php", "PHP")
    php.play_flawed("damaged", [NAMELESS], DAMAGED)
    php.play_flawed("unreadable", [rf"{MAIN}\[paged out\] \(scenes\.php\);{chain('repeat', 'spin')}"], DAMAGED)
    assert_depth_does_not_depend_on_addresses(php)
    assert_jit(lab, php.daemon, OPCACHE, "tracing")
    assert_jit(lab, php.daemon, OPCACHE, "function")
    contained = Interpreter(lab, php.daemon, *DEBIAN, "/scenes.php", enter=as_another_user(root_with(lab, SCRIPT)))
    contained.play("calls", SCENES["calls"])
    assert_an_unknown_version_has_native_frames_and_a_note(lab, php.daemon)


def test_damaged_samples(lab):
    assert_survives_damage(lab, *OPCACHE, *JIT, SCRIPT, "restless")


def test_php_fpm_with_opcache_and_a_new_worker_for_each_request(lab):
    daemon = start_daemon(lab)
    address = serve(lab, lab.cgroup("app"), requests_each=1)

    def frames(*names):
        return "".join(rf"Template\\{name} \(template\.php\);" for name in names)

    def enough():
        for _ in range(3):
            assert ask(address, seconds=0.03).endswith(" bytes, cached")
        seen = timely_part(daemon, profile(daemon, lab.root / "app"))
        assert seen.weight("paged out") <= lacking(seen, DAMAGED), seen
        seen = seen.without("paged out")
        seen.assert_all(";number_format;", rf"{ROOT}\{{main\}} \(template\.php\);" + frames(
            "serve", *["Block::render", "Loop::render"] * 2, "Block::render", "Value::render", "Filters::money")
            + "number_format;", at_least=0)
        return seen.weight(";number_format;") >= SAMPLES

    eventually(enough, "the workers' frames")


def test_a_blocked_stack_is_recorded(lab):
    assert_blocked_on_output(lab, (*DEBIAN, SCRIPT, "blocked"), rf"{MAIN}{chain('blocked', 'waiting')}{NATIVE}write;")


def test_the_function_that_takes_memory_is_ranked(lab):
    assert_hoards(lab, (*DEBIAN, SCRIPT, "hoarding"), MAIN + chain("hoarding", "hoard"), r"Scenes\\hoard")
