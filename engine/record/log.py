"""The event log: one SQLite file, with one writer and any number of readers."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from teamrace.engine.record.events import EVENT, AnyEvent
from teamrace.engine.record.state import RunState, fold
from teamrace.verifiers.errors import UserError

FORMAT = 1
SNAPSHOT_FORMAT = 1
"""Raise it when the fold changes: a snapshot of another format is ignored."""

_PAGE = 500
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, type TEXT NOT NULL, team INTEGER, agent INTEGER, json TEXT NOT NULL
);
CREATE INDEX events_by_agent ON events (team, agent);
CREATE TABLE snapshot (format INTEGER PRIMARY KEY, json TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class EventLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None, timeout=30
            )
            # In WAL mode this survives a killed process; a power cut can lose only the last events.
            self._db.execute("PRAGMA synchronous = NORMAL")
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            self._db.close()
            raise UserError(
                f"{path.parent} has format {found}, and this teamrace reads up to {FORMAT}.",
                "Upgrade teamrace to open it.",
            )

    @staticmethod
    def create(path: Path) -> None:
        """Raises FileExistsError rather than touch another run's log."""
        path.touch(exist_ok=False)
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.executescript(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def append(self, event: AnyEvent) -> str:
        """Store an event that has its `seq`, and return its JSON."""
        text = event.model_dump_json()
        with self._explained():
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
                (event.seq, event.type, event.team, event.agent, text),
            )
        return text

    def lines(self, after: int = 0) -> Iterator[str]:
        """Read in pages, so that a slow reader holds no transaction open."""
        query = "SELECT seq, json FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        with self._explained():
            while rows := self._db.execute(query, (after, _PAGE)).fetchall():
                after = rows[-1][0]
                yield from (text for _, text in rows)

    def events(self, after: int = 0) -> Iterator[AnyEvent]:
        with self._explained():
            yield from map(EVENT.validate_json, self.lines(after))

    def save_snapshot(self, state: RunState) -> None:
        with self._explained():
            self._db.execute(
                "REPLACE INTO snapshot VALUES (?, ?)", (SNAPSHOT_FORMAT, state.model_dump_json())
            )

    def state(self) -> RunState | None:
        """The fold of all events, or None before the first."""
        query = "SELECT json FROM snapshot WHERE format = ?"
        state = None
        with self._explained(), contextlib.suppress(ValidationError):
            if row := self._db.execute(query, (SNAPSHOT_FORMAT,)).fetchone():
                state = RunState.model_validate_json(row[0])
        return functools.reduce(fold, self.events(state.seq if state else 0), state)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValidationError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(
                f"The log {self._path} cannot be used: {reason}.",
                "Check that the file is whole, and that its disk is writable and has room.",
            ) from None
