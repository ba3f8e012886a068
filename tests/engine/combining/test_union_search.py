"""The search finds the best union in few comparisons. Scores here come from a table."""

import contextlib
import itertools
import math
import os
import random
import statistics
from collections import Counter
from types import SimpleNamespace

import pytest

from teamrace.engine.combining.edits import Edit
from teamrace.engine.combining.splitting import Change, union_of
from teamrace.engine.combining.trials import Trials
from teamrace.engine.combining.union_search import UnionSearch
from teamrace.engine.scoring.judge import Judge
from teamrace.tasks.preparing.noise import Baseline
from teamrace.verifiers.verdict import Verdict


def change(name, source):
    """Those whose names begin with the same letter replace the same line."""
    edit = Edit(name[0], 0, (b"old",), (name.encode(),), "100644")
    return Change(source, frozenset([edit]), name, is_idle=name == "notes")


def names_in(edits):
    return {edit.added[0].decode() for edit in edits}


async def searched(teams, score):
    """`score` gives a union's merit from its names, or None if it is invalid."""

    async def compare(ours, theirs, question):
        if (merit := score(names_in(ours))) is None:
            return "invalid"
        other = score(names_in(theirs))
        return "better" if merit > other else "worse" if merit < other else "same"

    search = UnionSearch(
        [[change(name, n) for name in team.split()] for n, team in enumerate(teams)], compare
    )
    await search.run()
    left = {c.file: (why, rival and rival.file) for c, why, rival in search.left_out()}
    return [each.file for each in search.in_order()], left


def adding(**gains):
    return lambda names: sum(gains.get(name, 0) for name in names)


async def test_gains_are_joined_and_all_else_is_dropped_even_from_the_winner():
    kept, left = await searched(["a junk slow notes", "b a useless"], adding(a=5, b=3, slow=-1))
    assert kept == ["a", "b"]
    assert left == dict.fromkeys(["junk", "slow", "useless"], ("no_gain", None)) | {
        "notes": ("idle", None)
    }


async def test_of_two_that_clash_the_better_is_kept_whoever_has_it():
    kept, left = await searched(["a1 b1", "a2", "b3"], adding(a1=2, b1=5, a2=4, b3=1))
    assert kept == ["b1", "a2"]
    assert left == {"a1": ("clash", "a2"), "b3": ("clash", "b1")}


@pytest.mark.parametrize(("gain", "kept", "lost"), [(1, "b", "x"), (3, "x", "b")])
async def test_two_that_fail_the_checks_only_together_clash_too(gain, kept, lost):
    merit = adding(a=2, b=2, c=2, x=gain)
    found, left = await searched(["a b c", "x"], lambda n: None if {"b", "x"} <= n else merit(n))
    assert set(found) == {"a", "c", kept}
    assert left == {lost: ("clash", kept)}


async def test_changes_that_need_each_other_unseen_come_and_go_together():
    def score(names):
        is_broken = ("use" in names and "helper" not in names) or ("x" in names) != ("y" in names)
        return None if is_broken else adding(a=5, use=3)(names)

    kept, _ = await searched(["a x y", "use helper junk"], score)
    assert kept == ["a", "helper", "use"]


async def test_a_change_that_a_better_one_makes_needless_is_dropped():
    kept, _ = await searched(
        ["a c", "b"], lambda n: max(2 * ("a" in n), 3 * ("b" in n)) + ("c" in n)
    )
    assert kept == ["c", "b"]


async def test_losses_that_are_each_too_small_to_see_cannot_add_up():
    async def compare(ours, theirs, question):
        return "worse" if len(theirs) - len(ours) > 2 else "same"

    search = UnionSearch([[change(name, 0) for name in "abcdefghij"]], compare)
    await search.run()
    assert len(search.kept) == 8


def trials_of(ours, theirs, noise=0.02):
    """Real trials, in which two functions give the timings."""

    @contextlib.asynccontextmanager
    async def prepared(patch):
        async def measure(*, afresh=True):
            return Verdict(outcome="valid", score=(ours if patch else theirs)())

        yield measure

    task = SimpleNamespace(manifest=SimpleNamespace(goal="min"))
    baseline = Baseline(scores=[1 - noise, 1, 1 + noise], timed=True, seconds=0.1)
    return Trials(Judge(task, SimpleNamespace(prepared=prepared), baseline), [], lambda _: None)


async def compared(ours, theirs, question, noise=0.02):
    return (await trials_of(ours, theirs, noise).ask(b"patch", b"", question)).finding


async def test_a_few_stalls_at_the_start_do_not_make_a_union_worse():
    chance = random.Random(0)
    stalls = [1.5] * 4
    finding = await compared(
        lambda: stalls.pop() if stalls else chance.gauss(0.9, 0.01),
        lambda: chance.gauss(1, 0.01),
        "final",
    )
    assert finding != "worse"


@pytest.mark.parametrize(("without", "finding"), [(1.04, "worse"), (1, "same")])
async def test_noise_does_not_drop_a_small_gain_or_keep_a_useless_change(without, finding):
    chance = random.Random(0)
    noise = (sign * chance.uniform(0.19, 0.21) for sign in itertools.cycle([-1, 1]))
    rivals = (lambda: without * math.exp(next(noise)), lambda: chance.gauss(1, 0.001))
    assert await compared(*rivals, "costs") == finding


async def test_a_commit_is_measured_until_its_gain_shows_and_that_corrects_the_estimate():
    chance = random.Random(0)
    noise = (sign * chance.uniform(0.09, 0.11) for sign in itertools.cycle([-1, 1]))
    trials = trials_of(lambda: 0.92 * math.exp(next(noise)), lambda: chance.gauss(1, 0.001))
    trial = await trials.ask(b"patch", b"", "share")
    assert trial.measurement.gain.low > 1
    assert trials.least_seconds == pytest.approx(10 * trial.seconds / trial.measurement.gain.pairs)


async def simulate(seed, noise):
    """Ten teams each change five of 25 functions. Half of the changes gain, and a tenth lose.

    Return the comparisons made, and the shares of the best possible gain that the winner and the
    union have. Timings have that much noise, and go through the real comparison.
    """
    chance = random.Random(seed)
    merits = {}
    teams = []
    for team in range(10):
        names = [f"{chr(97 + place)}{team}" for place in chance.sample(range(25), 5)]
        for name in names:
            kind = chance.choices([1, 0, -1], [5, 4, 1])[0]
            merits[name] = kind * chance.uniform(0.03, 0.2)
        teams.append(names)
    teams.sort(key=lambda names: -sum(map(merits.get, names)))
    asked = Counter()

    def seconds(edits):
        return math.exp(-sum(map(merits.get, names_in(edits))) + chance.gauss(0, noise))

    async def compare(ours, theirs, question):
        asked[question] += 1
        rivals = (lambda: seconds(ours), lambda: seconds(theirs))
        return await compared(*rivals, question, noise)

    search = UnionSearch([[change(name, n) for name in t] for n, t in enumerate(teams)], compare)
    await search.run()
    places = {name[0] for name in merits}
    best = sum(max(0, *(m for name, m in merits.items() if name[0] == p)) for p in places)
    found = names_in(union_of(search.kept))
    comparisons = asked.total() + len(search.kept) + 2  # Each commit is measured, and the whole.
    return comparisons, sum(map(merits.get, teams[0])) / best, sum(map(merits.get, found)) / best


async def test_ten_teams_of_five_changes_need_about_a_hundred_comparisons():
    """With TEAMRACE_SEEDS=100 and -s, it prints the figures of the manual."""
    runs = [await simulate(seed, 0.02) for seed in range(int(os.environ.get("TEAMRACE_SEEDS", 3)))]
    for name, values in zip(("comparisons", "winner", "union"), zip(*runs), strict=True):  # noqa: B905
        print(name, min(values), statistics.mean(values), max(values))
    for comparisons, winner, union in runs:
        assert comparisons <= 125
        assert union > max(0.9, winner)
