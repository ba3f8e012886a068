"""What a viewer without the run's folder may ask its engine. None of it changes the run."""

from typing import Annotated

from pydantic import Field

from teamrace.engine.frozen import Frozen
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.record.log import Query
from teamrace.engine.record.state import RunState

MAX_EVENTS = 200
MAX_BYTES = 2 << 20
"""Of events or of a file in one reply. A broker cuts off a client that has more waiting."""


class Question(Frozen):
    """With neither a query nor a file, it asks for the state."""

    id: Annotated[str, Field(pattern=r"^[0-9a-z]{1,32}$")]
    query: Query | None = None
    file: Annotated[str, Field(pattern=r"^teams/\d+/submissions/\d+(\.[\w+-]+)?$")] | None = None
    offset: Annotated[int, Field(ge=0, le=1 << 40)] = 0


class Response(Frozen):
    state: RunState | None = None
    events: list[Annotated[AnyEvent, Field(discriminator="type")]] = []
    data: str = ""
    """In base 64."""
    more: bool = False
    error: str = ""
