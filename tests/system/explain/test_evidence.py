"""The command under a finding shows what the finding names."""

import json
import re

import pytest

from lab import CGPROFD, run
from made_history import make_history, window
from windows import follow

API, JOB = "/shop.slice/api.service", "/batch.slice/backup.service"
SERVICE = dict(path=API, cpus=0.3, requests=100, reply_time=0.003, script="/srv/app.py")


@pytest.mark.parametrize("kind, words, function, shown", [
    ("job", "profile", "lzma_code", "lzma_code"),
    ("function", "--against", "validate_email", "validate_email"),
    ("lock", "--callers", "lzma_code", "lzma_code"),
    ("disk", "profile", "lzma_code", "lzma_code"),
    ("growth", "--memory", "load_table", "load_table"),
    ("sleep", "--asleep", "ProcSleep", "ProcSleep"),
    ("quota", "blame", "parse", "cpu.max of /shop.slice"),
    ("io.max", "blame", "fetch_cart", "io.max"),
    ("remote", "blame", None, "[2001:db8::7]:443"),
    ("stopped", "blame", None, "freezer"),
])
def test_each_kind_of_cause_is_at_the_top_of_its_command(tmp_path, kind, words, function, shown):
    history = make_history(tmp_path / "history", [SERVICE], [dict(path=JOB)],
                           [dict(kind=kind, since=30, until=42, size=0.6)], length=50)
    question = CGPROFD, "explain", API, "--history", history, *window(0, 50)
    finding = json.loads(run(*question, "--format", "json").stdout)["findings"][0]
    command = re.search("cgprofd .*", run(*question).stdout)[0]
    assert finding["function"] == function
    assert words in command
    if "cgprofd blame" in command:
        assert shown in follow(command)
    else:
        # A sleep that is new takes the place of the usual one, so either may come first.
        rows = follow(command, "--format text").splitlines()[2:]
        assert any(shown in row for row in rows[:2 if kind == "sleep" else 1])
