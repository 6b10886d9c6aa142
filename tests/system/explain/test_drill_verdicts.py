"""How `make drill` judges an answer."""

from datetime import datetime, timezone

import pytest
from incidents import Cause, Incident, Request, Truth
from verdicts import Harm, Verdict, harm_of, is_harm, judge, usual_times, windows

BACKUP = Incident("backup", 100, 110, 0.5, Cause("db", ["blocked/disk"], "backup", function="copy_volume"))
LOST_20 = Harm(lost=20, usual=4, failures=0)


def span(start, end, size=20):
    return {"start": datetime.fromtimestamp(start, timezone.utc).isoformat(),
            "end": datetime.fromtimestamp(end, timezone.utc).isoformat(), "size_seconds": size}


def finding(**changes):
    return {"kind": "blocked", "reason": "peer", "cgroup": "/shop/nginx", "culprit": "/shop/backup",
            "function": "copy_volume", "text": "said"} | span(101, 111) | changes


def verdict(*findings, incident=BACKUP, asked="nginx", harm=LOST_20):
    return judge(incident, harm, "/shop", asked, findings)


def truth_of(incidents, end):
    return Truth(1, "/shop", "nginx", ["nginx"], 0, end, incidents)


def test_only_the_first_finding_of_the_incidents_time_counts():
    earlier, innocent = finding(culprit="/shop/cron", **span(80, 99)), finding(culprit="/shop/db")
    assert verdict(earlier, finding(), innocent) == Verdict("said", True, False, True, 20, True)
    assert verdict(earlier, innocent, finding()) == Verdict("said", False, True, False, 20, True)
    assert verdict(earlier) == Verdict(right_function=False, right_size=False)


def test_a_repeated_finding_counts_only_with_its_times_in_the_incident():
    times = [span(10, 20, 90), span(100, 104, 7), span(106, 110, 9)]
    assert verdict(finding(times=times, **times[0])).size == 16
    assert not verdict(finding(times=[span(10, 20), span(200, 210)])).right


def test_the_first_service_that_is_hurt_must_have_the_true_reason():
    assert verdict(finding(reason="disk"), asked="db").right
    assert verdict(finding(), asked="db") == Verdict("said", False, False, True, 20, True)


@pytest.mark.parametrize("cause, said, right, wrong_culprit", [
    (Cause("db", ["slow_replies"], "db"), {"kind": "slow_replies", "cgroup": "/shop/db", "culprit": None}, True, False),
    (Cause("db", ["slow_replies"], "db"), {"kind": "slow_replies", "culprit": None}, False, False),
    (Cause("db", ["slow_replies"], "db", instigator="cron"), {"culprit": "/shop/cron"}, True, False),
    (Cause("api", ["blocked/peer"], address="far:443"), {"culprit": None, "address": "far:443"}, True, False),
    (Cause("api", ["blocked/peer"], address="far:443"), {"culprit": None, "address": "near:80"}, False, True),
    (Cause("api", ["blocked/peer"], address="far:443"), {"culprit": "/shop/api"}, False, True)])
def test_who_is_accused(cause, said, right, wrong_culprit):
    judged = verdict(finding(**said), incident=Incident("any", 100, 110, 0.5, cause))
    assert (judged.right, judged.wrong_culprit) == (right, wrong_culprit)


def test_a_size_may_be_a_quarter_off():
    assert [verdict(finding(size_seconds=size)).right_size for size in (14, 15, 25, 26)] == [False, True, True, False]
    assert verdict(finding(), harm=Harm(lost=0.2, usual=4, failures=50)).right_size is None


def test_the_client_loses_what_exceeds_each_routes_usual_time():
    took = {"/a": 0.25, "/b": 1}
    requests = [Request(due, took[route] + 2 * (100 <= due < 110) + 30 * (due == 50), 502 if due == 105 else 200, route)
                for due in range(200) for route in took]
    assert usual_times(truth_of([BACKUP], 200), requests) == took
    assert harm_of(BACKUP, requests, took) == Harm(lost=40, usual=20, failures=2)
    harms = Harm(40, 20, 0), Harm(9, 20, 9), Harm(0.9, 0.1, 0), Harm(0, 20, 10)
    assert [harm.hurt for harm in harms] == [True, False, False, True]


def test_windows_are_even_and_hold_nothing_of_their_neighbours_incidents():
    incidents = [Incident("any", 20 + 30 * n, 30 + 30 * n, 0.5, BACKUP.cause) for n in range(10)]
    assert windows(truth_of(incidents, 320)) == [(0, 169, incidents[:5]), (155, 320, incidents[5:])]


def test_more_cpu_is_harm_only_with_slower_replies():
    said = finding(), finding(kind="more_cpu"), finding(kind="more_cpu", replies={})
    assert list(map(is_harm, said)) == [True, False, True]
