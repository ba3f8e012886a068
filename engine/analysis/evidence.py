"""Gather samples from runs and from files, and refuse to mix what cannot be compared."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamrace.engine.analysis.likeness import STRANGERS, Key, likeness_over_time
from teamrace.engine.analysis.samples import POOLED, Sample, samples_of
from teamrace.engine.analysis.score_files import read_scores
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.record.results import checks_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.series_folder import SeriesFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.units import counted
from teamrace.tasks.definition.manifest import Goal
from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.errors import UserError


@dataclass
class Evidence:
    samples: list[Sample] = field(default_factory=list)
    goal: Goal = "max"
    title: str = ""
    floor: float | None = None
    agents: int | None = None
    """A comparison's budget."""
    likeness: dict[Key, dict[float, list[float]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    checks: tuple[Check, ...] = ()
    """If there is just one run, those of its best answer."""


def runs_among(sources: Sequence[str]) -> tuple[list[RunFolder], list[Path]]:
    """The runs that are named, with those of any series, and the files."""
    runs: list[RunFolder] = []
    for name in (name for name in sources if not _is_file(name)):
        runs += series.begun() if (series := SeriesFolder.find(name)) else [RunFolder.find(name)]
    return runs, [Path(name) for name in sources if _is_file(name)]


def gather(
    sources: Sequence[str], *, minimize: bool = False, floor: float | None = None
) -> Evidence:
    found, named = runs_among(sources)
    files = {path.resolve(): path for path in named}
    runs = [
        (folder, folder.state())
        for folder in {each.path.resolve(): each for each in found}.values()
    ]
    evidence = from_runs(runs)
    goal: Goal | None = evidence.goal if runs else "min" if minimize else None
    if minimize and goal != "min":
        raise UserError("These runs are of a task that is maximised.", "Leave out --minimize.")
    for path in files.values():
        samples, stated = read_scores(
            path, goal, runs[0][1].task.floor if runs and floor is None else floor
        )
        if any(
            [*map(_essence, samples)] == [*map(_essence, samples_of(state))] for _, state in runs
        ):
            raise UserError(
                f"{path} is one of these runs, so its teams would count twice.", "Leave it out."
            )
        evidence.samples += samples
        goal = goal or stated
    evidence.floor = evidence.floor if floor is None else floor
    evidence.goal = goal or "max"
    evidence.title = evidence.title or ", ".join(path.name for path in files.values())
    return evidence


def from_runs(
    runs: Sequence[tuple[RunFolder, RunState]], *, with_likeness: bool = True
) -> Evidence:
    if not runs:
        return Evidence()
    first = runs[0][1]
    evidence = Evidence(
        goal=first.task.goal,
        title=task_title(first),
        floor=first.task.floor,
        agents=first.config.agent_count,
    )
    if len(runs) == 1 and first.best:
        evidence.checks = checks_of(first, first.best)
    if len(titles := {task_title(state) for _, state in runs}) > 1:
        raise UserError(
            f"The runs are of different tasks: {' and '.join(sorted(titles))}.",
            "Report on each apart.",
        )
    if len({state.began for _, state in runs}) < len(runs):
        raise UserError(
            "One run is a copy of another, so its teams would count twice.", "Leave one out."
        )
    budgets = set()
    curves: dict[Key, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for folder, state in runs:
        apart = _what_sets_apart(state, first)
        samples = [
            replace(each, variant=", ".join(filter(None, [each.variant, *apart])))
            for each in samples_of(state)
        ]
        evidence.samples += samples
        for sample, team in zip(samples, state.teams, strict=True):
            if sample.status in POOLED and not sample.variant:
                budgets.add(budget_of(team.spec, state.config))
        if with_likeness and not (apart or state.config.cull):
            for key, curve in likeness_over_time(folder, state).items():
                for share, value in curve.items():
                    curves[key][share].append(value)
        evidence.warnings += state.model.warnings if state.model else []
    if len(budgets) > 1:
        evidence.warnings.append(
            "The teams had different budgets for each agent, which can decide the result."
        )
    evidence.likeness = dict(
        sorted(curves.items(), key=lambda pair: (pair[0] == STRANGERS, pair[0]))
    )
    evidence.warnings = list(dict.fromkeys(evidence.warnings))
    return evidence


def budget_of(spec: TeamSpec, config: RunConfig) -> object:
    """Equal for agents that had the same."""
    return spec.turns, spec.tokens, round(spec.dollars or 0, 9), config.seconds


def task_title(state: RunState) -> str:
    words = [state.task.name, *(f"{name}={value}" for name, value in state.task.params.items())]
    return " ".join([*words, f"({state.config.goal})"] if state.config.goal else words)


def _what_sets_apart(state: RunState, first: RunState) -> list[str]:
    words = (
        [f"from {state.task.head_start.score:.6g}"]
        if state.task.head_start != first.task.head_start and state.task.head_start
        else []
    )
    if first.task.head_start and not state.task.head_start:
        words.append("no head start")
    if state.model and first.model and state.model.name != first.model.name:
        words.append(state.model.name)
    if state.config.instructions != first.config.instructions:
        words.append(f'"{state.config.instructions}"')
    if state.config.rounds != first.config.rounds:
        words.append(counted(state.config.rounds, "round"))
    if (program := _program(state)) != _program(first):
        words.append(program)
    for option in ("notify", "redirect"):
        if (is_on := getattr(state.config, option)) != getattr(first.config, option):
            words.append(option if is_on else f"no {option}")
    return words


def _program(state: RunState) -> str:
    return state.config.harness_command or state.config.harness


def _essence(sample: Sample) -> object:
    return sample.size, sample.status in POOLED and sample.score


def _is_file(name: str) -> bool:
    return (os.path.exists(name) and not os.path.isdir(name)) or name.lower().endswith(".csv")
