"""Ruby's frames, beside rbspy's."""

import re
from collections import Counter

from conda import environment
from folded import profile
from lab import LAST_CPU, WORK, eventually, run, stop
from rivals import report
from ruby_scenes import DEBIAN
from runtime_cost import report_agreement, report_cost

HZ, SECONDS = 199, 30
# It documents itself, again and again.
RDOC = """
require "rdoc/rdoc"
sources = Dir["#{RbConfig::CONFIG["rubylibdir"]}/rdoc/markup/*.rb"]
loop { RDoc::RDoc.new.document(["--quiet", "--force-update", "--force-output", "--output", ARGV[0], *sources]) }
"""
# rbspy names no classes for this version, so functions are compared by their labels and files.
OURS = re.compile(r"(.* in )?(?:[A-Z][\w:]*[#.])?(.+?)(?: \((.+)\))?")
THEIRS = re.compile(r"(.+?)(?: \[c function\] - .*| - (?:.*/)?(.+?)(?::\d+)?)")


def our_stacks(seen):
    stacks = Counter()
    for stack, weight in seen.stacks.items():
        names = [OURS.fullmatch(frame).groups("") for frame in stack.split(";")
                 if re.search(r"^[A-Z][\w:]*[#.]|\)$", frame)]
        stacks[tuple(f"{outer}{name} {file}" for outer, name, file in names)] += weight
    return stacks


def their_stacks(text):
    stacks = Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(" ".join(THEIRS.fullmatch(frame).groups("")) for frame in stack.split(";"))] += int(weight)
    return stacks


def ruby(lab):
    """RDoc, sampled by cgprofd and by rbspy at the same time"""
    spy, command = environment("rbspy") / "bin/rbspy", (DEBIAN, "-e", RDOC, lab.tmp / "doc")
    daemon, outside, inside = lab.daemon("--sample-hz", HZ), lab.cgroup("outside"), lab.cgroup("inside")
    process = lab.spawn(WORK, "pin", LAST_CPU, "join", outside, "exec", *command)
    eventually(lambda: profile(daemon, outside).weight("RDoc::RDoc#document"), "the first names")
    inside.file("cgroup.procs").write_text(str(process.pid))
    run("chrt", "--fifo", 1, WORK, "pin", 0, "exec", spy, "record", "--pid", process.pid, "--rate", HZ, "--silent",
        "--duration", SECONDS, "--format", "collapsed", "--file", lab.tmp / "spy", "--raw-file", lab.tmp / "raw")
    stop(process)
    seen = profile(daemon, inside)
    stop(daemon.process)
    report("samples", [seen.total], 0)
    report("% of them with the whole stack", [100 * seen.weight(r"^_start;.*;<main> \(-e\);Kernel#loop;") / seen.total])
    report_agreement(our_stacks(seen), their_stacks((lab.tmp / "spy").read_text()))
    report_cost(lab, *command)
