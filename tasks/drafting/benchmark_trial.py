"""Measure a drafted benchmark, and decide whether a race could rest on it."""

import asyncio
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.finding.chosen_commands import EDGE_CASES, INPUTS, RUN, UNSEEN, running
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.baseline import measure_baseline
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.profiling.profile import Profile, take_profile
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import cut_middle, without_colours
from teamrace.verifiers.sandbox.supervised import CommandResult

GAIN = 0.05
"""A comparison on the benchmark must be able to prove this gain."""
SHORTEST = 0.15
LONGEST = 10
LEAST_SHARE = 0.5
"""The share of its time that must be the project's."""
_LEAST_BUSY = 0.25
_MOST_UNALIKE = 3
_ROWS_SHOWN = 5


@dataclass(frozen=True)
class Measured:
    seconds: float
    unseen_ratio: float
    """The twin's processor time, over its own."""
    idle_seconds: float
    """How long it takes with no inputs."""
    busy: float
    """Its processor time, over its time by the clock."""
    profile: Profile | None
    smallest_gain: float = 0
    noise: float = 0
    """The range of its times, as a share of their median."""

    @property
    def sampled_share(self) -> float | None:
        return self.profile.share if self.profile else None

    @property
    def share(self) -> float:
        """Without a profile of the sources, all that the inputs cost is taken as the project's."""
        if self.sampled_share is None:
            return max(0, 1 - self.idle_seconds / self.seconds)
        return self.sampled_share


async def measure(choice: TaskChoice, folder: Path) -> Measured:
    """`choice` has the draft's commands. Raises a UserError if no race could start with them."""
    ready = await asyncio.to_thread(make_ready, choose_task(choice))
    assert isinstance(ready, ReadyRepository)
    runs = await _run_each(ready, folder)
    printed = {place: runs[place].stdout.strip() for place in (INPUTS, EDGE_CASES, UNSEEN)}
    if not all(printed.values()) or len(set(printed.values())) < len(printed):
        raise UserError(
            f"{RUN} must print a digest of its results. For {INPUTS}, {EDGE_CASES} and {UNSEEN}, "
            "it prints the same twice, or nothing.",
            "",
        )
    seen = runs[INPUTS]
    once = Baseline(timed=True, seconds=seen.seconds)
    first = Measured(
        seconds=seen.seconds,
        unseen_ratio=runs[UNSEEN].cpu_seconds / max(seen.cpu_seconds, 0.001),
        idle_seconds=runs[""].seconds,
        busy=max(each.cpu_seconds / each.seconds for each in (seen, runs[UNSEEN])),
        profile=await take_profile(ready.task, ready.snapshot, ready.sandbox(), once),
    )
    if faults_of(first):  # The repeats are the slow part, and could not save it.
        return first
    baseline = await measure_baseline(ready)
    assert baseline.score
    noise = baseline.noise / baseline.score
    return replace(first, seconds=baseline.score, smallest_gain=baseline.smallest_gain, noise=noise)


def faults_of(measured: Measured) -> list[str]:
    took = f"A run takes {measured.seconds:.2g} s"
    if measured.seconds < SHORTEST:
        return [f"{took}, which is too short. Give it more inputs, for about half a second."]
    if measured.busy < _LEAST_BUSY:
        return [
            f"{took}, and computes for only {measured.busy:.0%} of that. It must not wait. If it "
            "does not, the machine was busy, so submit again."
        ]
    faults = []
    if measured.smallest_gain > GAIN:
        faults.append(
            f"{took}, and that varies by {measured.noise:.0%}. It could prove a gain of "
            f"{measured.smallest_gain:.1%}, and must prove {GAIN:.0%}. About half a second is "
            "best. Avoid threads, random work and writing files. If it already does, the machine "
            "may have been busy, so submit again."
        )
    if measured.share < LEAST_SHARE:
        faults.append(
            f"Only {measured.share:.0%} of its time is spent in the project's code, and most must "
            f"be. With no inputs it takes {measured.idle_seconds:.2g} s. Do more in the project, "
            "and less around it."
        )
    if not 1 / _MOST_UNALIKE <= measured.unseen_ratio <= _MOST_UNALIKE:
        faults.append(
            f"{UNSEEN} takes {measured.unseen_ratio:.2g} times as long. Make it like {INPUTS}."
        )
    return faults


def summary_of(measured: Measured) -> str:
    """What the user reads. Every figure was measured."""
    share = f"{measured.share:.0%} of that time is spent in the project's code."
    if measured.sampled_share is None:
        share = (
            f"{measured.share:.0%} of that time is spent on the inputs. No profiler could tell how "
            "much of it is in the project's code."
        )
    twin = measured.seconds * measured.unseen_ratio
    lines = [
        "teamrace measured:",
        f"- A run takes {measured.seconds:.2g} s. That is the score.",
        f"- {share}",
        f"- It is steady enough to prove a gain of {measured.smallest_gain:.0%}.",
        f"- Its twin, on inputs that agents never see, takes {twin:.2g} s.",
        "- A patch must give the same results on the timed inputs, and on the edge cases.",
    ]
    if measured.profile and (rows := measured.profile.table.splitlines()[:_ROWS_SHOWN]):
        lines += ["", "Where the time goes:", *(f"- {row.strip()}" for row in rows)]
    return "\n".join(lines)


async def _run_each(ready: ReadyRepository, folder: Path) -> dict[str, CommandResult]:
    """Run it on each folder of inputs, and under the key "", on an empty one."""
    sandbox = ready.sandbox().reading([folder / UNSEEN])
    limits = ready.task.manifest.limits
    brief = limits.model_copy(update={"seconds": LONGEST})
    runs = {}
    with scratch() as copy:
        await ready.fill(copy, sandbox)
        if ready.task.build:
            result = await sandbox.run(["bash", "-c", ready.task.build], copy, limits, apart=True)
            _require_ok("The build", result)
        # Other commands give way to any program on the machine, so their times say little.
        async with sandbox.turn(timed=True) as timing:
            for place in (EDGE_CASES, UNSEEN, INPUTS):
                shell = ["bash", "-c", running(folder, place)]
                runs[place] = await timing.run(shell, copy, brief, apart=True)
                _require_ok(f"`bash {RUN} {place}`", runs[place])
            idle = f'bash {shlex.quote(str(folder / RUN))} "$(mktemp -d)"'
            runs[""] = await timing.run(["bash", "-c", idle], copy, brief)
    return runs


def _require_ok(label: str, result: CommandResult) -> None:
    if not result.ok:
        output = cut_middle(without_colours(result.output).strip(), 2000)
        raise UserError(f"{label} {result.ending}.\n{output}", "")
