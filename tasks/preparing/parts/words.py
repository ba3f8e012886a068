"""A repository's parts in words, for the user and for agents."""

import shlex
from collections import Counter
from collections.abc import Collection

from teamrace.tasks.definition.parts import Parts
from teamrace.tasks.preparing.parts.conventions import is_source
from teamrace.tasks.preparing.parts.division import Cause, Doubt
from teamrace.verifiers.checks import Check, not_possible, passed
from teamrace.verifiers.common.text import storable
from teamrace.verifiers.name_lists import listed

_NAMES_SHOWN = 12
_MOST_IN_A_FOLDER = 3
_CAUSES: dict[Cause, str] = {
    "named": "The scoring command names {}. It may be the benchmark, or the code to improve.",
    "helper": "Only the benchmark uses {}. It may be a helper, or the code to improve.",
    "data": "The scoring command reads {}. It may be its input, or the thing to improve.",
    "runs_alone": "{} looks like a benchmark, but the score depends on no file outside those.",
    "makefile": "{} decides how the commands run. It may also decide how the code is built.",
}


def question_about(doubt: Doubt) -> str:
    cause = _CAUSES[doubt.cause].format(storable(doubt.file))
    return f"{cause} Agents who may change a part of the measure can fake their score."


def grouped(files: Collection[str]) -> list[str]:
    """A top folder's many files are one entry. Code comes first, and hidden files last."""
    counts = Counter(file.partition("/")[0] for file in files)
    names = []
    for file in sorted(files, key=lambda name: (name.startswith("."), not is_source(name), name)):
        top = file.partition("/")[0]
        is_crowded = top and counts[top] > _MOST_IN_A_FOLDER
        names.append(f"{counts[top]:,} files in {top}/" if is_crowded else storable(file))
    return list(dict.fromkeys(names))


def three_parts(
    subject: Collection[str], measure: Collection[str], unseen: Collection[str] | None
) -> list[str]:
    """`unseen` is None if there is no unseen benchmark."""
    if unseen is None:
        hidden = "nothing. --unseen COMMAND adds a benchmark that they never see"
    elif unseen:
        hidden = _in_short(unseen)
    else:
        hidden = "only the --unseen command. Agents can read every file that it uses"
    return [
        f"Subject, which agents may change: {_in_short(subject)}.",
        f"Measure, which they may only read: {_in_short(measure)}.",
        f"Unseen, which their copies lack: {hidden}.",
    ]


def cautions_about(parts: Parts) -> list[str]:
    found = []
    if protected := [name for name, is_measure in parts.guesses.items() if is_measure]:
        example = shlex.quote(protected[0])
        found.append(
            f"teamrace took {listed(protected)} for the measure, and cannot be sure. If agents are "
            f"to change it, name all that they may change, as in --edit {example}."
        )
    if free := [name for name, is_measure in parts.guesses.items() if not is_measure]:
        found.append(
            f"teamrace took {listed(free)} for the subject, and cannot be sure. If it measures "
            f"the work, protect it, as in --protect {shlex.quote(free[0])}."
        )
    return found


def check_of(parts: Parts) -> Check:
    if parts.exposed:
        return not_possible("protected_measure", f"agents could change {listed(parts.exposed)}")
    return passed("protected_measure")


def _in_short(files: Collection[str]) -> str:
    names = grouped(files)
    if len(names) > _NAMES_SHOWN:
        return f"{', '.join(names[:_NAMES_SHOWN])} and more, {len(files):,} files in all"
    return ", ".join(names) or "nothing"
