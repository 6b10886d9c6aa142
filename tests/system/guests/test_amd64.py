"""Debian's kernels, with the host's own build."""

import os
import re
import shlex
import sys

from lab import BUILD, ROOT, TICK, Cgroup, Snapshot, run
from guest import Guest, boots, script
from packages import once

SUITES = [ROOT / "tests/system" / name for name in ("counting", "daemon", "client", "history", "hosts", "stacks")]
# Compiling Python is slow under emulation, so the host does it and leaves the result in the build.
PYTEST = ["env", "CGPROFD_GUEST=1", f"CI={os.environ.get('CI', '')}",
          f"PYTHONPYCACHEPREFIX={BUILD}/guest/pycache", "PYTHONDONTWRITEBYTECODE=",
          "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest",
          "--color=no", "--tb=short", "--durations=5", *shlex.split(os.environ.get("GUEST_TESTS", ""))]
TEST_FILES = BUILD / "guest/test-files"
MANY_CPUS = 16


@once
def collect_tests():
    """Importing is slow too, so a guest is given only the files that have a test for it."""
    files = dict.fromkeys(re.findall(r"^(\S+\.py)::", run(*PYTEST, *SUITES, "--collect-only").stdout, re.M))
    assert files
    TEST_FILES.parent.mkdir(exist_ok=True)
    TEST_FILES.write_text("".join(f"{ROOT}/tests/{file}\0" for file in files))


def integration_guest(kernel, cost, *options):
    command = shlex.join(["xargs", "-0", "-a", str(TEST_FILES), *PYTEST, *options])
    return Guest("integration", command, kernel=kernel, cpus=2, extra_modules="loop", cost=cost, prepare=collect_tests)


# Plain counting is tested on the oldest kernel and on the host's. The scheduler's ways differ on each.
integration = boots(integration_guest("6.1", 100),
                    integration_guest("6.12", 60, "--deselect=system/counting/test_counting.py"))
large_v1_host = boots(Guest("large", script("large_v1_host"), cpus=MANY_CPUS, cmdline="", sealed=True, cost=15))


@integration
def test_the_integration_tests_pass_on_pure_cgroup_v2(outcome, note, request):
    outcome.assert_passed()
    summary = re.findall(r"^(?:SKIPPED .*|[\d.]+s call .*|\d+ passed.*)", outcome.output, re.M)
    note("\n    ".join([f"{request.node.name}:", *summary]))
    assert " passed" in summary[-1]


@large_v1_host
def test_only_cgroup_v1_gets_one_clear_line(outcome):
    assert (outcome.text("v1-daemon.status"), outcome.text("v1-daemon.out")) == ("1\n", "")
    [line] = outcome.text("v1-daemon.err").splitlines()
    assert "cgroup v2" in line and "mount" in line
    assert outcome.text("v1-dump.status") == "1\n" and outcome.text("v1-dump.err").splitlines()[-1] == line
    assert outcome.text("v1-check.status") == "1\n" and "cgroup v2" in outcome.text("v1-check.out")


@large_v1_host
def test_sixteen_cpus(outcome):
    outcome.assert_passed()
    busy, seen = Snapshot(outcome.text("busy.json")), Snapshot(outcome.text("every-cpu.json"))
    own = [100 + cpu for cpu in range(MANY_CPUS)]
    assert [seen.count(Cgroup("", f"/cpu{cpu}"), TICK) for cpu in range(MANY_CPUS)] == own
    assert seen.count(Cgroup("", "/a"), TICK) == 1000 * MANY_CPUS
    assert busy.of("system", TICK) <= seen.of("system", TICK) == 1000 * MANY_CPUS + sum(own)
    assert seen.of("unattributed", "cpu_ns") == 0
