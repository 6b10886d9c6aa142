"""Debian's CPython, which is stripped. test_python_versions.py has the other versions."""

import http.client
import re
import socket
import sysconfig
from pathlib import Path

from container_root import as_another_user, root_with
from damage import assert_survives_damage
from folded import assert_language, lacking, profile
from full_pipe import assert_blocked_on_output
from hoarding import assert_hoards
from interpreter import NATIVE, PROGRAMS, SAMPLES, UNKNOWN, Interpreter, start_daemon, timely_part
from lab import PATIENCE, WORK, eventually, run
from python_scenes import ROOT, SCRIPT, assert_basics, assert_everything, chain, expected, minor_of, shared

PYTHON = "/usr/bin/python3"
LIBRARY = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
STACKS = expected(minor_of(PYTHON))


def assert_the_interpreter_is_shown_on_request(python):
    """Each call of the loop has its own frames."""
    loop = r"(?:_PyEval_EvalFrameDefault|python3[.\d]*\+0x\w+);"
    python.play("calls", rf"_start;{NATIVE}Py_BytesMain;{NATIVE}{loop}<module> .*;{chain('Shop.checkout')}"
                         rf"(?:[^;(]+;)+{loop}{chain('Base.price', 'spin')}{NATIVE}", flags=["--interpreter"])


def test_static(lab):
    python = assert_everything(lab, PYTHON)
    python.assert_known_from_the_start("calls", STACKS["calls"])
    assert_the_interpreter_is_shown_on_request(python)
    assert_language(python.daemon, lab.root, ".py", "PYTHON")


def test_shared(lab):
    assert_basics(lab, shared(lab, LIBRARY)).assert_known_from_the_start("calls", STACKS["calls"])


def test_damaged_samples(lab):
    assert_survives_damage(lab, PYTHON, SCRIPT, "calls", 10**18)


def test_in_a_container_of_another_user(lab):
    python = Interpreter(lab, start_daemon(lab), PYTHON, "/scenes.py", enter=as_another_user(root_with(lab, SCRIPT)))
    python.play("calls", STACKS["calls"])


def test_an_unknown_version_has_native_frames_and_a_note(lab):
    program = bytearray(Path(PYTHON).read_bytes())
    address = int(re.search(r"(\w+) . Py_Version", run("nm", "-D", PYTHON).stdout)[1], 16)
    offset, start_address = next(
        (int(offset, 16), int(begin, 16))
        for offset, begin, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", PYTHON).stdout)
        if 0 <= address - int(begin, 16) < int(size, 16))
    program[address - start_address + offset + 2] = 99
    (future := lab.tmp / "python3.99").write_bytes(program)
    future.chmod(0o755)
    python = Interpreter(lab, start_daemon(lab), future, SCRIPT)
    seen = python.play_flawed("calls", [f"{ROOT}_PyEval_EvalFrameDefault;{NATIVE}"], UNKNOWN)
    assert lacking(seen, rf"python3\.99.*{UNKNOWN}"), seen


def test_the_workers_of_gunicorn(lab):
    daemon, cgroup = start_daemon(lab), lab.cgroup("app")
    listener = lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    lab.spawn(WORK, "join", cgroup, "exec", PYTHON, "-B", "-m", "gunicorn", "--workers=2", "--threads=2", "--timeout=0",
              f"--bind=fd://{listener.fileno()}", "shop:app", cwd=PROGRAMS, pass_fds=[listener.fileno()])
    validating = r"validate_email \(shop\.py\)"

    def enough():
        for _ in range(5):
            connection = http.client.HTTPConnection(*listener.getsockname(), timeout=PATIENCE)
            connection.request("GET", "/orders")
            assert connection.getresponse().read()
        seen = timely_part(daemon, profile(daemon, cgroup))
        seen.assert_all(validating, r"[^\[].*;ThreadWorker\.handle_request \(gthread\.py\);Flask\.__call__ \(app\.py\);"
                                    r".*Flask\.dispatch_request \(app\.py\);orders \(shop\.py\);", at_least=0)
        return seen.weight(validating) >= SAMPLES and re.search(
            r"^ *[\d.]+ +[\d.]+ +validate_email\.<locals>\.<genexpr> \(shop\.py\)",
            daemon.client("profile", lab.root.path, "--format", "text").stdout, re.M)

    eventually(enough, "the application's frames")


def test_a_blocked_stack_is_recorded(lab):
    stack = rf"{ROOT}{chain('<module>', 'blocked', 'waiting')}{NATIVE}write;"
    assert_blocked_on_output(lab, (PYTHON, SCRIPT, "blocked"), stack)


def test_the_function_that_takes_memory_is_ranked(lab):
    stack = ROOT + chain("<module>", "hoarding", "hoard")
    assert_hoards(lab, (PYTHON, SCRIPT, "hoarding"), stack, "hoard")
