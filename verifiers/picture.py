"""An answer as plain shapes, fields or text, for the app to draw."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

MAX_SHAPES, MAX_SIDE, MAX_TEXT = 2000, 128, 20_000

_Number = Annotated[FiniteFloat, Field(ge=-1e12, le=1e12)]
_Segments = Annotated[list[tuple[_Number, _Number, _Number, _Number]], Field(max_length=MAX_SHAPES)]
_Row = Annotated[list[_Number], Field(min_length=1, max_length=MAX_SIDE)]
_Rows = Annotated[list[_Row], Field(min_length=1, max_length=MAX_SIDE)]


class Picture(BaseModel):
    """y points up."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    guides: _Segments = []
    """Faint lines, such as the container."""
    lines: _Segments = []
    boxes: _Segments = []
    circles: Annotated[list[tuple[_Number, _Number, _Number]], Field(max_length=MAX_SHAPES)] = []
    points: Annotated[list[tuple[_Number, _Number]], Field(max_length=MAX_SHAPES)] = []
    stretch: bool = False
    """Whether x and y may get different scales."""
    fields: Annotated[dict[str, _Rows], Field(max_length=4)] = {}
    """Named grids of values from 0 to 1, the top row first."""
    text: Annotated[str, Field(max_length=MAX_TEXT)] = ""
