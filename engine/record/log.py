"""The event log: one SQLite file, with one writer and any number of readers."""

import contextlib
import errno
import functools
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, ValidationError

from teamrace.engine.frozen import Frozen
from teamrace.engine.record.events import EVENT, AnyEvent
from teamrace.engine.record.fold import fold
from teamrace.engine.record.state import RunState
from teamrace.verifiers.common.errors import UserError

FORMAT = 4
"""Each format has more kinds of event than the one before. Format 1 also lacks an index."""
SNAPSHOT_FORMAT = 8
"""Raise it when the fold changes: a snapshot of another format is ignored."""

_PAGE = 500
_MOST_PAGES_AHEAD = 8000
"""With this much in its write-ahead file (32 MB), SQLite does not wait for `checkpoint`."""
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_SCHEMA = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, type TEXT NOT NULL, team INTEGER, agent INTEGER, json TEXT NOT NULL
);
CREATE INDEX events_by_agent ON events (team, agent);
CREATE TABLE snapshot (format INTEGER PRIMARY KEY, json TEXT NOT NULL);
"""
_UPGRADE = f"""
BEGIN;
CREATE INDEX IF NOT EXISTS events_by_type ON events (type, team);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_TEXTS = ("text", "title", "body", "feedback", "reply.raw", "reply.thinking")
_HOLDS_TEXT = "({})".format(
    " OR ".join(f"instr(lower(json_extract(json, '$.{name}')), lower(:text))" for name in _TEXTS)
)


class DamagedLogError(UserError):
    """Some of the log's file is not as it was written."""


class Query(Frozen):
    """Which events to find. What is left unset matches all."""

    types: list[str] = []
    team: int | None = None
    agent: int | None = None
    kind: str | None = None
    """Of a message."""
    after: int = 0
    until: int | None = None
    text: str = ""
    """Found in any letter case of ASCII, in what agents and people wrote or were told."""
    limit: PositiveInt | None = None
    newest: bool = False
    """Whether `limit` keeps the last events rather than the first."""


class EventLog:
    _db: sqlite3.Connection

    def __init__(self, path: Path) -> None:
        self._path = path
        # SQLite needs files beside the log, unless it is told that nothing can change.
        mode = "mode=rw" if os.access(path.parent, os.W_OK) else "mode=ro"
        if mode == "mode=ro" and not os.path.exists(f"{path}-wal"):
            mode = "immutable=1"
        try:
            found = self._connect(mode, "NORMAL")
        except OSError:  # On a full disk it can still be read, by one process at a time.
            self._db.close()
            found = self._connect(mode, "EXCLUSIVE")
        if found > FORMAT:
            self._db.close()
            raise UserError(
                f"{path.parent} has format {found}, and this teamrace reads up to {FORMAT}.",
                "Upgrade teamrace to open it.",
            )

    def _connect(self, mode: str, locking: str) -> int:
        """Returns the log's format."""
        with self._explained():
            uri = f"{self._path.absolute().as_uri()}?{mode}"
            self._db = sqlite3.connect(
                uri, uri=True, isolation_level=None, timeout=30, check_same_thread=False
            )
            self._db.execute(f"PRAGMA locking_mode = {locking}")
            # In WAL mode this survives a killed process; a power cut can lose only the last events.
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute(f"PRAGMA wal_autocheckpoint = {_MOST_PAGES_AHEAD}")
            return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    @classmethod
    def create(cls, path: Path, first: Sequence[AnyEvent]) -> None:
        """It appears whole or not at all, so any log that exists can be resumed."""
        draft = path.with_suffix(".new")
        for leftover in path.parent.glob(f"{draft.name}*"):
            leftover.unlink()
        draft.touch(mode=0o600)
        try:
            with cls(draft) as log, log._explained():
                log._db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA} {_UPGRADE}")
                log.append(first)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The last to close a log waits for the disk, as `checkpoint` does."""
        self._db.close()

    def upgrade(self) -> None:
        """Before anything is added to a log of an older format. Its events stay as they are."""
        with self._explained():
            self._db.executescript(_UPGRADE)

    def append(self, batch: Sequence[AnyEvent]) -> list[str]:
        """Store events that have their `seq`, all or none, and return their JSON."""
        rows = [(e.seq, e.type, e.team, e.agent, e.model_dump_json()) for e in batch]
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
        return [row[-1] for row in rows]

    def sync(self) -> float:
        """Wait until the newest events are on the disk, and return the seconds that it took."""
        started = time.monotonic()
        with open(f"{self._path}-wal", "rb") as file:
            os.fsync(file.fileno())
        return time.monotonic() - started

    def checkpoint(self) -> None:
        """Move the write-ahead file into the log. It waits for the disk several times."""
        with self._explained():
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            # The first write afterwards waits for the disk too, so it is made now.
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def find(self, query: Query) -> list[AnyEvent]:
        """In the order in which they happened."""
        with self._explained():
            return [EVENT.validate_json(text) for (text,) in self._select("json", query)]

    def at(self, seq: int) -> AnyEvent:
        return self.find(Query(after=seq - 1, until=seq))[0]

    def fields(self, query: Query, *names: str) -> list[tuple[Any, ...]]:
        """`seq`, `agent` and the named fields of each, which is quicker than whole events."""
        columns = ["seq", "agent", *(f"json_extract(json, '$.{name}')" for name in names)]
        with self._explained():
            return self._select(", ".join(columns), query)

    def _select(self, columns: str, query: Query) -> list[tuple[Any, ...]]:
        clauses = {
            "seq > :after": True,
            "seq <= :until": query.until is not None,
            "team = :team": query.team,
            "agent = :agent": query.agent,
            f"type IN ({', '.join(f':type{n}' for n in range(len(query.types)))})": query.types,
            "json_extract(json, '$.kind') = :kind": query.kind,
            _HOLDS_TEXT: query.text,
        }
        where = " AND ".join(clause for clause, applies in clauses.items() if applies)
        order = "DESC" if query.newest else "ASC"
        values = query.model_dump() | {f"type{n}": name for n, name in enumerate(query.types)}
        # Left to choose, SQLite would sort all of a team's events to find the last few.
        index = "INDEXED BY events_by_agent" if query.team and query.agent else ""
        if not index and query.limit and len(query.types) != 1:
            index = "NOT INDEXED"
        rows = self._db.execute(
            f"SELECT {columns} FROM events {index} WHERE {where} ORDER BY seq {order} "
            "LIMIT coalesce(:limit, -1)",
            values,
        ).fetchall()
        return rows[::-1] if query.newest else rows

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
            if getattr(error, "sqlite_errorname", None) in _NO_ROOM:
                raise OSError(errno.ENOSPC, f"The disk of {self._path} is full") from None
            reason = str(error).partition("\n")[0]
            if getattr(error, "sqlite_errorname", None) in _DAMAGED or "validation" in reason:
                raise DamagedLogError(
                    f"The log {self._path} cannot be used: {reason}.",
                    "It is not whole. `teamrace export RUN --events` recovers what can be read.",
                ) from None
            raise UserError(
                f"The log {self._path} cannot be used: {reason}.",
                "Check that the file is whole, and that its disk is writable and has room.",
            ) from None
