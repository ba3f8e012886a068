"""A run as a Python program sees it, whether it is live or has ended."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from teamrace.engine.client.control import stop_run
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.record import results
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import Spent, Status
from teamrace.engine.threads import run_blocking
from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.errors import UserError

_POLL_SECONDS = 0.1
_EVENTS_AT_ONCE = 1000


@dataclass(frozen=True)
class Best:
    """The best answer whose score counts. Teams and agents count from 1."""

    score: float
    team: int | None
    """None for combined changes, and for a head start that no team beat. So is `agent`."""
    agent: int | None
    file: Path
    """The stored copy, exactly as it was scored."""
    checks: tuple[Check, ...] = ()
    """What it was put to beside its score. Each has a `kind`, a `state` and a `detail`."""


@dataclass(frozen=True)
class TeamResult:
    team: int
    size: int
    best: float | None
    """The team's best score, or None if it has no valid answer."""


class Run:
    """A run's folder. Each property reads the log afresh, so it follows a live run."""

    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def status(self) -> Status | Literal["paused"]:
        """`loading`, `running` or `paused`, and at the end `finished`, `stopped` or `failed`."""
        return self._folder.state().phase

    @property
    def reason(self) -> str:
        """Why the run ended, in a sentence. It is empty until then."""
        return self._folder.state().reason

    @property
    def best(self) -> Best | None:
        state = self._folder.state()
        if not (best := state.board.result):
            return None
        checks = results.checks_of(state, best)
        return Best(best.score, best.team, best.agent, self.path / best.file, checks)

    @property
    def teams(self) -> list[TeamResult]:
        teams = self._folder.state().teams
        return [TeamResult(team.number, team.spec.size, team.best_score) for team in teams]

    @property
    def usage(self) -> Spent:
        """The `turns`, `input_tokens`, `cached_tokens`, `output_tokens` and `dollars` so far."""
        return self._folder.state().spent

    def events(self, *, after: int = 0, follow: bool = False) -> Iterator[AnyEvent]:
        """The events with a `seq` above `after`. With `follow`, it goes on until the run ends."""
        while True:
            is_live = follow and self._folder.engine_alive()  # Asked first, so no event is missed.
            if batch := self._folder.find_events(Query(after=after, limit=_EVENTS_AT_ONCE)):
                yield from batch
                after = batch[-1].seq
            elif is_live:
                time.sleep(_POLL_SECONDS)
            else:
                return

    def wait(self, timeout: float | None = None) -> Self:
        """Return once the run has ended in any way, or raise TimeoutError after `timeout` s."""
        started = time.monotonic()
        while self._folder.engine_alive():
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"{self.path} is still running after {timeout:g} seconds.")
            time.sleep(_POLL_SECONDS)
        return self

    def stop(self) -> Self:
        """End the run now. Its results are kept, and it can be resumed."""
        run_blocking(stop_run(self._folder))
        return self

    def as_json(self) -> dict[str, Any]:
        """The result, as `teamrace run --json` prints it."""
        return results.summary(self._folder, self._folder.state())

    def pull_request(self, *, team: int | None = None, as_scored: bool = False) -> str:
        """A repository's result as Markdown, as `teamrace export --pr` prints it."""
        return self._export(None, team, as_scored=as_scored)[0]

    def branch(self, name: str, *, team: int | None = None, as_scored: bool = False) -> list[str]:
        """Commit a repository's result on a new branch there. Return any remarks on it."""
        return self._export(name, team, as_scored=as_scored)[1]

    def _export(
        self, branch: str | None, team: int | None, *, as_scored: bool
    ) -> tuple[str, list[str]]:
        from teamrace.engine.client.exporting import export_proposal

        return export_proposal(self._folder, team, branch, Prompter(), as_scored=as_scored)

    def report(self, agents: int | None = None) -> dict[str, Any]:
        """Which team size did best, as `teamrace report --json` prints it."""
        from teamrace.engine.analysis.evidence import gather
        from teamrace.engine.analysis.report import make_report

        evidence = gather([str(self.path)], minimize=False, floor=None)
        return make_report(evidence, agents).as_json()


class RunFailedError(UserError):
    """A run began, and then failed. `run` holds what it had done, and can be resumed."""

    run: Run
