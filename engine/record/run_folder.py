"""A run's folder: its log, its teams' files, and how to reach its engine."""

import fcntl
import os
import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from teamrace.engine.bus.address import BrokerAddress
from teamrace.engine.frozen import Frozen
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.state import RunState, team_folder
from teamrace.verifiers.errors import UserError, suggest
from teamrace.verifiers.places import runs_folder

_LOG = "events.db"
_ANOTHER_FOLDER = "Give --out a new or empty folder."


class Contact(Frozen):
    """How to reach a live engine. Only the run's owner can read it."""

    pid: int
    run_id: str
    broker: BrokerAddress
    token: str


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def choose(cls, out: Path | None, task: str) -> Self:
        """Where a new run will go. Nothing is written yet."""
        if out is None:
            label = re.sub(r"[^\w-]+", "-", task).strip("-")
            return cls(
                runs_folder() / f"{label}-{time.strftime('%m%d-%H%M')}-{secrets.token_hex(2)}"
            )
        folder = cls(Path(os.path.abspath(os.path.expanduser(out))))
        if os.path.exists(folder.path / _LOG):
            raise UserError(f"{out} already holds a run.", _ANOTHER_FOLDER)
        if os.path.exists(folder.path) and not (folder.path.is_dir() and _is_empty(folder.path)):
            raise UserError(f"{out} is not an empty folder.", _ANOTHER_FOLDER)
        return folder

    @classmethod
    def find(cls, run: str) -> Self:
        """By its folder, or by its name in the runs folder."""
        for path in (Path(os.path.expanduser(run)), runs_folder() / run):
            if os.path.isfile(path / _LOG):
                return cls(Path(os.path.abspath(path)))
        names = sorted((log.parent.name for log in runs_folder().glob(f"*/{_LOG}")), reverse=True)
        fix = suggest(run, names[:20]) if names else "Give the folder that `teamrace run` printed."
        raise UserError(f'There is no run at or named "{run}".', fix)

    @property
    def handle(self) -> str:
        """The shortest way to name it in a command."""
        return self.path.name if self.path.parent == runs_folder() else str(self.path)

    @property
    def engine_output(self) -> Path:
        return self.path / "engine.log"

    @property
    def lost_reason(self) -> str:
        return f"The engine was killed or crashed. A crash leaves a trace in {self.engine_output}."

    def team(self, number: int) -> Path:
        return self.path / team_folder(number)

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot create {self.path}: {error.strerror}.", _ANOTHER_FOLDER
            ) from None
        try:
            EventLog.create(self.path / _LOG)
        except OSError as error:
            raise UserError(
                f"Cannot start a log in {self.path}: {error.strerror}.", _ANOTHER_FOLDER
            ) from None

    def open_log(self) -> EventLog:
        return EventLog(self.path / _LOG)

    def state(self) -> RunState:
        """A run whose engine died before it could say so has failed."""
        alive = self.engine_alive()
        with self.open_log() as log:
            if state := log.state():
                if not (alive or state.ended):
                    state.status, state.reason = "failed", self.lost_reason
                return state
        raise UserError(f"The run in {self.path} has no events.", f"See {self.engine_output}.")

    def lock(self) -> int:
        """A descriptor that marks the engine as alive for as long as any process holds it."""
        descriptor = os.open(self.path / "engine.lock", os.O_CREAT | os.O_RDWR, 0o644)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def engine_alive(self) -> bool:
        try:
            with (self.path / "engine.lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def contact(self) -> Contact | None:
        try:
            return Contact.model_validate_json((self.path / "engine.json").read_bytes())
        except (OSError, ValueError):
            return None

    def set_contact(self, contact: Contact | None) -> None:
        path = self.path / "engine.json"
        path.unlink(missing_ok=True)
        if contact:
            path.touch(mode=0o600)
            path.write_text(contact.model_dump_json())


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not any(folder.iterdir())
