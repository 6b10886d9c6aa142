"""PHP's frames, beside Excimer's."""

import re
import threading
from collections import Counter
from contextlib import suppress

import packages
from folded import profile
from lab import run, stop
from php_fpm import PAGE, ask, command, serve
from rivals import report
from runtime_cost import report_agreement, report_cost

HZ, SECONDS = 199, 20
WHOLE = r"^_start;.*;\{main\} \(template\.php\);Template\\serve \("


def functions(stack):
    """Excimer has no internal functions, and other names for files and closures."""
    return tuple(re.findall(r"(?:^|;)(Template\\[\w:]+)", stack))


def compare(lab):
    """Both profile the same request."""
    arch = run("dpkg", "--print-architecture").stdout.strip()
    extension = next(packages.unpacked("excimer", arch, ["php-excimer"]).rglob("excimer.so"))
    daemon, folded = lab.daemon("--sample-hz", HZ), lab.tmp / "excimer"
    address = serve(lab, lab.cgroup("page"), f"extension={extension}",
                    f"auto_prepend_file={PAGE.with_name('excimer.php')}", "max_execution_time=0")
    ask(address, seconds=1, folded=folded)
    client = threading.Thread(target=ask, args=[address], kwargs={"seconds": SECONDS + 1, "folded": folded})
    client.start()
    seen = profile(daemon, lab.root / "page", "--duration", SECONDS)
    client.join()
    (lab.root / "page").file("cgroup.kill").write_text("1")
    stop(daemon.process)
    ours, theirs = Counter(), Counter()
    for stack, weight in seen.stacks.items():
        ours[functions(stack)] += weight
    for stack, weight in (line.rsplit(" ", 1) for line in folded.read_text().splitlines()):
        theirs[functions(stack)] += int(weight)
    report("% of samples with the whole stack", [100 * seen.weight(WHOLE) / seen.total], 1)
    report_agreement(ours, theirs)


def keep_asking(address, done):
    """The server comes and goes meanwhile."""
    while not done.wait(0.001):
        with suppress(OSError):
            ask(address, seconds=0.5)
            continue
        done.wait(0.5)


def php(lab):
    """A templating loop under php-fpm with opcache, and Excimer's view of it"""
    compare(lab)
    (words, address), done = command(lab), threading.Event()
    (client := threading.Thread(target=keep_asking, args=(address, done))).start()
    lab.callback(client.join)
    lab.callback(done.set)
    report_cost(lab, *words)
