"""The base of the engine's values."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Ignores unknown fields, so that what a later release adds can still be read."""

    model_config = ConfigDict(frozen=True, defer_build=True)
