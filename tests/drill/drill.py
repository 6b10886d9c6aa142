"""Plants faults among real servers, records them, and scores what `explain` says. docs/drill.md describes it."""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import faults
import guest_drill
import guest_faults
import rounds
from incidents import TRUTH
from lab import BUILD, CGPROFD, Daemon, Lab
from scoring import score
from stack import Stack, prefix

PARTS = ["host", "guest", "quiet", "score"]
FAULTS = {"host": faults.FAULTS, "guest": guest_faults.FAULTS}


@contextmanager
def running_stack(program):
    # The files must be on a disk, which /tmp may not be.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="cgprofd-drill-") as tmp, Lab(Path(tmp)) as lab:
        # Only the daemon's own build can export its history, and the tree may be built again meanwhile.
        yield Stack(lab), Daemon(lab, ["--history", lab.history], prefix(), program=shutil.copy(program, tmp))


def chosen_faults(part, options):
    known = FAULTS.get(part, {})
    return [known[name] for name in options.faults or known if name in known]


def record(part, seed, directory, options):
    if part == "guest":
        guest_drill.record(options.program, chosen_faults(part, options), seed, directory)
        return
    pace = rounds.Pace(lead=options.quiet_minutes * 60) if part == "quiet" else rounds.Pace()
    with running_stack(options.program) as (stack, daemon):
        rounds.record(stack, daemon, chosen_faults(part, options), seed, directory, pace)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--seeds", nargs="*", type=int, help="by default, a fresh one")
    parser.add_argument("--faults", nargs="*", help="by default, all")
    parser.add_argument("--quiet-minutes", type=float, default=10)
    parser.add_argument("--recordings", nargs="*", type=Path, help="those to score, or the directory for new ones")
    parser.add_argument("--program", type=Path, default=CGPROFD)
    parser.add_argument("--all", action="store_true", help="print the right answers too")
    options = parser.parse_args()
    options.parts = options.parts or ["host", "guest", "quiet"]
    homes = {name: part for part, known in FAULTS.items() for name in known}
    for what, given, known in ("part", options.parts, PARTS), ("fault", options.faults or [], homes):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"there is no {what} {unknown[0]}; choose from {' '.join(known)}")
    if strays := [name for name in options.faults or [] if homes[name] not in options.parts]:
        parser.error(f"{strays[0]} is a fault of the part {homes[strays[0]]}; add that part")
    options.parts = [part for part in options.parts if part not in FAULTS or chosen_faults(part, options)]
    if options.parts != ["score"]:
        if "score" in options.parts or len(options.recordings or []) > 1:
            parser.error("new recordings go into one directory and are always scored; give `score` alone for old ones")
        if os.geteuid():
            parser.error("recording needs root; run it with sudo")
    return options


def main():
    options = parse_options()
    places = options.recordings or [BUILD / "drill/recordings"]
    if options.parts == ["score"]:
        directories = [truth.parent for place in places for truth in sorted(place.rglob(TRUTH))]
        if not directories:
            sys.exit(f"There is no recording in {' or '.join(map(str, places))}. `make drill` makes some.")
    else:
        # Only the lab's clean-up ends the servers and the faults.
        for ending in signal.SIGTERM, signal.SIGHUP:
            signal.signal(ending, signal.default_int_handler)
        directories = []
        for seed in options.seeds or [random.randrange(10**6)]:
            for part in options.parts:
                directories.append(places[0] / f"{part}-{seed}-{time.strftime('%Y%m%dT%H%M%S')}")
                print(f"Recording {part} with seed {seed} into {directories[-1]}", flush=True)
                record(part, seed, directories[-1], options)
        print()
    score(options.program, directories, options.all)


if __name__ == "__main__":
    main()
