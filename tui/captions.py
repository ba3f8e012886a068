"""Captions for an audience. Each tells one thing, about one team."""

from dataclasses import dataclass

from teamrace.engine.record.activity import Activity
from teamrace.engine.record.state import RunState, Step, TeamState
from teamrace.tui import wording
from teamrace.tui.post_words import read_and_gained

READING_SECONDS = 3
"""A caption stays for this long, unless a gain comes."""


@dataclass(frozen=True)
class Caption:
    team: int
    seq: int
    headline: str
    detail: str = ""
    is_gain: bool = False


class Narrator:
    """It chooses the caption, and so the team in view."""

    def __init__(self) -> None:
        self._caption: Caption | None = None
        self._since = 0.0

    def caption(self, state: RunState, now: float, chosen: int | None) -> Caption | None:
        """With `chosen`, it tells of that team alone. `now` is in seconds on the wall's clock."""
        teams = [state.teams[chosen - 1]] if chosen else state.teams
        gain = _latest([_last_gain(state, team) for team in teams])
        latest = _latest([gain, *map(_last_post, teams)])
        shown = self._caption
        if not shown or shown.seq > state.seq or chosen not in (None, shown.team):
            wanted = latest
        elif gain and gain.seq > shown.seq:
            wanted = gain
        elif now - self._since >= READING_SECONDS:
            wanted = latest
        else:
            wanted = shown
        if wanted != shown:
            self._caption = wanted
            self._since = now
        return wanted


def _latest(captions: list[Caption | None]) -> Caption | None:
    return max(filter(None, captions), key=lambda caption: caption.seq, default=None)


def _name(team: TeamState) -> str:
    return f"Team {team.number}" if team.spec.size > 1 else f"Team {team.number}, a solo agent"


def _last_gain(state: RunState, team: TeamState) -> Caption | None:
    if not (team.history and team.best):
        return None
    step = team.history[-1]
    is_record = any(record.seq == step.seq for record in state.history)
    sign = wording.SIGNS["run_best" if is_record else "team_best"]
    rank = "That is the race's best so far." if is_record else "That is the team's best so far."
    if _is_level_with_a_rival(state, team, step):
        rank = "That is level with the race's best."
    if used := step.after_post:
        told = read_and_gained(used)
        rank += f" Post {used.post} was “{used.title}”."
    else:
        told = f"a{team.best.agent} {_rise(team.history)}"
    return Caption(team.number, step.seq, f"{sign} {_name(team)}: {told}.", rank, is_gain=True)


def _is_level_with_a_rival(state: RunState, team: TeamState, step: Step) -> bool:
    earlier = [record for record in state.history if record.seq < step.seq]
    if not earlier or any(own.seq == earlier[-1].seq for own in team.history):
        return False
    return wording.differ_by_a_hair(earlier[-1].score, step.score)


def _rise(history: list[Step]) -> str:
    scores = [step.score for step in history[-2:]]
    if wording.differ_by_a_hair(scores[0], scores[-1]):
        return f"improved on {wording.score(scores[0])} by a hair"
    *before, after = (wording.score(each, wording.digits_for(scores, 4)) for each in scores)
    return f"improved the best from {before[0]} to {after}" if before else f"scored {after}"


def _last_post(team: TeamState) -> Caption | None:
    posts = (line for line in reversed(team.activity) if line.kind == "post")
    if not (line := next(posts, None)):
        return None
    return Caption(team.number, line.seq, f"✉ {_name(team)}: {_posted(line)}", f"“{line.text}”")


def _posted(line: Activity) -> str:
    return f"a{line.agent} posted to its teammates." if line.agent else "a person gave a hint."
