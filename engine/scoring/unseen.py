"""Try an answer on a repository's unseen benchmark, in turn with the untouched repository.

An honest gain is often smaller on other inputs, so an answer need keep only a part of it. It fails
only if it surely falls short of that. Noise can leave the question open, but cannot fail it.
"""

import math
import random
from dataclasses import dataclass

from teamrace.engine.scoring.judge import Judge, RivalFailsError
from teamrace.tasks.definition.manifest import sign_of
from teamrace.tasks.preparing.noise import differ
from teamrace.verifiers import comparison
from teamrace.verifiers.checks import Check, State, failed
from teamrace.verifiers.comparison import Comparison

KEPT_SHARE = 0.25
"""An answer must keep this share of its gain."""
ENOUGH = 0.1
"""A gain of this share of the baseline's score is enough, however large the other gain was."""
RISK = 0.001
"""At each look, the chance that an answer that keeps just enough is found to fall short."""
LAST_RISK = 0.01
"""The same at the last look, which comes only once."""
_STEADY_PAIRS = 2


@dataclass(frozen=True)
class Finding:
    check: Check
    printed: str = ""
    """What the benchmark printed if it failed. Agents must never see it."""


async def try_unseen(judge: Judge, answer: bytes, score: float, baseline: float) -> Finding:
    """`score` and `baseline` are from the seen benchmark. The judge must have an unseen one.

    Raises NoScoreError if the verifier fails, or the untouched repository does.
    """
    verifier = judge.unseen
    assert verifier
    sign = sign_of(judge.task.manifest.goal)
    test = Comparison(sign, judge.baseline.timed, comparison.LEAST_CAP)
    chance = random.Random(answer)
    async with verifier.prepared(b"") as untouched, verifier.prepared(answer) as patched:
        _, first = await judge.measured(untouched)  # It shows how the score is printed.
        test.cap = comparison.most_pairs(first.seconds)
        state = None
        while not state:
            goes_first = chance.random() < 0.5
            if not goes_first:
                theirs = await judge.measured_again(untouched)
            try:
                ours = await judge.measured_again(patched)
            except RivalFailsError as error:
                return Finding(failed("unseen", "it does not score there"), error.verdict.feedback)
            if goes_first:
                theirs = await judge.measured_again(untouched)
            test.pairs.append((ours, theirs))
            state = decide(test, score, baseline)
    return Finding(Check.of("unseen", state, _detail(test, state)))


def decide(test: Comparison, score: float, baseline: float) -> State | None:
    """What the pairs so far show. None means that more are needed."""
    count = len(test.pairs)
    is_steady = count >= _STEADY_PAIRS and _is_steady(test)
    if count < comparison.LEAST_CAP and not is_steady:
        return None
    share, enough = _bars(test, score, baseline)
    low, high = test.bounds(LAST_RISK if count >= test.cap else RISK)
    needed = min(share, enough)
    if high < needed or (high <= 0 and test.sign * (score - baseline) > 0):
        return "failed"
    if low >= needed or (count >= test.cap and low > 0):
        return "passed"
    if count < test.cap:
        return None
    return "failed" if high < share else "not_possible"


def _bars(test: Comparison, score: float, baseline: float) -> tuple[float, float]:
    """The share of the seen gain, and the gain that is enough, in the units of `test.bounds`."""
    if test.is_ratio and min(score, baseline) > 0:
        return KEPT_SHARE * max(0, test.sign * math.log(score / baseline)), math.log1p(ENOUGH)
    seen = max(0, test.sign * (score - baseline) / abs(baseline)) if baseline else 0
    scale = 1 if test.is_ratio else abs(test.pairs[0][1])
    return KEPT_SHARE * seen * scale, ENOUGH * scale


def _is_steady(test: Comparison) -> bool:
    sides = zip(*test.pairs, strict=True)
    return not test.is_timing and not any(differ(min(side), max(side)) for side in sides)


def _detail(test: Comparison, state: State) -> str:
    if _is_steady(test):
        ours, theirs = test.pairs[0]
        return f"{ours:.6g} there, against the baseline's {theirs:.6g}"
    doubt = ", which is too noisy to tell" if state == "not_possible" else ""
    return f"{test.gain} there{doubt}"
