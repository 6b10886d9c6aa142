"""Judges explain's findings by a recording's truth and by its client's log."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import mean, median

INCIDENTS_A_WINDOW = 7
# After a fault, queues may take this many seconds to drain.
DRAIN = 5
# An incident hurt if so many requests failed, or if it cost so many seconds and such a share of the usual time.
HURT_FAILURES, HURT_SECONDS, HURT_SHARE = 10, 1, 0.5
SIZE_TOLERANCE = 0.25
HARM = {"delayed", "throttled", "blocked", "slow_replies", "killed", "crashed"}
# Where one of these has no culprit, it says that the trouble is the cgroup's own.
OWN_TROUBLE = {"slow_replies", "more_cpu", "killed", "crashed", "blocked/stopped"}
# What a service may say of trouble further down its chain.
UPSTREAM = ["blocked/peer"]


def windows(truth):
    """Runs of incidents, as (since, until, incidents). Neighbours share the quiet time between them."""
    incidents, count = truth.incidents, math.ceil(len(truth.incidents) / INCIDENTS_A_WINDOW)
    cuts = [len(incidents) * n // count for n in range(count + 1)]
    return [(incidents[first - 1].end + DRAIN if first else truth.start,
             incidents[last].start - 1 if last < len(incidents) else truth.end, incidents[first:last])
            for first, last in pairwise(cuts)]


def is_during(request, incident):
    return incident.start - 1 <= request.due < incident.end + DRAIN


def usual_times(truth, requests):
    """Each route's mean time between the incidents. A median over 10 s slices keeps a hiccup out of it."""
    slices = defaultdict(lambda: defaultdict(list))
    for request in requests:
        if truth.start <= request.due < truth.end and not any(is_during(request, each) for each in truth.incidents):
            slices[request.route][request.due // 10].append(request.took)
    return {route: median(map(mean, times.values())) for route, times in slices.items()}


@dataclass
class Harm:
    lost: float
    usual: float  # The seconds that the same requests usually take.
    failures: int

    @property
    def slowed(self):
        return self.lost >= max(HURT_SECONDS, HURT_SHARE * self.usual)

    @property
    def hurt(self):
        return self.slowed or self.failures >= HURT_FAILURES


def harm_of(incident, requests, usual):
    return harm_to([request for request in requests if is_during(request, incident)], usual)


def harm_to(during, usual):
    expected = sum(usual[request.route] for request in during)
    return Harm(sum(request.took for request in during) - expected, expected,
                sum(request.status != 200 for request in during))


def span_of(time):
    return [datetime.fromisoformat(time[edge]).timestamp() for edge in ("start", "end")]


def times_during(finding, incident):
    """Those of a finding's occurrences that overlap the incident. A kill or a crash may have no length."""
    return [time for time in finding.get("times") or [finding]
            if span_of(time)[0] < incident.end and span_of(time)[1] >= incident.start]


def kind_of(finding):
    return f"blocked/{finding.get('reason')}" if finding["kind"] == "blocked" else finding["kind"]


def accused_by(finding):
    """The path or the address at which a finding puts the cause, or None."""
    return finding["culprit"] or finding.get("address") or (
        finding["cgroup"] if kind_of(finding) in OWN_TROUBLE else None)


def is_harm(finding):
    return finding["kind"] in HARM or finding.get("replies") is not None


@dataclass
class Verdict:
    """Of the first finding that overlaps an incident. What could not be judged is None."""

    text: str = "(no finding at that time)"
    right: bool = False
    wrong_culprit: bool = False
    right_function: bool | None = None
    size: float | None = None
    right_size: bool | None = None


def judge(incident, harm, root, asked, findings):
    """A finding that stops at a link of the chain, and names it as the culprit, has a wrong culprit."""
    cause = incident.cause
    finding = next((finding for finding in findings if times_during(finding, incident)), None)
    if not finding:
        return Verdict(right_function=False if cause.function else None, right_size=False if harm.slowed else None)
    guilty = [cause.address] if cause.address else [f"{root}/{name}" for name in (cause.culprit, cause.instigator)
                                                    if name]
    found = accused_by(finding) in guilty
    right = found and kind_of(finding) in (cause.kinds if asked == cause.service else UPSTREAM + cause.kinds)
    size = sum(time["size_seconds"] for time in times_during(finding, incident))
    return Verdict(finding["text"], right, not found and bool(finding["culprit"] or finding.get("address")),
                   found and bool(re.search(cause.function, finding["function"] or "")) if cause.function else None,
                   size, abs(size / harm.lost - 1) <= SIZE_TOLERANCE if harm.slowed else None)
