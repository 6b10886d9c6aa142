"""What the history takes, and how quickly it answers."""

import os
import subprocess
import time
from pathlib import Path

from lab import BUILD, CGPROFD, WORK
from rivals import report

MINUTE, HOUR, DAY = 60, 3600, 86400
SERVICE = "tenant-7-538453d7"


def ask(directory, *words):
    """The seconds and the peak MiB that a command takes, with no daemon."""
    start = time.perf_counter()
    process = subprocess.Popen([CGPROFD, *map(str, words), "--history", directory],
                               stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def questions(end):
    """Five minutes at each age, across the end of a block, where most has to be read."""
    def window(start, length):
        return "--since", f"@{start}", "--until", f"@{start + length}"

    ages = {"half an hour": 30 * MINUTE, "12 hours": 12 * HOUR, "3 days": 3 * DAY, "20 days": 20 * DAY}
    for name, age in ages.items():
        five = window(end - age - 137, 5 * MINUTE)
        yield f"5 minutes, {name} old: --dump", ("--dump", *five)
        yield f"5 minutes, {name} old: a service's profile", ("profile", SERVICE, "--format", "html", *five)
        yield f"5 minutes, {name} old: the host's profile", ("profile", "--format", "text", *five)
    for name, start in {"the last day": end - DAY, "an earlier day": end - 3 * DAY - 9 * HOUR - 137}.items():
        yield f"{name}: a service's profile", ("profile", SERVICE, "--format", "html", *window(start, DAY))
        yield f"{name}: the host's profile", ("profile", "--format", "html", *window(start, DAY))
    yield "the month: a service's timeline", ("timeline", SERVICE, *window(end - 30 * DAY, 30 * DAY))
    yield "the month: the host's timeline", ("timeline", *window(end - 30 * DAY, 30 * DAY))


def measure_month(directory, cgroups, end):
    made = subprocess.check_output([BUILD / "bench/made_month", directory, str(cgroups), str(end)], text=True)
    cost = dict(line.split() for line in made.splitlines())
    return {"recording: % of one CPU": 100 * (float(cost["threads_ns"]) + float(cost["loop_ns"])) / 1e9 / HOUR,
            "recording: MiB written in a day": 24 * float(cost["bytes"]) / 2**20,
            **measure_answers(directory, end)}


def measure_answers(directory, end):
    figures = {"MiB on disk": sum(file.stat().st_size for file in directory.iterdir()) / 2**20}
    for name, words in questions(end):
        times, peaks = zip(*(ask(directory, *words) for _ in range(3)))
        figures |= {f"{name}, s": min(times), f"{name}, peak MiB": max(peaks)}
    return figures


def month(lab):
    """A made-up month of 100 contended cgroups on 8 busy CPUs, and of ten times as many of both"""
    end = int(time.time()) // (6 * HOUR) * (6 * HOUR)
    small = measure_month(lab.tmp / "100", 100, end)
    for name, value in small.items():
        report(name, [value], 3)
    for name, value in measure_month(lab.tmp / "1000", 1000, end).items():
        report(f"1,000 / 100: {name}", [value / small[name]], 1)


def thread_seconds(pid, names):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text().strip() in names) / 1e9


def recording(lab):
    """The daemon with its defaults and --history, beside 100 cgroups that keep every CPU busy"""
    for n in range(100):
        lab.spawn(WORK, "join", lab.cgroup(f"{n}.service"), "naps", 10**9, 20000, 500)
    pid, length = lab.daemon("--history", lab.tmp / "history").process.pid, 2 * MINUTE

    def reading():
        written = int(Path(f"/proc/{pid}/io").read_text().split("write_bytes:")[1].split()[0])
        return thread_seconds(pid, {"cgprofd-write", "cgprofd-store"}), thread_seconds(pid, {"cgprofd"}), written

    time.sleep(10)
    before = reading()
    time.sleep(length)
    threads, loop, written = (now - then for now, then in zip(reading(), before))
    report("% of one CPU: the threads that pack and store", [100 * threads / length], 3)
    report("% of one CPU: the event loop, which also counts", [100 * loop / length], 3)
    report("MiB written in a day, as the kernel accounts it", [written / length * DAY / 2**20], 0)
