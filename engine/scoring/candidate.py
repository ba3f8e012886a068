"""An answer that has a score, and the states that it can be in.

    submitted ─► valid ─► confirmed ─► finalist ─► winner
                   ▲          │            │
                   └──────────┴─► set aside ◄┘

- **submitted**: it is stored, and a verdict is due. The scoreboard lists it under `pending`.
- **valid**: it has a score that does not count. It awaits a comparison, or has lost one, or the
  score is only for practice. A confirmed answer returns here if its score turns out to vary.
- **confirmed**: its score counts. A score that does not vary gets here with its first verdict.
- **finalist**: it was measured again at the end, and has the score that it got then.
- **set aside**: it counted, and no longer does. `why` gives the reason.
- **winner**: it is the best when the run has finished.

A confirmed candidate or a finalist is *standing*. An invalid answer never becomes a candidate.
"""

from pathlib import PurePosixPath
from typing import Literal, Self

from teamrace.engine.event_base import team_folder
from teamrace.engine.frozen import Frozen
from teamrace.engine.scoring.score_events import Start, Submission, VerdictGiven
from teamrace.verifiers.checks import Check
from teamrace.verifiers.comparison import Gain

State = Literal["valid", "confirmed", "finalist", "set_aside"]
Reason = Literal["fails", "not_clearly_better", "loses_gain_on_unseen"]


class Candidate(Frozen):
    score: float
    state: State = "confirmed"
    why: Reason | None = None
    origin: Literal["submission", "combined"] | Start = "submission"
    team: int | None = None
    """Only a submission has a team, an agent and a number."""
    agent: int | None = None
    number: int = 0
    seq: int = 0
    """The verdict that gave it its place. Of two equal scores, the earlier is the better."""
    file: str = ""
    """Relative to the run's folder. The baseline has none, since it is the empty patch."""
    sha256: str = ""
    varies: bool = False
    """Whether its score is an estimate from several measurements."""
    gain: Gain | None = None
    """Over the untouched repository, from the measurement at the end."""
    values: dict[str, float] = {}
    values_before: dict[str, float] = {}
    """Those of the untouched repository, from the measurement at the end."""
    checks: tuple[Check, ...] = ()
    memory: int = 0
    """The most bytes that a repository's scoring command held."""

    @classmethod
    def of(cls, verdict: VerdictGiven, score: float) -> Self:
        """The submission as this verdict leaves it."""
        state: State = "confirmed" if verdict.counts else "valid"
        why: Reason | None = None
        is_remeasured = verdict.stage == "remeasure" and not verdict.pending
        if is_remeasured and verdict.counts:
            state = "finalist"
        elif is_remeasured:
            state = "set_aside"
            why = "not_clearly_better" if verdict.valid else "fails"
            if any(check.kind == "unseen" and check.state == "failed" for check in verdict.checks):
                why = "loses_gain_on_unseen"
        return cls(
            score=score,
            state=state,
            why=why,
            team=verdict.team,
            agent=verdict.agent,
            number=verdict.submission,
            seq=verdict.corrects or verdict.seq,
            file=verdict.path,
            sha256=verdict.sha256,
            varies=verdict.runs > 1,
            gain=verdict.gain if is_remeasured else None,
            values=verdict.values,
            values_before=verdict.values_before,
            checks=verdict.checks,
            memory=verdict.memory,
        )

    @property
    def is_standing(self) -> bool:
        return self.state in ("confirmed", "finalist")

    @property
    def submitted(self) -> Submission:
        """The submission that it came from."""
        assert self.team is not None
        assert self.agent is not None
        file = str(PurePosixPath(self.file).relative_to(team_folder(self.team)))
        return Submission(
            team=self.team, agent=self.agent, id=self.number, file=file, sha256=self.sha256
        )
