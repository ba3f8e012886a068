"""What a user asked an agent to draft. A run stores it, so that the drafting can be resumed."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

DraftKind = Literal["problem", "benchmark"]


class DraftOrder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: DraftKind = "problem"
    sentence: str
    paths: list[str] = []
    """The user's files and folders, as absolute paths. They are only ever read."""
    out: str
    """The absolute path of the folder that the accepted draft becomes."""

    # A benchmark's sentence is the race's goal, and its one path is the repository.
    build: str | None = None
    check: str | None = None
    race: dict[str, Any] = {}
    """The settings of the race that waits for it."""
