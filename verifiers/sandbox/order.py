"""What the engine tells a command's supervisor.

These are plain dicts, so that they can be marshalled.
"""

from typing import TypedDict


class View(TypedDict):
    """The root that `namespaces.enter` builds for a command."""

    folder: str
    """Where the command sees its own folder."""
    second_places: list[tuple[str, str]]
    """Folders within that one, each with another path at which it appears."""
    granted: list[str]
    writable: list[str]
    network: bool
    links: list[tuple[str, str]]
    memory: int
    writes_proc: bool
    rules: list[tuple[str, int]]
    """The new mounts, each with its Landlock rights."""


class Order(TypedDict):
    command: list[str]
    environment: dict[str, str]
    home_files: dict[str, bytes | str]
    terminal: int | None

    view: View | None
    """None where there are no namespaces."""
    ruleset: int | None
    filter: bytes
    guarded_calls: dict[int, str]
    own_folders: list[str]
    """The command runs in the first."""

    seconds: float
    memory: int
    processes: int
    disk: int
    disk_used: int
    disk_reserve: float

    cores: int
    niceness: int
    affinity: list[int]
    fenced: list[int]
    """The cores that it keeps to while another command is timed."""
    unfenced: list[int]
