"""How alike agents' answers became in the course of a run."""

import contextlib
import itertools
import json
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator

from teamrace.engine.event_base import team_folder
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.verifiers.common.errors import UserError

SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)
STRANGERS = (0, "")
"""The key for agents of different teams, who are alike only by chance."""

Key = tuple[int, str]
Agent = tuple[int, int]

_MOST_PAIRS = 200


def likeness(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / len(first | second) if first or second else 1


def features(file: str, data: bytes) -> frozenset[str]:
    """Of JSON, each value with its place, to three digits. Of all else, its lines."""
    if file.endswith(".json"):
        with contextlib.suppress(ValueError):
            return frozenset(_leaves(json.loads(data), ""))
    return frozenset(filter(None, (line.strip() for line in data.decode("latin-1").splitlines())))


def likeness_over_time(folder: RunFolder, state: RunState) -> dict[Key, dict[float, float]]:
    """By team size and variant, at shares of the valid submissions: the mean over pairs of agents,
    of their latest ones."""
    rows = []
    with folder.open_log() as log:
        # After a first round, answers are alike because they came from one start.
        for team in (each for each in state.teams if each.round.number == 1):
            found = log.fields(
                Query(types=["verdict"], team=team.number), "valid", "stage", "file", "sha256"
            )
            rows += [
                (seq, (team.number, agent), f"{team_folder(team.number)}/{file}", digest)
                for seq, agent, valid, stage, file, digest in found
                if valid and stage == "live"
            ]
    rows.sort()
    curves: dict[Key, dict[float, float]] = defaultdict(dict)
    latest: dict[Agent, frozenset[str]] = {}
    ends = [round(share * len(rows)) for share in SHARES]
    for share, (start, end) in zip(SHARES, itertools.pairwise([0, *ends]), strict=True):
        for who, (file, digest) in {row[1]: row[2:] for row in rows[start:end]}.items():
            latest.pop(who, None)
            with contextlib.suppress(UserError):  # The scores matter more than this plot.
                latest[who] = features(file, folder.answer(file, digest))
        for key, pairs in _pairs(state, sorted(latest)).items():
            curves[key][share] = statistics.fmean(likeness(latest[a], latest[b]) for a, b in pairs)
    return curves


def _pairs(state: RunState, agents: list[Agent]) -> dict[Key, list[tuple[Agent, Agent]]]:
    chance = random.Random(0)
    pairs: dict[Key, list[tuple[Agent, Agent]]] = defaultdict(list)
    for team, group in itertools.groupby(agents, key=lambda agent: agent[0]):
        spec, members = state.teams[team - 1].spec, list(group)
        for pair in itertools.combinations(chance.sample(members, min(len(members), 20)), 2):
            pairs[spec.size, spec.variant].append(pair)
    for _ in range(_MOST_PAIRS if len(agents) > 1 else 0):
        first, second = chance.sample(agents, 2)
        if first[0] != second[0]:
            pairs[STRANGERS].append((first, second))
    return {key: chance.sample(found, min(len(found), _MOST_PAIRS)) for key, found in pairs.items()}


def _leaves(value: object, place: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{place}/{key}")
    else:
        yield f"{place}={value:.3g}" if isinstance(value, float) else f"{place}={value}"
