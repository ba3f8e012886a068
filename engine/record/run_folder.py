"""A run's folder: its log, its teams' files, and how to reach its engine."""

import contextlib
import fcntl
import hashlib
import os
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.event_base import team_folder
from teamrace.engine.frozen import Frozen
from teamrace.engine.record.disk import Disk, bytes_in
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.record.log import EventLog, Query
from teamrace.engine.record.recorder import stamped
from teamrace.engine.record.state import RunState
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError, suggest

OWN_FILE = re.compile(
    r"events\.(db|new)(-wal|-shm|-journal)?"
    r"|engine\.(lock|log|json|reserve|stop|finished|stopped|failed)"
)
"""The names of the log's and the engine's files."""

COMBINED = "combined"
"""The folder of the patches that `combine` has made, and of exported branches' descriptions."""

_LOG, _LOCK = "events.db", "engine.lock"
_LOCK_TRIES = 20
_LOCK_PAUSE = 0.01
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
            fix = f"{_ANOTHER_FOLDER} `teamrace resume` goes on with that run."
            raise UserError(f"{out} already holds a run.", fix)
        if os.path.exists(folder.path) and not (folder.path.is_dir() and _is_unused(folder.path)):
            raise UserError(f"{out} is not an empty folder.", _ANOTHER_FOLDER)
        return folder

    @classmethod
    def find(cls, run: str) -> Self:
        """By its folder, by its name, or by a start of its name that no other has."""
        for path in (Path(os.path.expanduser(run)), runs_folder() / run):
            if os.path.isfile(path / _LOG):
                return cls(Path(os.path.abspath(path)))
        known = cls.all()
        found = [folder for folder in known if folder.path.name == run]
        found = found or [folder for folder in known if run and folder.path.name.startswith(run)]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(folder.handle for folder in found[:5])
            if len(found) > 5:
                names += ", …"
            raise UserError(f'{len(found)} runs begin with "{run}": {names}.', "Give more of it.")
        recent = [folder.path.name for folder in known[:20]]
        fix = suggest(run, recent) if recent else "Give the folder that `teamrace run` printed."
        raise UserError(f'There is no run at or named "{run}".', fix)

    @classmethod
    def all(cls) -> list[Self]:
        """Those in the runs folder, and those that it links to, the latest first."""
        logs = {
            log.parent.resolve() if log.parent.is_symlink() else log.parent
            for log in runs_folder().glob(f"*/{_LOG}")
        }
        return [cls(path) for path in sorted(logs, key=os.path.getmtime, reverse=True)]

    def enlist(self) -> None:
        """A link in the runs folder makes a run that is elsewhere show in the lists."""
        if self.path.resolve() not in {known.path.resolve() for known in self.all()}:
            with contextlib.suppress(OSError):
                runs_folder().mkdir(parents=True, exist_ok=True)
                (runs_folder() / f"{self.path.name}-{secrets.token_hex(2)}").symlink_to(self.path)

    @property
    def handle(self) -> str:
        """The shortest way to name it in a command."""
        return self.path.name if self.path.parent == runs_folder() else str(self.path)

    @property
    def log_file(self) -> Path:
        return self.path / _LOG

    @property
    def lock_file(self) -> Path:
        return self.path / _LOCK

    @property
    def stop_request(self) -> Path:
        """While this file exists, `combine` is asked to stop. It has no broker to be told by."""
        return self.path / "engine.stop"

    @property
    def engine_output(self) -> Path:
        return self.path / "engine.log"

    @property
    def lost_reason(self) -> str:
        return f"The engine was killed or crashed. A crash leaves a trace in {self.engine_output}."

    @property
    def task_copy(self) -> Path:
        """A repository as it was when the run began."""
        return self.path / "task"

    def answer(self, file: str, sha256: str) -> bytes:
        """The very bytes that were scored. An older log has no hash of its head start."""
        path = self.path / file
        try:
            answer = path.read_bytes()
        except OSError as error:
            raise UserError(
                f"Cannot read {path}: {error.strerror}.", "Restore that file."
            ) from None
        if sha256 and hashlib.sha256(answer).hexdigest() != sha256:
            raise UserError(f"{path} was changed after it was scored.", "Restore that file.")
        return answer

    def bytes_on_disk(self) -> int:
        return bytes_in(self.path)

    def team(self, number: int) -> Path:
        return self.path / team_folder(number)

    def workspace(self, team: int, agent: int) -> Path:
        return self.team(team) / "agents" / str(agent)

    def claim(self) -> int:
        """Make the folder of a new run, and lock it."""
        try:
            make_private(self.path)
            lock = self.lock()
        except OSError as error:
            raise UserError(
                f"Cannot create {self.path}: {error.strerror}.", _ANOTHER_FOLDER
            ) from None
        if os.path.exists(self.log_file):
            os.close(lock)
            raise UserError(f"{self.path} already holds a run.", _ANOTHER_FOLDER)
        return lock

    def start_log(self, first: Sequence[AnyEvent]) -> None:
        EventLog.create(self.log_file, stamped(first, after=0, elapsed=0))

    def open_log(self) -> EventLog:
        return EventLog(self.log_file)

    def log_stamp(self) -> int:
        """It changes when an engine that wrote to the log has gone."""
        return self.log_file.stat().st_mtime_ns

    def find_events(self, query: Query) -> list[AnyEvent]:
        """With a connection of its own, so that it can run in any thread."""
        with self.open_log() as log:
            return log.find(query)

    def amend(self, batch: Sequence[AnyEvent]) -> None:
        """Add to the log of a run that has no engine. The caller holds the lock."""
        with self.open_log() as log:
            state = log.state()
            assert state
            make_private(self.path)
            log.upgrade()
            log.append(stamped(batch, state.seq, state.raced))
            if any(event.type == "run_resumed" for event in batch):
                Disk(self.path).mark_ending(None)

    def state(self) -> RunState:
        """A run whose engine died before it could say so has failed."""
        alive = self.engine_alive()
        with self.open_log() as log:
            if state := log.state():
                if not (alive or state.ended):
                    ending = Disk(self.path).marked_ending()
                    state.status = ending or "failed"
                    state.pauses = {}
                    state.is_grading = False
                    state.reason = "Its disk was full at the end." if ending else self.lost_reason
                return state
        raise UserError(f"The run in {self.path} has no events.", f"See {self.engine_output}.")

    def lock(self, patience: float = 0) -> int:
        """A descriptor that marks the engine as alive for as long as any process holds it.

        `patience` is how many seconds to wait for a holder that is about to end.
        """
        descriptor = os.open(self.lock_file, os.O_CREAT | os.O_RDWR, 0o600)
        # A viewer holds it for an instant, to see if it is held.
        for _ in range(_LOCK_TRIES + int(patience / _LOCK_PAUSE)):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.set_contact(None)
                return descriptor
            time.sleep(_LOCK_PAUSE)
        os.close(descriptor)
        raise self.busy

    @property
    def busy(self) -> UserError:
        return UserError(
            f"{self.handle} is running, and a run can have only one engine.",
            "`teamrace attach` watches it, and `teamrace stop` ends it.",
        )

    def engine_alive(self) -> bool:
        try:
            with self.lock_file.open() as file:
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


def make_private(folder: Path) -> None:
    """Make a folder that only its owner can enter, since a run holds all that agents have read."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def _is_unused(folder: Path) -> bool:
    """Empty, or left by a start that was killed before it had a log."""
    names = os.listdir(folder) if os.access(folder, os.R_OK) else None
    if not names or _LOCK not in names:
        return names == []
    written_first = re.compile(r"task|folders|head-start(\.\w+)?")
    return all(OWN_FILE.fullmatch(name) or written_first.fullmatch(name) for name in names)
