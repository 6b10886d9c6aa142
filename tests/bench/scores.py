"""How often explain is right."""

import json
import os
import secrets
import subprocess
import time
from collections import Counter

from lab import BUILD, LAST_CPU, WORK, Lab, run, stop
from shop import APPLICATION, Shop
from windows import seconds

SLOW = '''

def check_blocklist(address):
    total = 0
    for number in range(5000):
        total += number
    return total


@app.before_request
def screen():
    for order in load_orders():
        check_blocklist(order["email"])
'''
OTHER_SCORES = {"wrong_culprit": "chains with a wrong culprit",
                "right_size": "chains that were found, with the seconds lost to within 25%",
                "false_harm": "steady graphs with a finding of harm"}


def score(label, right, asked):
    print(f"  {label:<62} {right:>9} of {asked}  ({100 * right / asked:.1f}%)", flush=True)


def causes(lab):
    """explain on random made-up histories. The seeds are fresh, unless SEEDS lists some"""
    seeds = os.environ.get("SEEDS", "").split() or [str(secrets.randbelow(10**9)) for _ in range(10)]
    print(f"  SEEDS='{' '.join(seeds)}'", flush=True)
    right, asked = Counter(), Counter()
    for seed in seeds:
        done = run(BUILD / "bench/explain_score", seed)
        for miss in done.stderr.splitlines():
            print(f"    seed {seed}: {miss}", flush=True)
        for kind, hits, count in map(str.split, done.stdout.splitlines()):
            right[kind] += int(hits)
            asked[kind] += int(count)
    quiet, steady = right.pop("steady"), asked.pop("steady")
    others = {label: (right.pop(name), asked.pop(name)) for name, label in OTHER_SCORES.items()}
    chains = [kind for kind in asked if kind.startswith("chain:")]
    for label, kinds in {"all causes": [kind for kind in asked if kind not in chains], "all chains": chains}.items():
        for kind in kinds:
            score(kind.replace("_", " "), right[kind], asked[kind])
        score(f"{label}: the true one comes first", sum(map(right.get, kinds)), sum(map(asked.get, kinds)))
    for label, counts in others.items():
        score(label, *counts)
    score("steady histories with any finding", steady - quiet, steady)


def run_backup(lab):
    """Returns when it began and ended."""
    began = time.time()
    with open("/dev/urandom") as noise:
        jobs = [lab.spawn(WORK, "pin", LAST_CPU, "join", lab.cgroup("backup.service"), "exec", "xz", "-T1",
                          stdin=noise, stdout=subprocess.DEVNULL) for _ in range(6)]
    time.sleep(5)
    for job in jobs:
        stop(job)
    run("rmdir", lab.root / "backup.service")
    return began, time.time()


def stage_incident(lab):
    """What explain got right."""
    def findings(*cgroup):
        return json.loads(daemon.client("explain", *cgroup, "--format", "json").stdout)["findings"]

    shop, backup = Shop(lab), (lab.root / "backup.service").path
    daemon = lab.daemon("--sample-hz", 199)
    time.sleep(9)
    began, ended = run_backup(lab)
    time.sleep(6)
    first, of_host = next(iter(findings(shop.api.path)), {}), findings()
    shop.deploy(APPLICATION.read_text() + SLOW)
    time.sleep(10)
    rise = next((each for each in findings(shop.api.path) if each["kind"] == "more_cpu"), {})
    delay = first if first.get("kind") == "delayed" else {}
    return {
        "the job: a delay comes first, at its time":
            bool(delay) and began < (seconds(delay["start"]) + seconds(delay["end"])) / 2 < ended,
        "the job: its cgroup is the culprit": delay.get("culprit") == backup,
        "the job: its function is named": delay.get("function") == "lzma_code",
        "the job: it is among the host's findings":
            any(each["culprit"] == backup and shop.api.path in each["members"] for each in of_host),
        "the deployment: the rise is found": bool(rise),
        "the deployment: its function is named":
            [rise.get(key) for key in ("function", "file", "mix")] == ["check_blocklist", "app.py", "different"],
    }


def incident(lab, rounds=3):
    """explain on nginx before a Flask application, through a batch job and then a deployment"""
    right = Counter()
    for n in range(rounds):
        (tmp := lab.tmp / str(n)).mkdir()
        with Lab(tmp, "-incident") as stage:
            right.update({check: int(passed) for check, passed in stage_incident(stage).items()})
    for check, count in right.items():
        score(check, count, rounds)
