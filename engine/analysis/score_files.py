"""Scores as CSV: written so that no cell is a formula, and read as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from teamrace.engine.analysis.samples import POOLED, Sample, Status, samples_of
from teamrace.engine.record.state import RunState
from teamrace.tasks.definition.manifest import Goal
from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.common.toml_file import read_text

MAX_BYTES = 16 << 20

Row = dict[str, str]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_STATUSES: dict[str, Status] = {name.replace("_", ""): name for name in get_args(Status)}
_STATUSES |= {"": "ok", "valid": "ok", "failed": "no_answer", "invalid": "no_answer"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def scores_csv(state: RunState) -> str:
    """Teams that are not plain add the columns `arm` and `weight`."""
    samples, text = samples_of(state), io.StringIO()
    width = 6 if any(sample.variant or sample.weight for sample in samples) else 4
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["team_size", "score", "goal", "status", "arm", "weight"][:width])
    for each in samples:
        arm = re.sub(r"[;\s]", " ", each.variant)  # A spreadsheet may split at these too.
        arm = "'" + arm if re.match(r" *[-=+@]", arm) else arm
        writer.writerow(
            [each.size, each.score, state.task.goal, each.status, arm, each.weight][:width]
        )
    return text.getvalue()


def read_scores(
    path: Path, goal: Goal | None, floor: float | None
) -> tuple[list[Sample], Goal | None]:
    """The goal is None if neither the caller nor the file gives one."""
    rows = list(_rows(path))
    if not rows:
        raise UserError(f"{path} has no scores.", "Give it a row for each team.")
    mark = _decimal_mark(
        [row.get(name, "") for _, row in rows for name in ("score", "dollars", "weight")]
    )
    goals = {goal} if goal else set[Goal]()
    samples = []
    for line, row in rows:
        try:
            goals |= _goals(row.get("goal", ""))
            if len(goals) > 1:
                raise UserError(
                    "the goal is max here and min elsewhere.",
                    "Use one, in the file and in --minimize.",
                )
            samples.append(_sample(row, mark, floor, is_minimised="min" in goals))
        except UserError as error:
            raise UserError(f"In {path}, line {line}, {error.cause}", error.fix) from None
    # No failure may count as better than a valid answer, whatever the file or the floor says.
    worse = max if "min" in goals else min
    worst = [worse(scores)] if (scores := [s.score for s in samples if s.status == "ok"]) else []
    samples = [
        replace(s, score=worse([s.score, *worst])) if s.status == "no_answer" else s
        for s in samples
    ]
    return samples, next(iter(goals), None)


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    text = read_text(path, MAX_BYTES)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            heads = (
                [_plain(cell) for cell in cells]
                for cells, _ in zip(reader, range(_HEADER_WITHIN), strict=False)
            )
            if names := next((names for names in heads if {"teamsize", "score"} <= {*names}), None):
                if names.count("score") > 1 or names.count("teamsize") > 1:
                    raise UserError(f"{path} has two columns of one name.", "Keep one of them.")
                for cells in reader:
                    if any(cell.strip() for cell in cells[len(names) :]):
                        cause = f"In {path}, line {reader.line_num} has more cells than the header."
                        raise UserError(cause, "Write numbers with a decimal point, or quote them.")
                    row = {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
                    if any(row.values()) and _plain(row.get("score", "")) != "score":
                        yield reader.line_num, row
                return
        except csv.Error as error:
            raise UserError(f"{path} is not CSV: {error}.", "Save it as CSV.") from None
    raise UserError(
        f"{path} has no header with team_size and score.", "Add one, and save it as CSV."
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", name).lower()


def _goals(text: str) -> set[Goal]:
    if text and not re.fullmatch("(max|min)(imi[sz]e|imum)?", text.lower()):
        raise UserError(f'the goal is "{shorten(text, 30)}".', "Write max or min.")
    return {"min" if text.lower().startswith("min") else "max"} if text else set()


def _sample(row: Row, mark: str | None, floor: float | None, *, is_minimised: bool) -> Sample:
    status = _STATUSES.get(word := _plain(row.get("status", "")))
    if status is None:
        raise UserError(f'the status is "{shorten(word, 30)}".', suggest(word, get_args(Status)))
    if not re.fullmatch(r"0*[1-9]\d{0,5}([.,]0{1,2})?", size := row.get("teamsize", "")):
        raise UserError(
            f'the team size is "{shorten(size, 30)}".',
            "Write a whole number from 1, or remove the row.",
        )
    score = _number(row.get("score", ""), mark) if status in POOLED else 0
    if score is None or (status == "no_answer" and floor is not None):
        if floor is None and is_minimised:
            raise UserError("a team has no score.", "Give --floor, which such a team then scores.")
        score, status = floor or 0, "no_answer"
    dollars, weight = (
        _number(row.get(name, "").strip("$ "), mark) for name in ("dollars", "weight")
    )
    variant = row.get("arm", "").removeprefix("'")
    return Sample(
        int(re.split("[.,]", size)[0]),
        score,
        status,
        variant,
        dollars,
        weight if weight and weight > 0 else None,
    )


def _decimal_mark(cells: list[str]) -> str | None:
    """From the cells that can be read only one way. None if they disagree, or if none tells."""
    found = (re.search(r"([.,])[^.,]*$", cell) for cell in cells if not _GROUPED.fullmatch(cell))
    marks = {match[1] for match in found if match and match.string.count(match[1]) == 1}
    return marks.pop() if len(marks) == 1 else None


def _number(text: str, mark: str | None) -> float | None:
    if not text:
        return None
    shown, digits = shorten(text, 30), re.sub(r"[\s'’]", "", text).replace("\u2212", "-")  # noqa: RUF001
    if mark is None and "," in digits:
        raise UserError(
            f'"{shown}" could mean two numbers.', "Write all with a decimal point alone."
        )
    grouping = "." if mark == "," else ","
    if re.fullmatch(rf"[-+]?\d{{1,3}}(\{grouping}\d{{3}})+([.,]\d*)?", digits):
        digits = digits.replace(grouping, "")
    try:
        if (
            grouping not in digits
            and "_" not in digits
            and abs(number := float(digits.replace(",", "."))) < 1e150
        ):
            return number
    except ValueError:
        pass
    raise UserError(f'"{shown}" is not a finite number.', "Leave a failed team's score empty.")
