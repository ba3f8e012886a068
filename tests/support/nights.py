"""A team's whole night, through the real judge, scoreboard and finals, on simulated scores."""

import contextlib
import hashlib
import random

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.finals import Finals
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.scoring.score_events import Submission
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.scoring.scorekeeper import Scorekeeper
from teamrace.tasks.definition.manifest import Manifest
from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.noise import Baseline
from teamrace.verifiers.verdict import Verdict


def steady(score):
    return lambda chance: score


def coin(high, share, low=0):
    return lambda chance: high if chance.random() < share else low


def timing(seconds):
    """It has 15% of noise, and one run in a hundred stalls."""

    def draw(chance):
        stall = 3 if chance.random() < 0.01 else 1
        return seconds * stall * chance.lognormvariate(0, 0.15)

    return draw


def ticks(seconds):
    """A timing from a clock so coarse that the usual run takes ten ticks."""
    return lambda chance: round(seconds * chance.lognormvariate(0, 0.1), 1)


def passes(share):
    """How many of 20 flaky tests pass."""
    return lambda chance: sum(chance.random() < share for _ in range(20))


def at_first(runs, first, later):
    """It scores `first` so many times, and from then on `later`. None is a crash."""
    left = iter([first] * runs)
    return lambda chance: next(left, later)


class Night:
    """It is its own verifier and its own log. An answer is a function that draws a score."""

    def __init__(
        self, seed, goal="max", baseline=None, *, timed=False, head_start=None, answer="program"
    ):
        self.chance = random.Random(seed)
        self.answers = {"": baseline, "head-start": head_start}
        self.events = []
        self.submissions = 0
        self.runs = 0
        scores = [baseline(self.chance) for _ in range(9 if timed else 5)] if baseline else [0, 0]
        if answer == "json" and not baseline:
            scores = []  # It has no starter, so nothing shows that its scorer is steady.
        facts = Baseline(scores=scores, timed=timed)
        task = Task(None, Manifest(goal=goal, floor=0, answer=answer), "")
        self.umpire = Judge(task, self, facts)
        self.board = Scoreboard(goal=goal, is_ratio=facts.is_ratio)
        varies = facts.needs_confirming
        if baseline:
            self.board.baseline = Candidate(origin="baseline", score=facts.score, varies=varies)
        if head_start:
            score = head_start(self.chance)
            self.board.head_start = Candidate(
                origin="head_start", score=score, file="head-start", varies=varies
            )
        self._whole = self.board.model_copy(deep=True, update={"kept": None})
        self._keeper = Scorekeeper(self.umpire, self.board, self.answer_of, self.record)

    async def submit(self, *answers, team=1):
        for answer in answers:
            self.submissions += 1
            number = self.submissions
            digest = hashlib.sha256(self.chance.randbytes(8)).hexdigest()
            stored = Submission(team=team, agent=1, id=number, file=str(number), sha256=digest)
            self.answers[stored.path] = answer
            await self.record(stored)
            await self._keeper.conclude(stored, stored.path.encode(), None)

    async def finish(self):
        """Return the answer that wins, if any."""
        finals = Finals(self.umpire, self.board, self, self.submissions)
        await finals.judge_pending()
        await finals.settle()
        return self.answers[self.board.best.file] if self.board.best else None

    async def judge(self, answer, cases=None):
        self.runs += 1
        score = self.answers[answer.decode()](self.chance)
        return Verdict(outcome="invalid" if score is None else "valid", score=score)

    @contextlib.asynccontextmanager
    async def prepared(self, answer):
        yield lambda: self.judge(answer)

    async def record(self, *batch):
        for event in batch:
            self.events.append(event.model_copy(update={"seq": len(self.events) + 1}))
            self.board.take(self.events[-1])
            self._whole.take(self.events[-1])

    async def announce(self, text):
        pass

    async def answer_of(self, answer):
        return (answer.path if isinstance(answer, Submission) else answer.file).encode()

    def event_at(self, seq):
        return self.events[seq - 1]

    def whole_board(self):
        return self._whole
