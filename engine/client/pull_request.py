"""The text of a pull request, as Markdown."""

import os
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from teamrace.engine.client.markdown_text import block, code, plain
from teamrace.engine.client.proposal import Proposal
from teamrace.engine.combining import change_words
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.combine_events import Level
from teamrace.engine.units import counted
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.verifiers.check_words import MEGABYTE, checks_by_heading
from teamrace.verifiers.common.app_folders import benchmarks_folder
from teamrace.verifiers.common.setting import declared, flag_of
from teamrace.verifiers.patch_summary import touched_files

_WIDTH = 88
_MOST_ROWS = 20
_NOT_FOR_OTHERS = ("task", "goal", "trust")


def pull_request(state: RunState, proposal: Proposal) -> str:
    sections = [
        f"# {plain(str(state.config.goal))}",
        *_opening(state, proposal),
        "## What changed, and why",
        *_changes(proposal),
        "## Before and after",
        *_figures(state, proposal),
        "## Checks",
        *_checks(state, proposal),
        *_left_out(proposal),
        "## To reproduce it",
        *_commands(state, proposal),
    ]
    return "\n\n".join(sections) + "\n"


def _opening(state: RunState, proposal: Proposal) -> Iterator[str]:
    found = proposal.measurement
    files = touched_files(proposal.patches[-1])
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    unit = _unit(state)
    gain = change_words.briefly(found.gain)
    yield (
        f"The score goes from {_number(found.before.score)}{unit} to "
        f"**{_number(found.after.score)}{unit}**, a gain of **{gain}**. "
        f"It takes {counted(len(proposal.commits), 'commit')} to {counted(len(files), 'file')} "
        f"(+{added:,} -{removed:,})."
    )
    if any(check.kind == "review" and check.state == "failed" for check in found.checks):
        yield "**A model's review accuses this patch of cheating, so the gain may not be real.**"
    models = [*filter(None, [state.model]), *state.other_models.values()]
    names = change_words.some_of(list(dict.fromkeys(code(_file_name(m.name)) for m in models)))
    how = "Their changes were joined by measuring." if proposal.is_combined else ""
    yield (
        f"**A model wrote this patch.** {counted(len(state.teams), 'team')} of agents"
        f"{f' on {names}' if names else ''} raced in teamrace. {how}"
    ).strip()


def _changes(proposal: Proposal) -> Iterator[str]:
    shares = change_words.shares(proposal.commits)
    for number, (commit, share) in enumerate(zip(proposal.commits, shares, strict=True), start=1):
        places = dict.fromkeys(change_words.where(place, code) for place in commit.places)
        heading = change_words.some_of(list(places))
        author = change_words.whose(commit.places).capitalize()
        if len(shares) > 1:
            yield f"### {number}. {heading}"
            text = f"It gains {commit.gain} over its parent, which is {share:.0%} of the whole."
        else:
            text = f"It changes {heading}."
        said = [
            textwrap.fill(each, _WIDTH, break_on_hyphens=False) for each in commit.words.paragraphs
        ]
        if said:
            yield f"{text} {author} explained it in these words, which nobody has checked:"
            yield block("\n\n".join(said))
        else:
            yield f"{text} {author} did not explain it."


def _figures(state: RunState, proposal: Proposal) -> Iterator[str]:
    found = proposal.measurement
    before, after = found.before, found.after
    unit = _unit(state)
    better = "higher" if state.task.goal == "max" else "lower"
    rows: list[tuple[str, ...]] = [
        ("", "before", "after", "gain"),
        ("---",) * 4,
        (f"Score ({better} is better)", _level(before, unit), _level(after, unit), str(found.gain)),
    ]
    if before.memory and after.memory:
        sizes = (f"{side.memory / MEGABYTE:,.1f} MB" for side in (before, after))
        rows.append(("Peak memory", *sizes, ""))
    for name in [name for name in after.values if name in before.values][:_MOST_ROWS]:
        rows.append((code(name), _number(before.values[name]), _number(after.values[name]), ""))
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if not found.varies:
        yield "The score is the same in every run."
    elif found.gain.pairs:
        yield (
            f"The figures are from {found.gain.pairs} pairs of runs on one machine, with and "
            "without the patch, in random order. Brackets hold 95% intervals."
        )
    else:
        yield "The score varies, and was not measured again at the end of the race."


def _checks(state: RunState, proposal: Proposal) -> Iterator[str]:
    if state.config.check:
        yield "Each commit passes this command:"
        yield block(state.config.check, "sh")
    else:
        yield "No tests were run, since the race had no check command."
    for heading, lines in checks_by_heading(proposal.measurement.checks).items():
        yield f"{heading}:"
        yield "\n".join(f"- {plain(line[0].upper() + line[1:])}" for line in lines)


def _left_out(proposal: Proposal) -> Iterator[str]:
    """A reviewer may wonder about another way to do it, and not about an agent's notes."""
    tried = [each for each in proposal.left_out if each.why not in ("idle", "untried")]
    if tried:
        yield "## Tried, and left out"
        lines = [f"- {change_words.why_left_out(each, code)}" for each in tried[:_MOST_ROWS]]
        if len(tried) > _MOST_ROWS:
            lines.append(f"- {len(tried) - _MOST_ROWS:,} more.")
        yield "\n".join(lines)


def _commands(state: RunState, proposal: Proposal) -> Iterator[str]:
    config = state.config
    base = f"HEAD~{len(proposal.commits)}"
    scoring = config.score or f"time ( {config.time_command} )"
    if any(Path(path).is_relative_to(benchmarks_folder()) for path in config.read_only):
        yield (
            "**A model wrote the benchmark too**, and it is not in this repository. The commands "
            "name its folder, on the machine where the race ran."
        )
    yield f"Run this on the branch, and again on {code(base)}:"
    yield block("\n".join(filter(None, [config.setup, config.build, scoring])), "sh")
    yield "Or have teamrace check the patch, and measure both in turn:"
    verify = " \\\n    ".join(["teamrace verify . ../change.patch", *_flags(state)])
    lines = [f"git diff --binary {base} HEAD > ../change.patch", f"git switch --detach {base}"]
    yield block("\n".join([*lines, verify]), "sh")


def _flags(state: RunState) -> Iterator[str]:
    """The task's flags, with no variable's value, and paths in the repository made relative."""
    defaults = TaskChoice(task="").model_dump()
    given = state.config.model_dump(include=set(defaults))
    given["env"] = [variable.partition("=")[0] for variable in state.config.env]
    given["read_only"] = [_shared_path(path, state.config.task) for path in state.config.read_only]
    for key, setting in declared(TaskChoice):
        flag, _, opposite = flag_of(key, setting).partition("/")
        if not flag or key in _NOT_FOR_OTHERS or given.get(key) == defaults.get(key):
            continue
        value = given[key]
        if setting.value is None:
            yield flag if value or not opposite else opposite
            continue
        if isinstance(value, dict):
            value = [f"{k}={v}" for k, v in value.items() if v != defaults[key].get(k)]
        for each in value if isinstance(value, list | tuple) else [value]:
            yield f"{flag} {_quoted(str(each))}"


def _quoted(word: str) -> str:
    """A command with single quotes is far easier to read within double ones, where that is safe."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def _shared_path(path: str, repository: str) -> str:
    if path.startswith(f"{repository}/"):
        return os.path.relpath(path, repository)
    return f"/path/to/{os.path.basename(path)}" if os.path.isabs(path) else path


def _file_name(model: str) -> str:
    return os.path.basename(model) if os.path.isabs(model) else model


def _unit(state: RunState) -> str:
    reading = state.task.baseline.reading
    unit = "s" if state.config.time_command else reading.unit if reading else ""
    return f" {plain(unit)}" if unit else ""


def _level(level: Level, unit: str) -> str:
    if level.low == level.high:
        return f"{_number(level.score)}{unit}"
    return f"{level.score:.4g}{unit} ({level.low:.4g} to {level.high:.4g})"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
