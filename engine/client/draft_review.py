"""What a user does with a draft that has passed its check: accept, edit or have it changed."""

import contextlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.client.resuming import NothingLeftError, prepare_resume
from teamrace.engine.client.run_handle import Run, RunFailedError
from teamrace.engine.client.whole_folder import whole_folder
from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.engine_start import Launch
from teamrace.engine.run.rescoring import ready_task
from teamrace.engine.threads import run_blocking
from teamrace.tasks.drafting.benchmark_draft import save_benchmark
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.verifiers import archive
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import storable
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling

_EDITED = "edited-draft"
"""The run's subfolder that holds the user's own edits, until they are accepted or passed on."""
_EXIT_SECONDS = 30
"""A draft is shown as soon as its run has ended, when its engine may still be closing."""


@dataclass(frozen=True)
class Draft:
    """A task folder that an agent wrote. It can be given to `run` as it is."""

    path: Path
    summary: str
    """What is maximised or minimised, what is invalid, and what the starter scores."""
    starter_score: float | None
    run: Run
    """The run in which it was written."""

    def __fspath__(self) -> str:
        return str(self.path)


class Review:
    """The latest draft of a run that has ended, with any edits of the user's. Its methods block."""

    def __init__(self, folder: RunFolder) -> None:
        """Raises RunFailedError if no draft has passed yet."""
        state = folder.state()
        assert state.config.drafting
        self.folder = folder
        self.order = state.config.drafting
        self.out = Path(state.config.drafting.out)
        self.lacks_change = state.best is None
        """Whether the run ended before the change that the user last asked for was made."""
        self._max_bytes = choose_task(state.config).manifest.max_answer_bytes
        self._edited = folder.path / _EDITED
        found = folder.find_events(Query(types=["verdict"]))
        passed = [each for each in found if isinstance(each, events.VerdictGiven) and each.valid]
        if not passed:
            raise self.unfinished("No draft has passed its check.")
        self._answer = folder.answer(passed[-1].path, passed[-1].sha256)
        self.verdict = Verdict(
            outcome="valid",
            score=passed[-1].score,
            feedback=passed[-1].feedback,
            values=passed[-1].values,
        )
        self.check_edits()

    def unfinished(self, cause: str) -> RunFailedError:
        state = self.folder.state()
        more = "" if state.status != "finished" else " with more budget"
        fix = f"`teamrace resume {self.folder.handle}`{more} goes on."
        error = RunFailedError(f"{cause} {state.reason}", fix)
        error.run = Run(self.folder.path)
        return error

    def editable_copy(self) -> Path:
        """A folder for the user to edit. `check_edits` then reads it."""
        if not self._edited.is_dir():
            with whole_folder(self._edited) as folder:
                archive.unpack(self._answer, folder, self._max_bytes)
        return self._edited

    def check_edits(self) -> None:
        if not self._edited.is_dir():
            return
        try:
            verifier = ready_task(self.folder.state()).verifier()
            self.verdict = run_blocking(verifier.judge(self._packed(self._edited)))
        except UserError as error:
            self.verdict = ruling("invalid", str(error))

    def ask_for_change(
        self, request: str, name_of: Callable[[str], str], prompter: Prompter
    ) -> Launch:
        """Give the same agent the request and the user's edits. Its draft no longer counts."""
        lock = self.folder.lock(patience=_EXIT_SECONDS)
        try:
            changed, deleted = self._pass_on_edits()
            text = prompts.render(
                "change", request=storable(request), changed=changed, deleted=deleted
            )
            told = events.Message(team=1, agent=1, kind="hint", text=text)
            self.folder.amend([events.ScoresCleared(), told])
        finally:
            os.close(lock)
        self.lacks_change = True
        shutil.rmtree(self._edited, ignore_errors=True)
        try:
            launch = prepare_resume(self.folder, {}, name_of, prompter)
        except NothingLeftError as error:
            fix = f"Your request is kept, and `teamrace resume {self.folder.handle}` adds budget."
            raise UserError(error.cause, fix) from None
        assert launch
        return launch

    def accept(self, out: Path | None = None) -> Draft:
        """Write the folder whole. It must be new or empty, or else hold this very draft."""
        out = out or self.out
        answer = self._packed(self._edited) if self._edited.is_dir() else self._answer
        if not self._holds(out, answer):
            with whole_folder(out) as folder:
                if self._edited.is_dir():
                    shutil.copytree(self._edited, folder, dirs_exist_ok=True)
                else:
                    archive.unpack(answer, folder, self._max_bytes)
            shutil.rmtree(self._edited, ignore_errors=True)
        if self.order.kind == "benchmark":
            save_benchmark(self.order, out)
        starter = self.verdict.values.get("starter_score")
        return Draft(out, self.verdict.feedback, starter, Run(self.folder.path))

    def _holds(self, folder: Path, answer: bytes) -> bool:
        with contextlib.suppress(UserError):
            return folder.is_dir() and self._packed(folder) == answer
        return False

    def _packed(self, folder: Path) -> bytes:
        try:
            return archive.pack(folder, self._max_bytes, with_hidden=False)
        except (InvalidAnswerError, FileToolError) as error:
            raise UserError(str(error), f"Put that right in {folder}.") from None

    def _pass_on_edits(self) -> tuple[list[str], list[str]]:
        """Copy them to the agent's folder. Return the names of the changed and deleted files."""
        if not self._edited.is_dir():
            return [], []
        before = archive.contents(self._answer)
        now = archive.contents(self._packed(self._edited))
        changed = [name for name, data in now.items() if before.get(name) != data]
        try:
            for name in changed:
                Folder(self.folder.workspace(1, 1)).write(name, now[name])
        except FileToolError as error:
            raise UserError(
                f"Your edit cannot be given to the agent. {error}", "Accept the draft as it is."
            ) from None
        return changed, sorted(before.keys() - now.keys())


def accept_unasked(folder: RunFolder) -> Draft:
    """With nobody to ask, a draft is written only if it has all that was asked for."""
    review = Review(folder)
    if review.lacks_change:
        raise review.unfinished("The change that was asked for is not made.")
    return review.accept()
