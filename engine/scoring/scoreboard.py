"""The one place that says who is best, for an agent, a team or a run.

It is folded from the log's submissions and verdicts, and does no input or output. When a candidate
falls, the next one rises. `candidate.py` lists the states.
"""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.combine_events import Combined
from teamrace.engine.scoring.review import Review
from teamrace.engine.scoring.score_events import RoundStart, RoundStarted, Submission, VerdictGiven
from teamrace.tasks.definition.manifest import Goal, beats, sign_of

KEPT = 8
"""A team keeps at least this many of its leading candidates. The log has the rest."""
MAX_FAILURES = 1000


class Scoreboard(BaseModel):
    goal: Goal
    baseline: Candidate | None = None
    """The untouched repository. A task folder's starter is only an example, and does not race."""
    head_start: Candidate | None = None
    is_ratio: bool = False
    """Whether scores are timings, which all change by one factor with the machine's speed."""
    scale: float = 1
    """The product of those factors so far."""
    kept: int | None = KEPT
    """With None, nothing is forgotten."""
    teams: dict[int, dict[str, Candidate]] = {}
    """Each team's candidates, by their file."""
    corrected: set[int] = set()
    """The teams of which a candidate was measured again, so that a forgotten one may be due."""
    pending: dict[str, int] = {}
    """By its file, each submission that awaits a verdict, with the latest event about it."""
    unjudged: dict[str, int] = {}
    """By its file, each submission on which the verifier failed, with that verdict."""
    starts: dict[int, RoundStart | None] = {}
    """What each team that is past its first round started this one from."""
    reviews: dict[str, Review] = {}
    """By the patch's hash. One that is accused ranks below all that are not."""
    combined: Candidate | None = None
    """The union of the teams' changes. It stands for as long as the answers that it is from."""
    combined_from: list[str] = []
    """The files of those answers. The first was the winner."""

    @property
    def result(self) -> Candidate | None:
        """What the run would hand back now: the union, unless the race has since overtaken it."""
        best = self.best
        if not (self.combined and best):
            return best
        is_new = best.file not in self.combined_from
        return (
            best if is_new and beats(self.goal, best.score, self.combined.score) else self.combined
        )

    @property
    def best(self) -> Candidate | None:
        """The best single answer. It is never the baseline, which changes nothing."""
        return self.best_among(self.teams)

    def best_among(self, teams: Iterable[int]) -> Candidate | None:
        """The best of these teams, or the head start if that is better."""
        head_start = self.head_start if self.start is self.head_start else None
        return self._top([head_start, *map(self.best_of, teams)])

    @property
    def start(self) -> Candidate | None:
        """The better starting point. One noisy baseline cannot outrank a proven head start."""
        if self.baseline and self.baseline.varies:
            return self._top([self.head_start]) or self.baseline
        return self._top([self.head_start, self.baseline])

    def best_of(self, team: int, agent: int | None = None) -> Candidate | None:
        """The team's own best, or one agent's. It may be worse than the head start."""
        own = self.teams.get(team, {}).values()
        return self._top(each for each in own if agent in (None, each.agent))

    def to_beat(self, team: int) -> Candidate | None:
        """What the team's next answer is held against."""
        return self._top([self.best_of(team), self.start, self.given_to(team)])

    def given_to(self, team: int) -> Candidate | None:
        """The answer that the team's agents found in their folders when its round began."""
        if team not in self.starts:
            return self.head_start
        if not (start := self.starts[team]):
            return None
        return self.teams.get(start.team, {}).get(start.file) if start.team else self.head_start

    def note_round(self, event: RoundStarted) -> None:
        self.starts.update(dict.fromkeys(event.teams, event.start))

    def bests(self) -> list[Candidate]:
        """Each team's best, the leader first."""
        return sorted(filter(None, map(self.best_of, self.teams)), key=self._rank)

    def candidates(self, team: int) -> list[Candidate]:
        """The team's candidates in any state, by their score. The accused come last."""
        return sorted(self.teams.get(team, {}).values(), key=self._rank)

    @property
    def has_seen_luck(self) -> bool:
        """Whether the score of any submission has been found to vary."""
        return any(each.varies for own in self.teams.values() for each in own.values())

    def is_accused(self, candidate: Candidate) -> bool:
        review = self.reviews.get(candidate.sha256)
        return review is not None and review.finding == "accused"

    def accused(self) -> list[Candidate]:
        """Each team's leading candidate that the review accuses, and the head start if it is."""
        if not self.reviews:
            return []
        groups = [list(own.values()) for own in self.teams.values()]
        if self.head_start:
            groups.append([self.head_start])
        tops = (self._top(c for c in group if self.is_accused(c)) for group in groups)
        return sorted(filter(None, tops), key=self._rank)

    def note_review(self, sha256: str, review: Review) -> None:
        self.reviews[sha256] = review
        for team, own in self.teams.items():
            if any(map(self.is_accused, own.values())):
                self.corrected.add(team)
        self._drop_union_of_the_fallen()

    def sources(self) -> list[Candidate]:
        """The answers that may be combined, the winner first. If any was reviewed, each was."""
        leaders = {each.sha256: each for each in reversed([self.best, *self.bests()]) if each}
        return [
            each
            for each in sorted(leaders.values(), key=self._rank)
            if not self.is_accused(each) and (each.sha256 in self.reviews or not self.reviews)
        ]

    def note_union(self, event: Combined) -> None:
        found = event.measurement
        self.combined_from = event.sources
        self.combined = Candidate(
            origin="combined",
            state="finalist",
            score=event.score,
            seq=event.seq,
            file=event.commits[-1].file,
            sha256=event.commits[-1].sha256,
            varies=found.varies,
            gain=found.gain,
            values=found.after.values,
            checks=found.checks,
            memory=found.after.memory,
        )

    def _drop_union_of_the_fallen(self) -> None:
        if not self.combined:
            return
        answers = [self.head_start, *(c for own in self.teams.values() for c in own.values())]
        sources = (each for each in answers if each and each.file in self.combined_from)
        if any(self.is_accused(each) or not each.is_standing for each in sources):
            self.combined = None

    def for_team(self, team: int, after: int = 0) -> Self:
        """A copy that has only the team's starting points, and its submissions after that one."""
        later = {file: c for file, c in self.teams.get(team, {}).items() if c.number > after}
        own = {team: later}
        if (given := self.given_to(team)) and given.team:
            own.setdefault(given.team, {})[given.file] = given
        known = {each.sha256 for each in [*own[team].values(), self.head_start, given] if each}
        reviews = {sha256: each for sha256, each in self.reviews.items() if sha256 in known}
        emptied: dict[str, object] = {"corrected": set(), "pending": {}, "unjudged": {}}
        emptied |= {"combined": None, "combined_from": []}
        starts = {team: self.starts[team]} if team in self.starts else {}
        return self.model_copy(
            update={"teams": own, "reviews": reviews, "starts": starts, **emptied}
        )

    def take(self, event: Submission | VerdictGiven) -> None:
        if isinstance(event, Submission):
            self.pending[event.path] = event.seq
        elif event.stage != "unseen":
            self._note_what_is_due(event)
            self._place(event)

    def _note_what_is_due(self, verdict: VerdictGiven) -> None:
        if verdict.stage == "final" or self.is_stale(verdict):
            return
        if verdict.pending:
            self.pending[verdict.path] = verdict.seq
        else:
            self.pending.pop(verdict.path, None)
        if verdict.outcome != "failure":
            self.unjudged.pop(verdict.path, None)
            return
        self.unjudged[verdict.path] = verdict.seq
        if len(self.unjudged) > MAX_FAILURES:
            del self.unjudged[next(iter(self.unjudged))]

    def is_stale(self, verdict: VerdictGiven) -> bool:
        """Whether it is a failure on an answer that was scored again before its agent resumed."""
        is_open = verdict.path in self.pending or verdict.path in self.unjudged
        return verdict.stage == "live" and verdict.outcome == "failure" and not is_open

    def _place(self, verdict: VerdictGiven) -> None:
        own = self.teams.setdefault(verdict.team, {})
        if verdict.stage == "remeasure" or verdict.corrects:
            self._correct(own, verdict)
            self._drop_union_of_the_fallen()
        elif verdict.score is not None:
            # An answer that is judged twice, as after a kill, does not lose to itself.
            rivals = [own.get(verdict.path), Candidate.of(verdict, verdict.score)]
            own[verdict.path] = self._top(rivals) or Candidate.of(verdict, verdict.score)
        if self.kept and len(own) > 2 * self.kept:
            self._forget(verdict.team, self.kept)

    def _correct(self, own: dict[str, Candidate], verdict: VerdictGiven) -> None:
        self.corrected.add(verdict.team)
        self._move_starts(verdict)
        before = own.get(verdict.path)
        if verdict.score is not None:
            own[verdict.path] = Candidate.of(verdict, verdict.score)
        elif before:
            own[verdict.path] = Candidate.of(verdict, before.score)
        if before and not verdict.corrects:
            self._end_with(own, own[verdict.path].model_copy(update={"seq": before.seq}))

    def _end_with(self, own: dict[str, Candidate], finalist: Candidate) -> None:
        """Older logs measured one finalist for each team, and let nothing rise in its place."""
        for file, each in list(own.items()):
            if not (finalist.is_standing and beats(self.goal, finalist.score, each.score)):
                del own[file]
        own[finalist.file] = finalist

    def _move_starts(self, verdict: VerdictGiven) -> None:
        """The starting points get the scores that they had beside this finalist."""
        if self.baseline and (score := verdict.beside.get("baseline")) is not None:
            if self.is_ratio and score > 0 and score != self.baseline.score:
                self._rescale(score / self.baseline.score)
            self.baseline = self.baseline.model_copy(update={"score": score})
        if self.head_start and "head_start" in verdict.beside:
            update: dict[str, object] = {"state": "set_aside", "why": "fails"}
            if (score := verdict.beside["head_start"]) is not None:
                update = {"state": "finalist", "score": score}
            self.head_start = self.head_start.model_copy(update=update)

    def _rescale(self, factor: float) -> None:
        def scaled(candidate: Candidate) -> Candidate:
            return candidate.model_copy(update={"score": candidate.score * factor})

        self.scale *= factor
        self.head_start = scaled(self.head_start) if self.head_start else None
        self.combined = scaled(self.combined) if self.combined else None
        for own in self.teams.values():
            own.update({file: scaled(each) for file, each in own.items()})

    def _forget(self, team: int, kept: int) -> None:
        """Keep the leaders, each agent's best, and the best of the set aside and of the accused.

        What a round under way has started from is kept too.
        """
        ranked = self.candidates(team)
        standing = [each for each in ranked if each.is_standing]
        agents_bests = {each.agent: each for each in reversed(standing)}
        fallen = [each for each in ranked if each.state == "set_aside"]
        accused = [each for each in standing if self.is_accused(each)]
        staying = [*standing[:kept], *agents_bests.values(), *fallen[:1], *accused[:1]]
        started_from = {start.file for start in self.starts.values() if start}
        staying += [each for each in ranked if each.file in started_from]
        self.teams[team] = {each.file: each for each in staying}

    def _top(self, candidates: Iterable[Candidate | None]) -> Candidate | None:
        standing = (each for each in candidates if each and each.is_standing)
        return min(standing, key=self._rank, default=None)

    def _rank(self, candidate: Candidate) -> tuple[bool, float, int]:
        return self.is_accused(candidate), -sign_of(self.goal) * candidate.score, candidate.seq
