"""Java's frames, beside those of its Flight Recorder."""

import json
import re
import zipfile
from collections import Counter

from conda import environment
from folded import held
from lab import ROOT, WORK, run
from rivals import report
from runtime_cost import report_agreement, report_cost

WARM_UP, SECONDS = 25, 30
MADE = re.compile(r"\$\$Lambda|LambdaForm\$|invoke/.*\$Holder")
METHOD = re.compile(r"([\w.$]+\.[\w$<>]+) \(\w+\.java\)(?:_\[i\])?")


def our_stacks(folded):
    """The recorder sees only Java code as it runs, without native leaves. It has other names for the classes
    that the VM makes."""
    stacks, tally = Counter(), Counter()
    for line in folded.splitlines():
        stack, weight = line.rsplit(" ", 1)
        _, thread, *frames = stack.split(";")
        if thread != "compiling":
            continue
        tally["all"] += int(weight)
        tally["whole"] += int(weight) * ("Compile.compile " in stack and not re.search(r"\[(cut|jit)", stack))
        if METHOD.fullmatch(frames[-1]):
            stacks[tuple(match[1] for frame in frames if (match := METHOD.fullmatch(frame)))] += int(weight)
    return stacks, 100 * tally["whole"] / tally["all"]


def recorded_stacks(home, path):
    text = run(home / "bin/jfr", "print", "--json", "--stack-depth", 1024, "--events", "jdk.ExecutionSample",
               path).stdout
    return Counter(tuple(f"{method['type']['name'].replace('/', '.')}.{method['name']}"
                         for frame in reversed(event["values"]["stackTrace"]["frames"])
                         if not MADE.search((method := frame["method"])["type"]["name"]))
                   for event in json.loads(text)["recording"]["events"]
                   if event["values"]["sampledThread"]["javaName"] == "compiling")


def java(lab):
    """javac 21, which compiles java.util.concurrent again and again, sampled at once by cgprofd and JFR"""
    home = environment("openjdk=21") / "lib/jvm"
    with zipfile.ZipFile(home / "lib/src.zip") as archive:
        archive.extractall(lab.tmp, [name for name in archive.namelist() if "base/java/util/concurrent/" in name])
    run(home / "bin/javac", "-d", lab.tmp, ROOT / "tests/bench/Compile.java")
    compile_often = "-cp", lab.tmp, "Compile", lab.tmp / "java.base", WARM_UP
    daemon = lab.daemon("--sample-hz", 101)
    process = held(lab, WORK, "join", lab.cgroup("javac"), "exec", home / "bin/java",
                   "-XX:FlightRecorderOptions:stackdepth=1024", *compile_often)
    run(home / "bin/jcmd", process.pid, "JFR.start", "settings=none", "+jdk.ExecutionSample#enabled=true",
        "+jdk.ExecutionSample#period=10ms", "name=rival")
    folded = daemon.client("profile", lab.root.path, "--duration", SECONDS, "--format", "folded").stdout
    run(home / "bin/jcmd", process.pid, "JFR.stop", "name=rival", f"filename={lab.tmp}/rival.jfr")
    process.kill()
    daemon.terminate()
    ours, whole = our_stacks(folded)
    report("% of samples with the whole stack", [whole], 1)
    report_agreement(ours, recorded_stacks(home, lab.tmp / "rival.jfr"))
    report_cost(lab, home / "bin/java", *compile_often[:-1], 1000)
