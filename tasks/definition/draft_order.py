"""What a user asked an agent to draft. A run stores it, so that the drafting can be resumed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

DraftKind = Literal["problem"]


class DraftOrder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: DraftKind = "problem"
    sentence: str
    paths: list[str] = []
    """The user's files and folders, as absolute paths. They are only ever read."""
    out: str
    """The absolute path of the folder that the accepted draft becomes."""
