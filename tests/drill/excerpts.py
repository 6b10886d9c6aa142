"""Cuts some incidents out of a recording, as data for a test. docs/drill.md describes it.

An excerpt is NAME.cgprof, an export of the drill's cgroups alone, and NAME.json, with the truth of each incident and
the harm that it did to the client.
"""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from anonymous import anonymous
from incidents import HISTORY, Cause, Incident, Truth, read_requests
from lab import CGPROFD, ROOT, run
from verdicts import DRAIN, Harm, harm_of, usual_times

EXCERPTS = ROOT / "tests/data/drills"


class Excerpt(NamedTuple):
    export: Path
    root: str
    incidents: dict[str, tuple[Incident, Harm]]  # By their faults.


def read_excerpt(name):
    truth, incidents = json.loads((EXCERPTS / f"{name}.json").read_text()), {}
    for entry in truth["incidents"]:
        harm = Harm(**entry.pop("harm"))
        incidents[entry["fault"]] = Incident(**entry | {"cause": Cause(**entry["cause"])}), harm
    return Excerpt(EXCERPTS / f"{name}.cgprof", truth["root"], incidents)


def cut(directory, truth, first, last, stem):
    """It has the quiet time before the first incident, and that after the last."""
    before, chosen, after = truth.incidents[:first], truth.incidents[first:last + 1], truth.incidents[last + 1:]
    since, until = before[-1].end + DRAIN if before else truth.start, after[0].start - 1 if after else truth.end
    export, requests = Path(f"{stem}.cgprof"), read_requests(directory)
    run(CGPROFD, "export", truth.root, "--hide-culprits", "--history", directory / HISTORY,
        "--since", f"@{math.ceil(since)}", "--until", f"@{math.floor(until)}", "-o", export)
    export.write_bytes(anonymous(export.read_bytes()))
    export.chmod(0o644)
    usual = usual_times(truth, requests)
    incidents = [asdict(each) | {"harm": asdict(harm_of(each, requests, usual))} for each in chosen]
    Path(f"{stem}.json").write_text(json.dumps({"root": truth.root, "incidents": incidents}, indent=1) + "\n")
    print(f"{export}: {export.stat().st_size // 1024} KiB, with {', '.join(each.fault for each in chosen)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("name", help=f"of the two files in {EXCERPTS}")
    parser.add_argument("first", help="the fault of the first incident")
    parser.add_argument("last", nargs="?", help="that of the last; by default, the same")
    options = parser.parse_args()
    try:
        truth = Truth.read(options.recording)
    except OSError as error:
        parser.error(f"{options.recording} is no recording of `make drill`: {error}")
    faults, ends = [each.fault for each in truth.incidents], [options.first, options.last or options.first]
    if not set(ends) <= set(faults) or faults.index(ends[0]) > faults.index(ends[1]):
        parser.error(f"choose from the recording's faults, in their order: {' '.join(faults)}")
    EXCERPTS.mkdir(exist_ok=True)
    cut(options.recording, truth, *map(faults.index, ends), EXCERPTS / options.name)


if __name__ == "__main__":
    main()
