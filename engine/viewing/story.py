"""What happened in a run, gathered from its log."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from teamrace.engine.record import events
from teamrace.engine.record.log import EventLog, Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState, Step, TeamState
from teamrace.engine.viewing.lineage import TYPES, Link, lineage
from teamrace.engine.viewing.shown_answers import Finding, finding_of
from teamrace.verifiers.common.text import shorten

MOST_TEAMS, MOST_POSTS, MOST_GAINS, MOST_FAULTS = 40, 6, 4, 3
_PAGE, _LINE = 2000, 200


@dataclass(frozen=True)
class Idea:
    """A post, by its title."""

    agent: int | None
    title: str
    readers: int


@dataclass(frozen=True)
class Advance:
    step: Step
    agent: int
    words: str
    """What its agent last said before it."""


@dataclass(frozen=True)
class TeamStory:
    team: TeamState
    ideas: list[Idea]
    """The most read, in the order in which they came."""
    advances: list[Advance]
    """The latest of its bests."""
    rejections: list[tuple[str, int]]
    """The commonest reasons for an invalid answer, each with its count."""
    errors: list[tuple[str, int]]
    """The same for calls and commands that failed."""


@dataclass(frozen=True)
class Story:
    state: RunState
    finding: Finding | None
    chain: list[Link]
    """How the best came about. It is empty if no team gave it."""
    teams: list[TeamStory]
    """The leading ones, best first."""


def story_of(folder: RunFolder, state: RunState) -> Story:
    """Up to `state`, which may be a moment of a live run or of a replay."""
    with folder.open_log() as log:
        teams = [_team_story(log, team, state.seq) for team in state.ranking()[:MOST_TEAMS]]
        chain = []
        if (best := state.best) and best.origin == "submission":
            found = log.find(Query(types=TYPES, team=best.team, until=best.seq))
            found += log.find(Query(types=["scores_cleared"], until=best.seq))
            chain = lineage(sorted(found, key=lambda event: event.seq), state.task.goal, best.seq)
    return Story(state, finding_of(folder, state), chain, teams)


def _verdict(log: EventLog, seq: int) -> events.VerdictGiven:
    verdict = log.at(seq)
    assert isinstance(verdict, events.VerdictGiven)
    return verdict


def _team_story(log: EventLog, team: TeamState, until: int) -> TeamStory:
    def rows(kind: str, *names: str) -> Iterator[tuple[Any, ...]]:
        query = Query(types=[kind], team=team.number, until=until, limit=_PAGE)
        while page := log.fields(query, *names):
            query = query.model_copy(update={"after": page[-1][0]})
            yield from (row[1:] for row in page)

    readers = defaultdict[int, set[int]](set)
    for agent, post, author in rows("post_read", "id", "author"):
        readers[post] |= {agent} - {author}
    posts = sorted(rows("post", "id", "title"), key=lambda row: (len(readers[row[1]]), row[1]))
    verdicts = rows("verdict", "outcome", "feedback")
    results = rows("tool_result", "ok", "tool", "text", "command_fault")
    return TeamStory(
        team,
        ideas=[
            Idea(agent, _one_line(title), len(readers[post]))
            for agent, post, title in sorted(posts[-MOST_POSTS:], key=lambda row: row[1])
        ],
        advances=[_advance(log, step) for step in team.history[-MOST_GAINS:]],
        rejections=_commonest(text for _, outcome, text in verdicts if outcome == "invalid"),
        errors=_commonest(events.fault_in(*told, ok=ok) for _, ok, *told in results),
    )


def _advance(log: EventLog, step: Step) -> Advance:
    verdict = _verdict(log, step.seq)
    before = Query(team=verdict.team, agent=verdict.agent, until=step.seq, limit=3, newest=True)
    said = log.fields(before.model_copy(update={"types": ["turn"]}), "reply.text")
    words = next((text for *_, text in reversed(said) if text), "")
    is_fresh = verdict.stage in ("live", "confirm")
    return Advance(step, verdict.agent, _one_line(words) if is_fresh else "")


def _commonest(faults: Iterable[str | None]) -> list[tuple[str, int]]:
    """Faults that differ only in their numbers count as one, and the first stands for them."""
    counts, examples = Counter[str](), dict[str, str]()
    for fault in map(_one_line, filter(None, faults)):
        kind = re.sub(r"-?\d[\d.,e+-]*", "0", fault)
        counts[kind] += 1
        examples.setdefault(kind, fault)
    return [(examples[kind], count) for kind, count in counts.most_common(MOST_FAULTS)]


def _one_line(text: str) -> str:
    return shorten(" ".join(text[: 4 * _LINE].split()), _LINE)
