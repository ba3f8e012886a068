"""End a round when its share of the budget is spent, and start the next from the best so far.

A round starts with one event. Until that is stored, a resumed run finds the last round over, and
does all of this again.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from teamrace.engine.record import events
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.run.grading import LogLedger
from teamrace.engine.run.monitors import TICK_SECONDS
from teamrace.engine.run.reviewer import Reviewer
from teamrace.engine.run.reviewing import Reviews
from teamrace.engine.run.team_supervisor import TeamSupervisor
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.finals import Finals
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.scoring.score_events import RoundStart
from teamrace.tasks.definition.manifest import beats
from teamrace.verifiers.common.errors import UserError


@dataclass
class Rounds:
    folder: RunFolder
    recorder: Recorder
    supervisor: TeamSupervisor
    judge: Callable[[], Judge]
    """It gives the judge as it is now, since the scorer may change."""
    reviewer: Reviewer | None
    _keep_their_gain: set[str] = field(default_factory=set)
    """The hashes of the patches that have passed the unseen benchmark."""

    async def watch(self) -> None:
        state = self.recorder.state
        cohorts = state.cohorts()
        while True:
            for cohort in cohorts:
                if self._is_over(cohort):
                    await self._start_next(cohort)
            await asyncio.sleep(TICK_SECONDS)

    def _time_share(self) -> float:
        seconds = self.recorder.state.config.seconds
        return self.recorder.clock.read() / seconds if seconds else 0

    def _is_over(self, cohort: list[TeamState]) -> bool:
        going_on = [team for team in cohort if team.has_rounds_left]
        if not going_on or self.recorder.state.pauses.keys() - {"person"}:
            return False
        if (time_share := self._time_share()) >= 1:
            return False
        is_spent = time_share >= going_on[0].round.ends_at or all(team.done for team in going_on)
        return is_spent or going_on[0].round_ended is not None

    async def _start_next(self, cohort: list[TeamState]) -> None:
        numbers = [team.number for team in cohort]
        async with self.supervisor.teams_stopped(numbers):
            try:
                await self._check_the_best(numbers)
            except UserError as error:
                text = f"The next round starts from a best that is not fully checked. {error.cause}"
                await self.recorder.emit(events.Notice(text=text))
            if event := next_round(self.recorder.state, cohort, self._time_share()):
                await self.recorder.emit(event)

    async def _check_the_best(self, teams: list[int]) -> None:
        """Every agent will build on it, so a trick must be found now, and not at the end.

        Nothing is measured side by side yet. That would move the scores of teams that still race.
        """
        state = self.recorder.state
        judge = self.judge()
        ledger = LogLedger(self.folder, state, self.recorder.emit)
        finals = Finals(judge, state.board, ledger, submissions=0)
        await finals.judge_pending(teams)
        while True:
            await finals.recall_forgotten()
            best = state.board.best_among(teams)
            if not best or state.board.is_accused(best):
                return
            baseline = state.board.baseline
            is_untried = best.team and best.sha256 not in self._keep_their_gain
            if judge.unseen and baseline and is_untried:
                # A pass is not recorded, or the grading would take it for measured already.
                if (verdict := await finals.on_unseen(best, baseline)).counts:
                    self._keep_their_gain.add(best.sha256)
                else:
                    await ledger.record(verdict)
            elif self.reviewer and best.sha256 not in state.board.reviews:
                await Reviews(self.reviewer, ledger, ledger.emit, state.config.prices).read(best)
            else:
                return


def next_round(
    state: RunState, cohort: list[TeamState], time_share: float
) -> events.RoundStarted | None:
    """The rounds that are still to come get equal shares of what is left of the budget."""
    teams = [team for team in cohort if not team.stopped]
    if not teams:
        return None
    first = teams[0]
    shares = (agent.spent.share_of(team.spec) for team in teams for agent in team.agents)
    spent = max(time_share, *shares)
    rounds_left = first.spec.rounds - first.round.number
    best = _start_for(state, cohort)
    return events.RoundStarted(
        teams=[team.number for team in teams],
        number=first.round.number + 1,
        ends_at=min(1, spent + (1 - spent) / rounds_left) if rounds_left > 1 else 1,
        start=best and RoundStart(team=best.team, file=best.file, score=best.score),
        hint=first.round_ended.hint if first.round_ended else "",
    )


def _start_for(state: RunState, cohort: list[TeamState]) -> Candidate | None:
    """It is never an accused patch, and never worse than a task folder's starter."""
    best = state.board.best_among(team.number for team in cohort)
    if not best or state.board.is_accused(best):
        return None
    starter = None if state.config.is_repository else state.task.baseline.score
    if starter is not None and beats(state.task.goal, starter, best.score):
        return None
    return best
