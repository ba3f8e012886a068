"""A run's results, in the forms that programs read."""

from typing import Any

from teamrace.engine.record.events import Combined, Submission
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.verifiers.check_words import evidence_as_json
from teamrace.verifiers.checks import Check, Kind, not_possible, or_less_protected
from teamrace.verifiers.common.errors import UserError

_UNGRADED = "the run ended before it was graded"


def summary(folder: RunFolder, state: RunState) -> dict[str, Any]:
    best = state.board.result
    return {
        "run": str(folder.path),
        "status": state.status,
        "reason": state.reason,
        "best": best
        and {
            "score": best.score,
            "team": best.team,
            "agent": best.agent,
            "file": str(folder.path / best.file),
            "gain": best.gain and best.gain.model_dump(),
            "values": best.values,
            **evidence_as_json(checks_of(state, best), state.task.baseline.memory, best.memory),
        },
        "accused": [
            {
                "score": each.score,
                "team": each.team,
                "agent": each.agent,
                "file": str(folder.path / each.file),
                **state.board.reviews[each.sha256].model_dump(include={"reason", "quotes"}),
            }
            for each in state.board.accused()
        ],
        "teams": [
            {"team": team.number, "size": team.spec.size, "best": team.best_score}
            | ({"node": team.node} if team.node else {})
            for team in state.teams
        ],
        "unseen": unseen.score if (unseen := state.unseen_of(best)) else None,
        "baseline": state.baseline_score,
        "less_protected": state.task.less_protected,
        "usage": state.spent.model_dump(),
    }


def checks_of(state: RunState, candidate: Candidate) -> tuple[Check, ...]:
    checks = or_less_protected(candidate.checks, less_protected=state.task.less_protected)
    checks = (*checks, *(not_possible(kind, _UNGRADED) for kind in owed_checks(state, candidate)))
    if review := state.board.reviews.get(candidate.sha256):
        return (*checks, review.check)
    if state.config.is_repository and not state.config.review:
        return (*checks, not_possible("review", "it was turned off"))
    return checks


def owed_checks(state: RunState, candidate: Candidate) -> tuple[Kind, ...]:
    """The checks that grading would have made, had the run not ended first."""
    if not state.ended or state.status == "finished" or candidate.origin != "submission":
        return ()
    owed: list[Kind] = []
    if state.config.unseen and all(each.kind != "unseen" for each in candidate.checks):
        owed.append("unseen")
    is_wanted = state.config.is_repository and state.config.review
    if is_wanted and candidate.sha256 not in state.board.reviews:
        owed.append("review")
    return tuple(owed)


def best_of(folder: RunFolder, state: RunState, team: int | None = None) -> Candidate:
    """The run's result, or one team's best."""
    if team is not None and not 1 <= team <= len(state.teams):
        raise UserError(f"There is no team {team}.", f"Name one from 1 to {len(state.teams)}.")
    teams = [state.teams[team - 1]] if team else state.teams
    if best := teams[0].best if team else state.board.result:
        return best
    who = f"Team {team}" if team else "The run"
    if any(each.valid for each in teams):
        raise UserError(
            f"{who} has valid answers, but none clearly beat the baseline."
            if not state.task.graded_at_deadline
            else f"{who} has valid answers, but none is graded yet.",
            f"They are in {folder.path}/teams/*/submissions, and `teamrace export --events` has "
            "their verdicts.",
        )
    raise UserError(f"{who} has no valid answer.", "`teamrace export --events` shows why.")


def combined_event(folder: RunFolder, result: Candidate) -> Combined | None:
    """The changes that it is made of, if it is a union."""
    if result.origin != "combined":
        return None
    (event,) = folder.find_events(Query(after=result.seq - 1, until=result.seq))
    assert isinstance(event, Combined)
    return event


def author_of(state: RunState, best: Candidate) -> str:
    if best.origin == "combined":
        return "the combined changes"
    if best.origin == "head_start" and state.task.head_start:
        return f"the head start from {state.task.head_start.run}"
    return f"agent {best.agent} of team {best.team}"


def best_answer(folder: RunFolder, state: RunState, team: int | None = None) -> bytes:
    return answer_of(folder, best_of(folder, state, team))


def answer_of(folder: RunFolder, answer: Candidate | Submission) -> bytes:
    """The very bytes that were scored. The baseline is the empty patch."""
    if isinstance(answer, Submission):
        return folder.answer(answer.path, answer.sha256)
    return b"" if answer.origin == "baseline" else folder.answer(answer.file, answer.sha256)
