"""What a fault is, and what a recording of some holds.

A recording is a directory with three files:

    history.cgprof   an export of the daemon's history
    client.log       a line for each request: when it was due, the seconds that it took, its status and its route
    truth.json       a Truth, with the incidents in the order of their times

Times are seconds since the epoch. Cgroups are named by their paths below the Truth's `root`.
"""

import json
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

HISTORY, CLIENT_LOG, TRUTH = "history.cgprof", "client.log", "truth.json"


@dataclass
class Cause:
    """What a right answer says. It is written with the fault, before any answer is known."""

    service: str  # The first service that the fault hurts.
    kinds: list[str]  # Those that are right for that service, as "KIND" or "blocked/REASON".
    culprit: str | None = None  # The cgroup at the end of the chain. It is the service, if that is its own trouble.
    address: str | None = None  # It stands in for the culprit, if that is not on this host.
    function: str | None = None  # A regular expression, where the culprit is plainly in one function.
    instigator: str | None = None  # A client whose requests made the culprit slow. To name it is right too.


@dataclass
class Fault:
    name: str
    cause: Cause
    plant: Callable  # plant(stack, strength) is a context manager. The strength is from 0 to 1.


def fault(faults, *cause, **more):
    """Adds a generator to the dictionary `faults`. It starts the trouble, yields, and mends it."""
    def add(generator):
        faults[generator.__name__] = Fault(generator.__name__, Cause(*cause, **more), contextmanager(generator))
        return generator
    return add


@dataclass
class Incident:
    fault: str
    start: float
    end: float
    strength: float
    cause: Cause


@dataclass
class Truth:
    seed: int
    root: str
    front: str  # The service that the client calls.
    services: list[str]  # Those to ask about, if there are no incidents.
    start: float
    end: float
    incidents: list[Incident] = field(default_factory=list)

    def write(self, directory):
        Path(directory, TRUTH).write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def read(cls, directory):
        fields = json.loads(Path(directory, TRUTH).read_text())
        incidents = [Incident(**entry | {"cause": Cause(**entry["cause"])}) for entry in fields["incidents"]]
        return cls(**fields | {"incidents": incidents})


class Request(NamedTuple):
    due: float
    took: float
    status: int  # It is 0 if no reply came.
    route: str


def read_requests(directory):
    rows = map(str.split, Path(directory, CLIENT_LOG).read_text().split("\n")[:-1])
    return [Request(float(due), float(took), int(status), route) for due, took, status, route in rows]
