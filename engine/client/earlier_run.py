"""What a new run takes over from an earlier one: an answer, and the files that made it."""

from collections.abc import Callable
from dataclasses import dataclass

from teamrace.engine.record import events
from teamrace.engine.record.kept_files import Contents, read_kept
from teamrace.engine.record.log import Query
from teamrace.engine.record.results import answer_of, best_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.inquiries import team_of
from teamrace.engine.teams.forum import MAX_BODY
from teamrace.verifiers.common.errors import UserError


@dataclass(frozen=True)
class Inheritance:
    parent: events.Parent
    answer: bytes
    files: Contents
    doubt: str = ""
    """Why the earlier run would not have handed this answer back, in a sentence."""


@dataclass(frozen=True)
class EarlierRun:
    """By default the run's best is taken. `submission` is a number within `team`."""

    folder: RunFolder
    team: int | None = None
    submission: int | None = None
    hint: str = ""

    def inheritance(self) -> Inheritance:
        """An accused patch is taken only if it was chosen by its number."""
        if len(self.hint) > MAX_BODY:
            raise UserError("The hint is too long.", f"Write up to {MAX_BODY:,} characters.")
        state = self.folder.state()
        if self.submission is not None:
            return self._of_submission(state)
        best = best_of(self.folder, state, self.team)
        if state.board.is_accused(best):
            fix = "Start from another team's best, or from nothing."
            if best.team:
                fix += f" To take it anyway, choose submission {best.number} of team {best.team}."
            raise UserError("The review accuses that patch of cheating.", fix)
        files = read_kept(self.folder.path, best.team, best.number)
        return Inheritance(self._parent(state, state.raced), answer_of(self.folder, best), files)

    def _of_submission(self, state: RunState) -> Inheritance:
        if self.team is None:
            raise UserError("Each team numbers its own submissions.", "Name the team too.")
        last = team_of(state, self.team).last_submission
        found = self.folder.find_events(Query(types=["submission"], team=self.team))
        own = (each for each in found if isinstance(each, events.Submission))
        if not (chosen := next((each for each in own if each.id == self.submission), None)):
            fix = f"Choose from 1 to {last}." if last else "It has submitted nothing."
            raise UserError(f"Team {self.team} has no submission {self.submission}.", fix)
        return Inheritance(
            self._parent(state, chosen.elapsed or 0),
            answer_of(self.folder, chosen),
            read_kept(self.folder.path, chosen.team, chosen.id),
            _doubt_about(state, chosen),
        )

    def _parent(self, state: RunState, seconds: float) -> events.Parent:
        return events.Parent(
            run=self.folder.path.name,
            began=state.began,
            team=self.team,
            submission=self.submission,
            seconds=seconds,
            hint=self.hint.strip(),
        )


def earlier_run(
    run: str | None,
    team: int | None,
    submission: int | None,
    hint: str | None,
    name_of: Callable[[str], str],
) -> EarlierRun | None:
    """From what a user has typed. `name_of` gives the name of a keyword as the user knows it."""
    if run is not None:
        return EarlierRun(RunFolder.find(run), team, submission, hint or "")
    for key, value in {"from_team": team, "from_submission": submission, "hint": hint}.items():
        if value is not None:
            raise UserError(
                f"{name_of(key)} is for a run that starts from an earlier one.",
                f"Name that with {name_of('start_from')}.",
            )
    return None


def _doubt_about(state: RunState, submission: events.Submission) -> str:
    review = state.board.reviews.get(submission.sha256)
    if review and review.finding == "accused":
        return "The earlier run's review accuses that patch of cheating."
    known = state.board.teams.get(submission.team, {}).get(submission.path)
    return "The earlier run set that answer aside." if known and known.state == "set_aside" else ""
