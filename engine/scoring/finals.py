"""Settle who has won, once no more answers can come.

Every team's best is put to the test. If it falls, the next one rises and is tested in turn, until
each team's best has passed or the team has none left.
"""

import functools
from collections import Counter
from collections.abc import Collection
from typing import Protocol

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.final_measurement import Entrant, Heat
from teamrace.engine.scoring.judge import Judge, NoScoreError, runs_against_luck
from teamrace.engine.scoring.score_events import Submission, VerdictGiven
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.scoring.scorekeeper import Scorekeeper
from teamrace.engine.scoring.unseen import try_unseen
from teamrace.engine.task_groups import first_error
from teamrace.engine.units import counted
from teamrace.tasks.definition.manifest import beats
from teamrace.verifiers import comparison
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.accounts import OWNER, Owner
from teamrace.verifiers.verdict import ruling

MOST_AT_ONCE = 10
"""A repository's finalists each need a copy, so they are measured in heats, the leaders first."""
RISK = 0.002
"""At each look, the chance that any finalist with no true gain is found to beat its rival."""
REPEAT_SECONDS = 30
"""A leader that seems steady is repeated for about this long at most."""
SECOND_CHANCES = 3
"""How many of a team's answers that lost to a fallen best are compared once more."""
_LEAST_ROUNDS = 10
_PLAINLY_AHEAD = 0.2


class Ledger(Protocol):
    """What the finals need of a run's log and folder."""

    async def record(self, *verdicts: VerdictGiven) -> None:
        """Store all or none, and fold them into the run's scoreboard."""
        ...

    async def announce(self, text: str) -> None: ...

    async def answer_of(self, answer: Candidate | Submission) -> bytes: ...

    def event_at(self, seq: int) -> Submission | VerdictGiven: ...

    def whole_board(self) -> Scoreboard:
        """The scoreboard as it is now, with nothing forgotten."""
        ...


class Finals:
    def __init__(self, judge: Judge, board: Scoreboard, ledger: Ledger, submissions: int) -> None:
        self._judge = judge
        self._board = board
        self._ledger = ledger
        self._keeper = Scorekeeper(judge, board, ledger.answer_of, ledger.record)
        self._runs = runs_against_luck(submissions)
        self._repeats = Counter[str]()
        self._falls = 0
        self._heats = 0
        self._tried: set[str] = set()
        self._second_chances = Counter[int]()

    async def judge_pending(self, teams: Collection[int] | None = None) -> None:
        """Give the verdicts that are still due. Raises a UserError if the verifier fails."""

        async def for_team(team: int) -> None:
            OWNER.set(Owner(team))
            for event in (event for event in owed if event.team == team):
                submission = event if isinstance(event, Submission) else event.submitted
                first = event if isinstance(event, VerdictGiven) and event.valid else None
                self._tried.add(submission.path)
                answer = await self._ledger.answer_of(submission)
                last = await self._keeper.conclude(submission, answer, first)
                if last.pending:
                    failures.append(last)

        owed = [self._ledger.event_at(seq) for seq in sorted(self._board.pending.values())]
        owed = [event for event in owed if teams is None or event.team in teams]
        failures: list[VerdictGiven] = []
        await first_error(*map(for_team, {event.team for event in owed}))
        if failures:
            raise verifier_failed("on a submission that came in time", failures[0].feedback)

    async def settle(self) -> None:
        """Raises a UserError if the verifier fails. A later try goes on from the log."""
        has_changed = self._judge.may_vary
        while has_changed:
            await self.recall_forgotten()
            has_changed = (
                await self._repeat_steady()
                or await self._measure_varying()
                or await self._try_unseen()
                or await self._give_second_chance()
            )

    async def recall_forgotten(self) -> None:
        """Put back a candidate that has risen from below those that the scoreboard keeps."""
        for team in sorted(self._board.corrected):
            due = self._ledger.whole_board().best_of(team)
            known = self._board.best_of(team)
            if due and not (known and known.file == due.file):
                verdict = ruling("valid", "It is its team's best now.", due.score)
                evidence = {"values": due.values, "checks": due.checks, "memory": due.memory}
                restated = self._judge.event(
                    due.submitted,
                    verdict.model_copy(update=evidence),
                    "remeasure" if due.state == "finalist" else "confirm",
                    corrects=due.seq,
                    runs=1 + due.varies,
                    gain=due.gain,
                    values_before=due.values_before,
                )
                await self._ledger.record(restated)

    async def _repeat_steady(self) -> bool:
        """Run again the bests that seemed steady. Return whether one has fallen."""
        for rank, best in enumerate(self._board.bests()):
            runs = self._runs_owed(best, is_leader=not rank) - self._repeats[best.file]
            if runs <= 0:
                continue
            is_suspect = self._may_be_luck(best)
            if is_suspect and not self._repeats:
                await self._ledger.announce("Scoring each team's best again.")
            self._repeats[best.file] += runs
            answer = await self._ledger.answer_of(best)
            other = await self._judge.find_another_score(answer, best.score, runs, REPEAT_SECONDS)
            if other and other.outcome == "failure":
                if not is_suspect:  # It has scored twice, and a failure is no sign of luck.
                    continue
                raise verifier_failed("while the bests were scored again", other.feedback)
            if other:
                remark = "Measured again, it fails."
                if other.valid:
                    remark = "Its score varies after all, so it has to win a comparison."
                fall = self._judge.correction(
                    best, other, remark, counts=False, pending=other.valid
                )
                self._falls += 1
                await self._ledger.record(fall)
                await self.recall_forgotten()
                return True
        if self._board.pending:  # Only now is it known what the fallen have to beat.
            await self.judge_pending()
            return True
        return False

    def _runs_owed(self, best: Candidate, *, is_leader: bool) -> int:
        """Each fall gives luck another chance, so the next leader has more to prove."""
        if best.state == "finalist" or self._varies(best):
            return 0
        if self._may_be_luck(best):
            return self._runs + self._falls if is_leader else 1
        return self._runs if is_leader and self._has_a_runner_up(best) else 0

    def _has_a_runner_up(self, best: Candidate) -> bool:
        board = self._board
        others = [board.start, *(each for team in board.teams for each in board.candidates(team))]
        return any(each and each.is_standing and each.score != best.score for each in others)

    def _may_be_luck(self, best: Candidate) -> bool:
        """Code always may be. A JSON answer may be, once there is a sign of a random scorer."""
        if self._judge.runs_code or self._falls or self._has_seen_luck:
            return True
        # A random scorer that gave one answer the same score twice gives it to others too.
        own = self._board.candidates(best.submitted.team)
        return sum(each.score == best.score for each in own) > 2

    @functools.cached_property
    def _has_seen_luck(self) -> bool:
        return self._ledger.whole_board().has_seen_luck

    async def _measure_varying(self) -> bool:
        """Measure the bests side by side, if any that varies is still due. Return whether so."""
        bests = self._board.bests()
        due = [best for best in bests if best.state != "finalist" and self._varies(best)]
        if not due:
            return False
        if not self._heats:
            due = bests
            await self._ledger.announce(f"Measuring {counted(len(due), 'finalist')} side by side.")
        risk = RISK / (len(due) * (1 + self._heats))
        for first in range(0, len(due), MOST_AT_ONCE):
            await self._run_heat(due[first : first + MOST_AT_ONCE], risk)
        return True

    async def _run_heat(self, candidates: list[Candidate], risk: float) -> None:
        board = self._board
        is_slow = comparison.most_pairs(self._judge.baseline.seconds) == comparison.LEAST_CAP
        heat = Heat(
            self._judge,
            [await self._entrant(each) for each in candidates],
            Entrant(board.baseline) if board.baseline else None,
            await self._entrant(start)
            if (start := board.head_start) and start.is_standing and not board.is_accused(start)
            else None,
            risk,
            least_rounds=comparison.LEAST_PAIRS if is_slow else max(_LEAST_ROUNDS, self._runs),
        )
        try:
            await heat.measure()
        except NoScoreError as error:
            raise verifier_failed("while the bests were measured again", str(error)) from None
        earlier = [best for best in board.bests() if best.state == "finalist" and self._heats]
        self._heats += 1
        await self._ledger.record(*heat.verdicts(earlier[0] if earlier else None))

    async def _entrant(self, candidate: Candidate) -> Entrant:
        """A score that varies must also beat the steady one that it displaced."""
        own = self._board.candidates(candidate.team) if candidate.team else []
        steady = [
            Entrant(each)
            for each in own
            if each.is_standing
            and each.file != candidate.file
            and not self._varies(each)
            and not self._board.is_accused(each)
        ]
        return Entrant(candidate, await self._ledger.answer_of(candidate), rivals=steady[:1])

    async def _try_unseen(self) -> bool:
        """Try the next best that is due on the unseen benchmark. Return whether there was one."""
        baseline = self._board.baseline
        due = [b for b in self._board.bests() if all(c.kind != "unseen" for c in b.checks)]
        if not (self._judge.unseen and baseline and due):
            return False
        best = due[0]
        await self._ledger.announce(f"Trying team {best.team}'s best on the unseen benchmark.")
        await self._ledger.record(await self.on_unseen(best, baseline))
        return True

    async def on_unseen(self, best: Candidate, baseline: Candidate) -> VerdictGiven:
        """Its verdict after the unseen benchmark. It is not recorded yet."""
        answer = await self._ledger.answer_of(best)
        try:
            found = await try_unseen(self._judge, answer, best.score, baseline.score)
        except NoScoreError as error:
            raise verifier_failed("on the unseen benchmark", str(error)) from None
        counts = found.check.state != "failed"
        remark = "It still counts." if counts else "It loses its gain on the unseen benchmark."
        evidence = {
            "values": best.values,
            "memory": best.memory,
            "checks": (*best.checks, found.check),
            "printed": found.printed,
        }
        verdict = ruling("valid", remark, best.score).model_copy(update=evidence)
        return self._judge.correction(
            best,
            verdict,
            "",
            counts=counts,
            runs=1 + best.varies,
            gain=best.gain,
            values_before=best.values_before,
        )

    async def _give_second_chance(self) -> bool:
        """Compare again an answer that lost to a best that was not what it seemed."""
        for team in sorted(self._board.corrected):
            if self._second_chances[team] < SECOND_CHANCES and (each := self._overlooked(team)):
                self._second_chances[team] += 1
                self._tried.add(each.file)
                answer = await self._ledger.answer_of(each)
                if answer:  # An empty patch is the baseline itself.
                    verdict = await self._keeper.compare(each.submitted, answer, "confirm")
                    await self._ledger.record(verdict)
                return True
        return False

    def _overlooked(self, team: int) -> Candidate | None:
        own = self._ledger.whole_board().candidates(team)
        bar = self._board.to_beat(team)
        has_lost_one = any(
            each.state == "set_aside" or self._board.is_accused(each) for each in own
        )
        for each in own:
            if each.state != "valid" or each.file in self._tried or self._board.is_accused(each):
                continue
            if not bar:
                return each
            margin = 0 if has_lost_one else _PLAINLY_AHEAD * abs(bar.score)
            is_ahead = beats(self._board.goal, each.score, bar.score)
            return each if is_ahead and abs(each.score - bar.score) > margin else None
        return None

    def _varies(self, candidate: Candidate) -> bool:
        return candidate.varies or self._judge.baseline.needs_confirming


def verifier_failed(when: str, feedback: str) -> UserError:
    cause = feedback.partition("\n")[0].rstrip(".")
    return UserError(f"The verifier failed {when}. {cause}.", "Fix that, and resume the run.")
