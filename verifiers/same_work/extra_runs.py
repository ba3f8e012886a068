"""The untimed runs that only the checks need: the --same commands, and the scripts' last lines.

Each starts from the copy's checkpoint and returns it there, so that no timing finds what it left.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.same_work import scripts
from teamrace.verifiers.same_work.holding import first_difference
from teamrace.verifiers.same_work.observing import printed_by
from teamrace.verifiers.same_work.record import Printed, Scripts
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.verdict import InvalidAnswerError
from teamrace.verifiers.working_copy import WorkingCopy

Run = Callable[[str, str, WorkingCopy, Limits], Awaitable[CommandResult]]
"""It takes a label and a command, and raises InvalidAnswerError if the command fails."""

LONGEST_SCRIPT_SECONDS = 20
"""A script that takes the baseline longer is not worth a second run for each patch."""
_SAME_RUNS = 4
_CLOCK_TICK_SECONDS = 1.05
"""The last of those runs comes this long after the first, so that a printed time of day differs."""


@dataclass(frozen=True)
class ExtraRuns:
    copy: WorkingCopy
    sandbox: Sandbox
    run: Run
    is_baseline: bool

    async def scripts(
        self, label: str, command: str, names: Sequence[str], limits: Limits
    ) -> Scripts:
        """Those of the scripts that reach their last line."""
        if not names:
            return {}
        root = self.copy.root
        marks = scripts.add_last_lines(root, self.sandbox.path_of(root), names)
        ended: Scripts = {}
        excused: tuple[type[Exception], ...] = ()
        if self.is_baseline:  # A linter may refuse the added line. Its scripts are then not asked.
            excused = (InvalidAnswerError,)
            seconds = min(limits.seconds, LONGEST_SCRIPT_SECONDS)
            limits = limits.model_copy(update={"seconds": seconds})
        with contextlib.suppress(*excused):
            await self.run(label, command, self.copy, limits)
            ended = scripts.read_marks(root, marks)
        await asyncio.to_thread(self.copy.rewind)
        return ended

    async def same(self, command: str, limits: Limits) -> Printed:
        result = await self.run("The --same command", command, self.copy, limits)
        await asyncio.to_thread(self.copy.rewind)
        # Without namespaces, each copy is at a path of its own.
        place = os.fsencode(self.sandbox.path_of(self.copy.root))
        return printed_by(result.stdout.replace(place, b"."))

    async def steady_same(self, command: str, limits: Limits) -> Printed:
        """Raises a UserError if no patch could be held to what it prints."""
        first = await self.same(command, limits)
        if not first.start.strip():
            raise UserError(
                f"The --same command `{command}` prints nothing on stdout.",
                "Have it print what must not change. To include stderr, end it with 2>&1.",
            )
        due = time.monotonic() + _CLOCK_TICK_SECONDS
        for number in range(2, _SAME_RUNS + 1):
            if number == _SAME_RUNS:
                await asyncio.sleep(due - time.monotonic())
            again = await self.same(command, limits)
            if again.digests != first.digests:
                raise UserError(
                    f"What `{command}` prints varies even in the untouched repository: "
                    f"{first_difference(first, again)}.",
                    "Give --same a command that prints no times, and no random values or orders.",
                )
        return first
