"""What a screen asks the app to open."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual.message import Message

if TYPE_CHECKING:
    from teamrace.engine.client.earlier_run import EarlierRun
    from teamrace.engine.config.run_config import RunConfig
    from teamrace.engine.record.run_folder import RunFolder
    from teamrace.engine.viewing.feed import Feed


@dataclass
class Watch(Message):
    source: "RunFolder | Feed"
    is_presented: bool = False


@dataclass
class SetUp(Message):
    like: "RunConfig | None" = None
    chosen: dict[str, Any] | None = None
    """The settings of a task that is already chosen. With these, the form is a short one."""
    earlier: "EarlierRun | None" = None
    source: str = ""
    """What is taken from that run, in words."""


@dataclass
class Describe(Message):
    like: "RunConfig | None" = None


class Welcome(Message):
    pass


class GoHome(Message):
    """To the list of runs, or while there are none, to the first screen."""
