"""What cgprofd costs, beside perf. Each figure is a median with its range. Run it as root on a quiet host."""

import os
import platform
import resource
import sys
import tempfile
from pathlib import Path

from accuracy import accuracy
from block_io import block_io, host_cost
from go_frames import go
from guests import collection, estimates, instructions
from java_frames import java
from lab import Lab, run
from mark_cost import mark_cost
from memory_profiles import fault_cost, new_bytes
from memory_figures import memory_figures
from names import names
from node_frames import node, node_losses
from overload import churn, saturated
from pages import day_page, hour_report, zoom
from past import explain, month, recording, tenfold
from php_frames import php
from python_frames import python
from replies import idle, readers, scrape
from rivals import PERF, has_bpf_counters
from ruby_frames import ruby
from sampling import blocked, compiling, containers, forks, profiler, standing
from scores import causes, incident
from servers import postgres, redis
from stalls import memory_stalls, sleepers, stalls
from switches import growth, inside, reads, switch

PARTS = (switch, reads, inside, instructions, growth, collection, estimates, idle, scrape, readers, profiler, compiling,
         standing, containers, blocked, forks, names, go, python, java, node, node_losses, ruby, php, recording, month,
         tenfold, explain, zoom, hour_report, day_page, saturated, churn, accuracy, stalls, memory_stalls, sleepers,
         redis, postgres, block_io, host_cost, new_bytes, fault_cost, mark_cost, causes, incident, memory_figures)


def main():
    parts = {part.__name__: part for part in PARTS}
    if os.geteuid() != 0 or not set(sys.argv[1:]) <= parts.keys():
        sys.exit(f"run as root, with any of: {' '.join(parts)}")
    if not os.path.isdir("/sys/kernel/tracing/events"):
        run("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, {run(PERF, '--version').stdout.strip()}")
    if not has_bpf_counters():
        print(f"{PERF} has no --bpf-counters, so that rival is left out; give another with PERF=")
    for name in sys.argv[1:] or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as tmp, Lab(Path(tmp)) as lab:
            parts[name](lab)


main()
