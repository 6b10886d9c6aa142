"""What the history takes, and how quickly it answers."""

import json
import os
import subprocess
import time
from pathlib import Path

from lab import BUILD, CGPROFD, WORK, run, stop
from rivals import report

MINUTE, HOUR, DAY = 60, 3600, 86400
SERVICE, PROXY = "tenant-7-538453d7", "tenant-5-17156075"


def ask(directory, *words):
    """The seconds, the CPU seconds and the peak MiB that a command takes, with no daemon."""
    start = time.perf_counter()
    process = subprocess.Popen([CGPROFD, *map(str, words), "--history", directory],
                               stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def window(start, length):
    return "--since", f"@{start}", "--until", f"@{start + length}"


def about_five_minutes(name, start):
    five = window(start, 5 * MINUTE)
    yield f"5 minutes, {name} old: --dump", ("--dump", *five)
    yield f"5 minutes, {name} old: a service's profile", ("profile", SERVICE, "--format", "html", *five)
    yield f"5 minutes, {name} old: the host's profile", ("profile", "--format", "text", *five)


def profiles(name, start, length):
    yield f"{name}: a service's profile", ("profile", SERVICE, "--format", "html", *window(start, length))
    yield f"{name}: the host's profile", ("profile", "--format", "html", *window(start, length))


def timelines(name, start, length):
    yield f"{name}: a service's timeline", ("timeline", SERVICE, *window(start, length))
    yield f"{name}: the host's timeline", ("timeline", *window(start, length))


def questions(end):
    """Five minutes at each age, across the end of a block, where most has to be read."""
    ages = {"half an hour": 30 * MINUTE, "12 hours": 12 * HOUR, "3 days": 3 * DAY, "20 days": 20 * DAY}
    for name, age in ages.items():
        yield from about_five_minutes(name, end - age - 137)
    yield from profiles("the last day", end - DAY, DAY)
    yield from profiles("an earlier day", end - 3 * DAY - 9 * HOUR - 137, DAY)
    yield from timelines("the month", end - 30 * DAY, 30 * DAY)


def questions_of_an_hour(end):
    yield from about_five_minutes("0 minutes", end - 5 * MINUTE)
    yield from about_five_minutes("half an hour", end - 30 * MINUTE - 137)
    yield from profiles("the hour", end - HOUR, HOUR)
    yield from timelines("the hour", end - HOUR, HOUR)


def printed_by(program, *words):
    lines = subprocess.check_output([BUILD / "bench" / program, *map(str, words)], text=True).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def make_history(directory, cgroups, end, length, recorded, *words):
    cost = printed_by("made_month", directory, cgroups, end, length // HOUR, recorded // MINUTE, *words)
    return {"recording: % of one CPU, the threads that pack and store": cost["threads_ns"] / recorded / 1e7,
            "recording: % of one CPU, added to the event loop": cost["loop_ns_a_second"] / 1e7,
            "recording: MiB written in a day": cost["bytes"] / recorded * DAY / 2**20,
            "MiB on disk": sum(file.stat().st_size for file in directory.iterdir()) / 2**20}


def measure_answers(directory, asked, rounds=3):
    figures = {}
    for name, words in asked:
        times, cpu_times, peaks = zip(*(ask(directory, *words) for _ in range(rounds)))
        figures |= {f"{name}, s": min(times), f"{name}, CPU s": min(cpu_times), f"{name}, peak MiB": max(peaks)}
    return figures


def last_period_end():
    return int(time.time()) // (6 * HOUR) * (6 * HOUR)


def month(lab):
    """A made-up month of 100 contended cgroups on 8 busy CPUs"""
    directory, end = lab.tmp / "month", last_period_end()
    figures = make_history(directory, 100, end, 30 * DAY, HOUR)
    for name, value in (figures | measure_answers(directory, questions(end))).items():
        report(name, [value], 3)


def tenfold(lab):
    """A made-up hour of 1,000 contended cgroups on 80 busy CPUs, over one of 100 on 8"""
    end = last_period_end()
    small, large = (make_history(lab.tmp / str(cgroups), cgroups, end, HOUR, 5 * MINUTE)
                    | measure_answers(lab.tmp / str(cgroups), questions_of_an_hour(end))
                    for cgroups in (100, 1000))
    for name in small:
        report(name, [large[name] / small[name]], 1)


def explain(lab):
    """A made-up hour of 1,000 contended cgroups on 80 busy CPUs, with calls, marks and 60 incidents"""
    end = last_period_end()
    make_history(lab.tmp / "hour", 1000, end, HOUR, HOUR, "calls")
    for name, cgroup in {"the host": [], "a service": [PROXY]}.items():
        words = "explain", *cgroup, *window(end - HOUR, HOUR)
        answer = json.loads(run(CGPROFD, *words, "--history", lab.tmp / "hour", "--format", "json").stdout)
        assert sum(bool(finding["via"]) for finding in answer["findings"]) >= 6
        times, cpu_times, peaks = zip(*(ask(lab.tmp / "hour", *words) for _ in range(5)))
        report(f"{name}: seconds", times)
        report(f"{name}: CPU seconds", cpu_times)
        report(f"{name}: peak MiB", peaks, 0)


def thread_seconds(pid, names):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text().strip() in names) / 1e9


def recording(lab, length=2 * MINUTE):
    """The daemon with its defaults and --history, beside 100 cgroups that keep every CPU busy"""
    daemon = lab.daemon("--history", lab.tmp / "history")
    pid = daemon.process.pid
    for n in range(100):
        lab.spawn(WORK, "join", lab.cgroup(f"{n}.service"), "naps", 10**9, 20000, 500)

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
    stop(daemon.process)
    cost = printed_by("step_cost", length // 4)
    without, both = (cost[name] / (length // 4) / 1e7 for name in ("without_ns", "with_ns"))
    report("% of one CPU: collecting, without recording", [without], 3)
    report("% of one CPU: what recording adds to that", [both - without], 3)
