"""A run's results, in the forms that programs read."""

import csv
import io
from typing import Any

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState, TeamState
from teamrace.verifiers.errors import UserError


def summary(folder: RunFolder, state: RunState) -> dict[str, Any]:
    best = state.best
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
        },
        "teams": [
            {"team": team.number, "size": team.spec.size, "best": team.best_score}
            for team in state.teams
        ],
        "unseen": state.unseen.score if state.unseen and state.has_unseen else None,
        "baseline": state.task.baseline.score,
        "less_protected": state.task.less_protected,
        "usage": state.spent.model_dump(),
    }


def best_answer(folder: RunFolder, state: RunState) -> bytes:
    if state.best is None:
        raise UserError("The run has no valid answer.", "`teamrace export --events` shows why.")
    return folder.answer(state.best.file, state.best.sha256)


def scores_csv(state: RunState) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["team_size", "score", "goal", "status"])
    # A floor that was set too high must not put no answer above a valid one.
    scores = [state.task.floor, *(team.best.score for team in state.teams if team.best)]
    floor = min(scores) if state.task.goal == "max" else max(scores)
    for team in state.teams:
        score = team.best.score if team.best else floor
        writer.writerow([team.spec.size, score, state.task.goal, _status(state, team)])
    return text.getvalue()


def _status(state: RunState, team: TeamState) -> str:
    if team.lost:
        return "lost"
    if team.helped:
        return "helped"
    if team.done or state.status == "finished":
        return "ok" if team.best else "lost" if team.failures else "no_answer"
    return "lost" if state.status == "failed" else "unfinished"
