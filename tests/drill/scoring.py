"""Asks explain about recordings, and prints how it did."""

import json
import math
import time
from collections import defaultdict
from typing import NamedTuple

from incidents import HISTORY, Incident, Truth, read_requests
from lab import run
from verdicts import Harm, Verdict, harm_of, harm_to, is_harm, judge, span_of, usual_times, windows


class Answer(NamedTuple):
    incident: Incident
    harm: Harm
    asked: str
    is_front: bool
    verdict: Verdict
    command: str


def explain(program, directory, truth, service, since, until):
    """The findings, and a command that prints them."""
    command = (program, "explain", f"{truth.root}/{service}", "--history", directory / HISTORY,
               "--since", f"@{math.ceil(since)}", "--until", f"@{math.floor(until)}")
    return json.loads(run(*command, "--format", "json").stdout)["findings"], " ".join(map(str, command))


def answers_of(program, directory, truth):
    requests = read_requests(directory)
    usual = usual_times(truth, requests)
    for since, until, incidents in windows(truth):
        said = {service: explain(program, directory, truth, service, since, until)
                for service in {truth.front, *(incident.cause.service for incident in incidents)}}
        for incident in incidents:
            harm = harm_of(incident, requests, usual)
            for asked in dict.fromkeys([truth.front, incident.cause.service]):
                findings, command = said[asked]
                yield Answer(incident, harm, asked, asked == truth.front,
                             judge(incident, harm, truth.root, asked, findings), command)


def tally(answers, quality):
    """How many have the quality, and of how many it could be judged."""
    judged = [value for answer in answers if (value := getattr(answer.verdict, quality)) is not None]
    return sum(judged), len(judged)


def share(count, total):
    return f"{count} of {total} ({count / total:.0%})" if total else "none to judge"


def sides(answers):
    return ([answer for answer in answers if answer.is_front],
            [answer for answer in answers if answer.asked == answer.incident.cause.service])


def described(what, start, end, harm):
    return (f"{what}, {time.strftime('%T', time.localtime(start))} for {end - start:.0f} s: the client lost "
            f"{harm.lost:.1f} s beyond its usual {harm.usual:.1f} s, and {harm.failures} requests failed")


def heading(answer):
    return described(answer.incident.fault, answer.incident.start, answer.incident.end, answer.harm)


def flaws_of(answer):
    verdict, cause = answer.verdict, answer.incident.cause
    flaws = {f"wrong culprit, as it is {cause.address or cause.culprit}": verdict.wrong_culprit,
             f"not {' or '.join(cause.kinds)} by {cause.address or cause.culprit}":
                 not verdict.right and not verdict.wrong_culprit,
             f"not in {cause.function}": verdict.right and verdict.right_function is False,
             f"a size of {verdict.size or 0:.1f} s":
                 answer.is_front and verdict.size is not None and verdict.right_size is False}
    return [flaw for flaw, holds in flaws.items() if holds]


def print_answers(answers, everything):
    for answer in answers:
        if (flaws := flaws_of(answer)) or everything:
            print(f"{heading(answer)}\n  {answer.asked}: {'; '.join(flaws) or 'right'}\n"
                  f"  > {answer.verdict.text}\n  $ {answer.command}\n")


def print_scores(answers):
    qualities = {"right": ("FIRST", "The true cause is first"), "wrong_culprit": ("WRONG", "A wrong culprit"),
                 "right_size": ("SIZE", "Seconds lost, within 25%"), "right_function": ("FUNC", "The true function")}
    by_fault = defaultdict(list)
    for answer in answers:
        by_fault[answer.incident.fault].append(answer)
    print(f"{'':24}{'Asked about the front':>28}{'About the first one hurt':>28}")
    print(f"{'FAULT':24}" + 2 * "".join(f"{title:>7}" for title, _ in qualities.values()))
    for fault, some in sorted(by_fault.items()):
        cells = [tally(side, quality) for side in sides(some) for quality in qualities]
        print(f"{fault:24}" + "".join(f"{f'{count}/{total}' if total else '-':>7}" for count, total in cells))
    print(f"\n{'':26}{'The front':22}{'The first one hurt':22}Both")
    for quality, (_, title) in qualities.items():
        print(f"{title:26}" + "".join(f"{share(*tally(side, quality)):22}"
                                      for side in (*sides(answers), answers)).rstrip())


def print_quiet(program, recordings):
    """What the client lost meanwhile tells a false alarm from trouble that nobody planted. Both count."""
    alarmed = []
    for directory, truth in recordings:
        usual = usual_times(truth, requests := read_requests(directory))
        for service in truth.services:
            findings, command = explain(program, directory, truth, service, truth.start, truth.end)
            harms = list(filter(is_harm, findings))
            alarmed.append(bool(harms))
            for finding in harms:
                start, end = span_of(finding)
                harm = harm_to([request for request in requests if start <= request.due < end], usual)
                print(f"{described('A finding of harm in a quiet stretch', start, end, harm)}\n"
                      f"  > {finding['text']}\n  $ {command}\n")
    minutes = sum(truth.end - truth.start for _, truth in recordings) / len(recordings) / 60
    print(f"Quiet stretches of {minutes:.0f} minutes, one for each service, with a finding of harm: "
          f"{share(sum(alarmed), len(alarmed))}")


def score(program, directories, everything=False):
    recordings = [(directory, Truth.read(directory)) for directory in directories]
    answers = [answer for directory, truth in recordings if truth.incidents
               for answer in answers_of(program, directory, truth)]
    if hurt := [answer for answer in answers if answer.harm.hurt]:
        print_answers(hurt, everything)
        print_scores(hurt)
    if harmless := [answer for answer in answers if answer.is_front and not answer.harm.hurt]:
        print(f"\nNot scored, as they did not measurably hurt the client: {len(harmless)}")
        for answer in harmless:
            print(f"  {heading(answer)}\n    > {answer.verdict.text}")
    if quiet := [(directory, truth) for directory, truth in recordings if not truth.incidents]:
        print()
        print_quiet(program, quiet)
