"""The record of what teamrace added to a snapshot, so that it behaves as the checkout does."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.patches import Snapshot


@dataclass
class Additions:
    brought: list[str] = field(default_factory=list)
    """The ignored files that were copied in. No patch holds or changes them."""
    secrets: list[str] = field(default_factory=list)
    """The ignored files that the commands read, and that were left out as secrets."""
    rebuilt: list[str] = field(default_factory=list)
    """The extensions that a build replaces. No patch holds them, even if git tracks them."""
    build: str | None = None
    """The command that takes the place of the user's `--build`, or of its absence."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        file = snapshot.folder / "additions.json"
        return cls(**json.loads(file.read_text())) if file.exists() else cls()

    def save(self, snapshot: Snapshot) -> None:
        (snapshot.folder / "additions.json").write_text(json.dumps(asdict(self)))

    def notes(self) -> list[str]:
        found = []
        if self.brought:
            names = {"".join(name.partition(".egg-info")[:2]) for name in self.brought}
            found.append(f"Brought along, though git ignores them: {listed(names)}.")
        if self.build:
            found.append(f"Each patch is built first, untimed: {self.build}")
        return found
