"""Plants faults in a running stack, and records them.

A stack is an object with `lab`, `front` and `services` as in a Truth, and `start_client(log, seed)`, which returns the
process of a client that writes the log. Faults may use whatever else it has.
"""

import random
import time
from dataclasses import dataclass

from incidents import CLIENT_LOG, HISTORY, Incident, Truth
from lab import PATIENCE, eventually, run


@dataclass
class Pace:
    """In seconds. A pair is a range to draw from."""

    warm_up: float = 20  # It is not recorded.
    lead: float = 20  # The quiet time before the first fault.
    fault: tuple[float, float] = (8, 20)
    pause: tuple[float, float] = (10, 20)


def plan(faults, seed, pace):
    """Each fault once, with its strength, its length and the pause after it."""
    draw = random.Random(seed)
    return [(fault, round(draw.random(), 2), draw.uniform(*pace.fault), draw.uniform(*pace.pause))
            for fault in draw.sample(faults, len(faults))]


def record(stack, daemon, faults, seed, directory, pace):
    """With no faults, it records a quiet stretch of `pace.lead` seconds."""
    directory.mkdir(parents=True)
    log = directory / CLIENT_LOG
    client = stack.start_client(log, seed)
    eventually(lambda: log.exists() and log.stat().st_size, "the client's first reply")
    time.sleep(pace.warm_up)
    truth = Truth(seed, stack.lab.root.path, stack.front, stack.services, start=time.time(), end=0)
    time.sleep(pace.lead)
    for fault, strength, length, pause in plan(faults, seed, pace):
        print(f"{time.strftime('%T')}  {fault.name}, at strength {strength} for {length:.0f} s", flush=True)
        start = time.time()
        with fault.plant(stack, strength):
            time.sleep(length)
        truth.incidents.append(Incident(fault.name, start, time.time(), strength, fault.cause))
        time.sleep(pause)
    truth.end = time.time()
    # The load goes on until the last step is in the history, or its end would be a change.
    time.sleep(2)
    assert client.poll() is None, "the client has ended"
    run(daemon.program, "export", "--socket", daemon.socket, "--since", f"@{truth.start:.0f}",
        "--until", f"@{truth.end:.0f}", "-o", directory / HISTORY)
    client.terminate()
    client.wait(PATIENCE)
    truth.write(directory)
