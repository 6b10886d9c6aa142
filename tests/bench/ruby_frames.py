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
# In this build rbspy names no class, no method in C, and no file of evaluated code. So functions in Ruby are
# compared, by their labels and their files of Ruby, and have the time of the methods in C that they call.
OURS = re.compile(r"(?:(.* in) )?(?:[A-Z][\w:]*[#.])?(.+?) \((?:(.+\.rb)|.+)\)")
THEIRS = re.compile(r"(.+?) - (?:.*/(.+\.rb)|.+):\d+")


def comparable(weights, pattern):
    stacks = Counter()
    for stack, weight in weights:
        matches = filter(None, map(pattern.fullmatch, stack.split(";")))
        stacks[tuple(" ".join(filter(None, match.groups())) for match in matches)] += int(weight)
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
    theirs = (line.rsplit(" ", 1) for line in (lab.tmp / "spy").read_text().splitlines())
    report_agreement(comparable(seen.stacks.items(), OURS), comparable(theirs, THEIRS))
    report_cost(lab, *command)
