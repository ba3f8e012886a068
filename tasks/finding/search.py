"""Try a project's usual build, tests and benchmarks in the sandbox, and propose those that work."""

import asyncio
import contextlib
import re
import shutil
from dataclasses import dataclass

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.finding.chosen_commands import Commands
from teamrace.tasks.finding.command_offers import Offer, Proposal
from teamrace.tasks.finding.goal_words import is_about_speed, likeliest, subjects_of
from teamrace.tasks.finding.kits import CMAKE_FOLDER, Kit
from teamrace.tasks.finding.leads import Fit, Lead, best_first
from teamrace.tasks.finding.saved import drafted_for_other_goals
from teamrace.tasks.finding.workbench import Workbench, ready_without_score
from teamrace.tasks.preparing.refusals import explain_failure
from teamrace.tasks.preparing.settling import is_plainly_a_time
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.usual_builds import compiling_step
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import cut_middle, shorten, without_colours
from teamrace.verifiers.printed_score import Reading, ScoreReader
from teamrace.verifiers.sandbox.supervised import CommandResult

LONGEST_BENCHMARK = 30
"""In seconds. A comparison runs it twenty times or more, so a longer one would stall a race."""
MOST_TRIED = 5
MOST_OFFERED = 3
WRITE_ONE = "Have an agent write a benchmark for this goal"

_RAN_NOTHING = re.compile(r"^Ran 0 tests in ", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named (?!pytest\b)")


@dataclass(frozen=True)
class _Try:
    command: str
    result: CommandResult

    @property
    def works(self) -> bool:
        return self.result.ok and not _RAN_NOTHING.search(self.result.output)

    @property
    def fault(self) -> str:
        ending = "ran no test" if self.result.ok else self.result.ending
        return f"`{self.command}` {ending}."

    @property
    def output(self) -> str:
        return without_colours(self.result.output).strip()

    @property
    def in_brief(self) -> str:
        last_line = self.output.rpartition("\n")[2].strip()
        return f"{self.fault} {shorten(last_line, 150)}".strip()


@dataclass
class _Part:
    """The part of a project that is in one language."""

    kit: Kit | None
    build: str | None = None
    check: str | None = None
    has_tried_building: bool = False


async def propose(given: TaskChoice, *, confined: bool, tell: Tell) -> Proposal:
    """Raises a UserError if the project's build or tests fail, since no race could be trusted."""
    tell("Looking for the project's build, tests and benchmarks.")
    ready = await asyncio.to_thread(
        ready_without_score, given, None, None, confined=confined, tell=tell
    )
    with scratch() as folder:
        bench = Workbench(ready, folder, given.commands)
        await bench.fill()
        return await _Search(bench, given, tell).proposal()


class _Search:
    def __init__(self, bench: Workbench, given: TaskChoice, tell: Tell) -> None:
        self._bench = bench
        self._given = given
        self._goal = str(given.goal)
        self._tell = tell
        self._notes: list[str] = []
        self._typed: dict[str, _Try] = {}

    async def proposal(self) -> Proposal:
        parts = await self._working_parts()
        project = self._bench.project()
        leads = {
            lead.command: (lead, part)
            for part in reversed(parts)
            if part.kit
            for lead in project.leads(part.kit, self._goal)
        }
        waiting = sorted(leads.values(), key=lambda pair: best_first(pair[0]))
        found: list[tuple[Lead, Offer]] = []
        for _ in range(MOST_TRIED):
            if waiting and len(found) < MOST_OFFERED:
                lead, part = waiting.pop(0)
                found += [(lead, offer) for offer in await self._offers(lead, part)]
        if waiting:
            others = shorten("; ".join(lead.title for lead, _ in waiting), 200)
            self._notes.append(f"Not tried: {others}.")
        if not leads:
            self._notes.append("No benchmark was found.")
        offers = [offer for _, offer in found]
        unscored = Commands(build=parts[0].build, check=parts[0].check)
        for saved in drafted_for_other_goals(self._bench.ready.task.folder, self._goal):
            title = f'The benchmark that an agent wrote for "{shorten(saved.goal, 100)}"'
            update = {"benchmark": saved.commands.benchmark}
            offers.append(Offer(title, unscored.model_copy(update=update)))
        offers.insert(len(offers) if found else 0, Offer(WRITE_ONE, unscored))
        return Proposal(offers, self._notes, self._doubt([lead for lead, _ in found]))

    def _doubt(self, working: list[Lead]) -> str:
        if not is_about_speed(self._goal):
            return "These measure speed, and the goal may mean something else. --score takes any."
        if len(set(working)) > 1 and subjects_of(self._goal) and working[0].fit == Fit.NOWHERE:
            return "None of these benchmarks mentions what the goal is about."
        return ""

    async def _working_parts(self) -> list[_Part]:
        """Those that build, and pass any tests that they have. One with tests comes first."""
        parts = []
        failures = []
        kits: list[Kit | None] = [*self._bench.project().kits()]
        for kit in kits or [None]:
            part = _Part(kit)
            if failure := await self._build_and_test(part):
                failures.append(failure)
            else:
                parts.append(part)
        tested = [part for part in parts if part.check]
        if failures and not tested:
            output = failures[0].output
            raise UserError(
                f"The project's build or tests fail in the sandbox, so no patch could be checked. "
                f"{failures[0].fault}\n{cut_middle(output, 2000)}\n",
                f"{explain_failure(self._bench.ready, output)}\n"
                "To use other commands, give --build or --check.",
            )
        self._notes += [f"Left out: {failure.in_brief}" for failure in failures]
        if not tested:
            self._notes.append("No tests were found. --check gives a command that must pass.")
        for part in parts:  # A benchmark in one language often measures code in another.
            part.check = part.check or (tested[0].check if tested else None)
            part.build = part.build or (tested[0].build if tested else None)
        return [*tested, *(part for part in parts if part not in tested)]

    async def _build_and_test(self, part: _Part) -> _Try | None:
        """Return the failure, if there is one."""
        must_build = self._given.build or (part.kit and part.kit.always_builds)
        if must_build and (failure := await self._build(part)):
            return failure
        tests = self._bench.project().commands(part.kit.tests if part.kit else ())
        failures = []
        for command in [self._given.check] if self._given.check else tests:
            attempt = await self._attempt(command, part)
            if attempt.works:
                part.check = attempt.command
                note = f"`{attempt.command}` passes, in {attempt.result.seconds:.1f} s."
                self._notes += [] if note in self._notes else [note]
                return None
            failures.append(attempt)
        # A runner that is missing says little, and one that ran says what is wrong.
        return max(failures, key=lambda failure: len(failure.output), default=None)

    async def _build(self, part: _Part) -> _Try | None:
        part.has_tried_building = True
        builds = self._bench.project().commands(part.kit.builds if part.kit else ())
        attempt = None
        for command in [self._given.build] if self._given.build else builds:
            if attempt:  # CMake would remember the options that failed.
                shutil.rmtree(self._bench.folder / CMAKE_FOLDER, ignore_errors=True)
            attempt = await self._run(command)
            if attempt.works:
                part.build = command
                return None
        return attempt

    async def _attempt(self, command: str, part: _Part, seconds: float | None = None) -> _Try:
        """If it fails, it may only lack the project's build, or Python's path to the project."""
        attempt = await self._run(command, seconds)
        if attempt.works or attempt.result.limit or command in self._typed:
            return attempt
        if command.startswith("python ") and _NO_MODULE.search(attempt.output):
            place = "src" if (self._bench.folder / "src").is_dir() else "."
            return await self._run(f"PYTHONPATH={place} {command}", seconds)
        if not part.has_tried_building and not await self._build(part) and part.build:
            return await self._run(command, seconds)
        return attempt

    async def _run(self, command: str, seconds: float | None = None) -> _Try:
        """The user's own commands serve every part, and are run only once."""
        if command in self._typed:
            return self._typed[command]
        self._tell(f"Trying: {command}")
        attempt = _Try(command, await self._bench.run(command, seconds))
        if command in self._given.commands:
            self._typed[command] = attempt
        return attempt

    async def _offers(self, lead: Lead, part: _Part) -> list[Offer]:
        if compiling := compiling_step(lead.command):
            self._tell(f"Compiling: {compiling}")
            await self._bench.run(compiling)
        attempt = await self._attempt(lead.command, part, LONGEST_BENCHMARK)
        command = attempt.command
        if attempt.result.limit == "time":
            self._notes.append(
                f"Left out: {attempt.fault} A comparison would run it twenty times or more. "
                "To race on it anyway, give it as --score."
            )
            return []
        if not attempt.works:
            self._notes.append(f"Left out: {attempt.in_brief}")
            return []
        reading = None
        with contextlib.suppress(ValueError):
            reading, _ = ScoreReader(self._given.metric).read(attempt.result.stdout)
        scoring = self._scoring(lead, command, reading)
        if not scoring:
            self._notes.append(
                f"Left out: `{command}` works, but nothing says which of its numbers is the score. "
                "To race on it, give it as --score, with --metric."
            )
            return []
        commands = scoring.model_copy(update={"build": part.build, "check": part.check})
        length = f"({attempt.result.seconds:.1f} s a run)"
        offers = [Offer(f"{lead.title} {length}", commands)]
        names = reading.benchmarks if reading else {}
        suited = likeliest(subjects_of(self._goal), names)
        if len(suited) == 1 < len(names) and not (lead.can_select or self._given.metric):
            alone = commands.model_copy(update={"metric": suited[0]})
            offers.insert(0, Offer(f"Only {suited[0]} {length}", alone))
        return offers

    def _scoring(self, lead: Lead, command: str, reading: Reading | None) -> Commands | None:
        """A printed time or rate is the score. Any other number may be a mere result."""
        metric = self._given.metric
        if reading and (reading.format or reading.unit.endswith("/s")):
            return Commands(score=command)
        if reading and is_plainly_a_time(reading, metric):
            return Commands(score=command, minimize=not self._given.maximize)
        if reading and metric:
            return Commands(score=command)
        if lead.can_be_timed and not metric:
            return Commands(time_command=command)
        return None
