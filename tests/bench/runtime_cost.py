"""What a runtime's frames cost, and how two profilers' hottest functions compare."""

import time
from collections import Counter

from lab import BUILD, LAST_CPU, WORK, status_of, stop
from rivals import cpu_seconds, report, sampler_seconds

WARM_UP, SECONDS, ROUNDS = 15, 10, 3


def report_cost(lab, *command, **options):
    """The command keeps a CPU busy until it is killed. A native spinner gives what any sample costs."""
    figures = {}
    for name, words in {"native": (WORK, "spin", 10**7), "runtime": command}.items():
        daemon = lab.daemon("--sample-cpus", LAST_CPU, prefix=(BUILD / "bench/with_bpf", "statistics"))
        cgroup, shares = lab.cgroup(f"cost-{name}"), []
        process = lab.spawn(WORK, "pin", LAST_CPU, "join", cgroup, "exec", *words, **options)
        time.sleep(WARM_UP if name == "runtime" else 2)
        for _ in range(ROUNDS):
            before = cpu_seconds(daemon.process.pid) + sampler_seconds(daemon)
            time.sleep(SECONDS)
            shares.append(100 * (cpu_seconds(daemon.process.pid) + sampler_seconds(daemon) - before) / SECONDS)
        figures[name] = shares, int(status_of(daemon.helper("cgprofd-unwind"))["VmRSS"].split()[0]) / 1024
        cgroup.file("cgroup.kill").write_text("1")
        stop(process)
        stop(daemon.process)
    (native, native_mib), (runtime, runtime_mib) = figures.values()
    report("% of the workload's CPU, for all of cgprofd", runtime)
    report("of that, more than for native code", [share - sorted(native)[ROUNDS // 2] for share in runtime])
    report("MiB more in the unwinder", [runtime_mib - native_mib], 1)


def report_agreement(ours, theirs):
    """Each maps stacks, as tuples of comparable names from the root on, to weights."""
    for kind, part in ("own", lambda stack: stack[-1:]), ("total", set):
        shares = [Counter(), Counter()]
        for share, stacks in zip(shares, (ours, theirs)):
            whole = sum(stacks.values())
            for stack, weight in stacks.items():
                share.update(dict.fromkeys(part(stack), 100 * weight / whole))
        gaps = {name: abs(shares[0][name] - shares[1][name]) for share in shares for name, _ in share.most_common(10)}
        worst = max(gaps, key=gaps.get)
        report(f"ten hottest, {kind}: points apart at most ({worst[-40:]})", [gaps[worst]], 1)
