"""How a repository was divided for a race.

The *subject* is what agents may change. The *measure* is what they may read and not change. The
*unseen* part is not in their copies at all.
"""

from pydantic import BaseModel, ConfigDict


class Parts(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    fence: tuple[str, ...] = ()
    """Git's pathspecs for what no patch changes, beyond the tests and `--protect`."""
    unseen: tuple[str, ...] = ()
    """The files that only the unseen benchmark uses. Those outside the repository are absolute."""
    answers: dict[str, bool] = {}
    """For each file about which the user was asked, whether it is part of the measure."""
    guesses: dict[str, bool] = {}
    """The same, for the files about which nobody could be asked."""
    exposed: tuple[str, ...] = ()
    """The files that agents may change, although they seem to do the measuring too."""
