"""Records the faults of limits in an emulated guest. Run as a program, it is the part that runs in there."""

import shlex
import sys
import tempfile
from pathlib import Path

import rounds
from guest_faults import FAULTS
from guest_stack import UNPACKED, GuestStack, fill_disk
from incidents import CLIENT_LOG, HISTORY, TRUTH
from lab import Daemon, Lab

DISK_LIMITS = {"iops-total": 100, "bps-total": 20_000_000}
MOUNT = Path("/mnt")
PACE = rounds.Pace(warm_up=5, lead=15, fault=(7, 10), pause=(9, 11))


def record(program, faults, seed, directory):
    # The guest has no use for this module, and would take seconds to load it.
    from guest import DISK, LOGS, Guest

    program = program.resolve()
    command = sys.executable, "-B", Path(__file__).resolve(), program, seed, *(fault.name for fault in faults)
    script = f"""
        mount {DISK} {MOUNT}
        mount -t tmpfs tmpfs /dev/shm
        echo +cpu +io +memory >/sys/fs/cgroup/cgroup.subtree_control
        export CGPROFD_GUEST=1 PYTHONPATH="$ROOT/tests/support" UNPACKED={MOUNT / UNPACKED}
        {shlex.join(map(str, command))}
    """
    with tempfile.TemporaryDirectory(prefix="cgprofd-drill-") as tree:
        fill_disk(Path(tree))
        # On its own clock, the emulated CPU is about as fast as a small real one, whatever else the host does.
        guest = Guest("drill", script, own_time=True, disk=Path(tree), disk_limits=DISK_LIMITS,
                      shared=lambda: {"program": program.parent})
        print(f"The guest's console is in {LOGS}/{guest}.log", flush=True)
        outcome = guest.run()
    outcome.assert_passed()
    directory.mkdir(parents=True)
    for name in HISTORY, CLIENT_LOG, TRUTH:
        (directory / name).write_bytes(outcome.files[f"recording/{name}"])


def record_here(program, seed, *names):
    with Lab(MOUNT) as lab:
        print("Starting the servers", flush=True)
        stack = GuestStack(lab)
        print("Starting the daemon", flush=True)
        daemon = Daemon(lab, ["--history", lab.history], program=program)
        print("Starting the client", flush=True)
        rounds.record(stack, daemon, [FAULTS[name] for name in names], int(seed), Path("recording"), PACE)


if __name__ == "__main__":
    record_here(*sys.argv[1:])
