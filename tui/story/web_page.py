"""A run's story as one HTML file that needs nothing else."""

from pathlib import PurePosixPath
from typing import Any

from teamrace.engine.record import events
from teamrace.engine.record.state import RunState
from teamrace.engine.units import format_duration
from teamrace.engine.viewing.program import is_code
from teamrace.engine.viewing.shown_answers import Finding
from teamrace.engine.viewing.story import Story
from teamrace.tui import themes, wording
from teamrace.tui.answer_words import how_found, program_parts
from teamrace.tui.drawing.answer_picture import bounds_of, sampled
from teamrace.tui.drawing.chart import TIME_STEPS, are_whole, round_ticks
from teamrace.tui.drawing.gap_scale import gap_scale, stairs
from teamrace.tui.drawing.lineage_rows import in_words
from teamrace.tui.report.page import rendered
from teamrace.tui.story import sentences
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.picture import Picture

_LEFT, _RIGHT, _TOP, _BOTTOM = 86, 700, 12, 330
_MOST_LINES, _LONGEST_POST, _LONGEST_DIFF = 12, 2000, 1500
_SIDE, _FIELD_CELLS = 400, 64


def story_page(story: Story) -> str:
    state = story.state
    palette = themes.load_themes()[0]["light"]
    about_chain, links = sentences.chain(story)
    picture = story.finding.answer.picture if story.finding else None
    return rendered(
        "story/story.html",
        title=sentences.title(state),
        label=state.config.label,
        opening=sentences.opening(state),
        plot=_plot(state),
        picture=_picture(picture) if picture else None,
        finding=_finding(state, story.finding) if story.finding else None,
        about_chain=about_chain,
        chain=[
            (wording.clock(link.event.elapsed or 0), sign, words, _body(link.event))
            for link, (sign, words) in zip(links, in_words(links), strict=True)
        ],
        chapters=sentences.chapters(story),
        untold=sentences.untold(story),
        colour=palette.team,
    )


def _finding(state: RunState, finding: Finding) -> dict[str, Any]:
    answer = finding.answer
    is_its_own_program = is_code(answer.file) and not answer.is_head_start
    is_patch = state.config.is_repository
    return {
        "name": PurePosixPath(answer.file).name,
        "text": "" if is_patch else finding.text,
        "patch": finding.text.splitlines()[:_LONGEST_DIFF] if is_patch else [],
        "how": "" if is_its_own_program else how_found(state, answer, finding.program),
        "program": program_parts(finding.program) if finding.program else [],
    }


def _body(event: events.AnyEvent) -> str:
    return shorten(event.body, _LONGEST_POST) if isinstance(event, events.Post) else ""


def _plot(state: RunState) -> dict[str, Any] | None:
    scale, ticks = gap_scale(state), round_ticks(state.raced, TIME_STEPS)
    teams = [team for team in state.ranking()[:_MOST_LINES] if team.history]
    if not (lines := {t.number: stairs(t.history, "time", state.raced, scale) for t in teams}):
        return None
    heights = [y / 2 for points in lines.values() for _, y in points]  # Halves cannot overflow.
    low, high = min(heights), max(heights)

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * x / ticks[-1], 1)

    def down(y: float) -> float:
        share = (y / 2 - low) / (high - low) if high > low else 0.5
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    levels = sorted({2 * (low + (high - low) * (step / 5)) for step in range(6)})
    scores = [scale.score(level) if scale else level for level in levels]
    if are_whole(step.score for team in teams for step in team.history):
        scores = sorted({float(round(each)) for each in scores})
        levels = [scale.level(each) if scale else each for each in scores]
    digits = wording.digits_for(scores, 4)
    return {
        "is_log": bool(scale),
        "x_ticks": [(across(tick), format_duration(tick)) for tick in ticks],
        "y_ticks": [
            (down(y), wording.score(s, digits)) for y, s in zip(levels, scores, strict=True)
        ],
        "lines": {team: [(across(x), down(y)) for x, y in line] for team, line in lines.items()},
    }


def _picture(picture: Picture) -> dict[str, Any]:
    """Its shapes in the page's units, in which y points down."""
    left, bottom, right, top = bounds_of(picture) or (0, 0, 1, 1)
    across, up = _SIDE / max(right - left, 1e-12), _SIDE / max(top - bottom, 1e-12)
    if not picture.stretch:
        across = up = min(across, up)

    def place(x: float, y: float) -> tuple[float, float]:
        return round((x - left) * across, 1), round((top - y) * up, 1)

    def corners(shapes: list[tuple[float, float, float, float]]) -> list[tuple[float, ...]]:
        return [(*place(*shape[:2]), *place(*shape[2:])) for shape in shapes]

    return {
        "size": place(right, bottom) if bounds_of(picture) else None,
        "guides": corners(picture.guides),
        "lines": corners(picture.lines),
        "boxes": corners(picture.boxes),
        "circles": [
            (*place(x, y), round(abs(r) * across, 1), round(abs(r) * up, 1))
            for x, y, r in picture.circles
        ],
        "points": [place(*point) for point in picture.points],
        "fields": {name: _shrunk(grid) for name, grid in picture.fields.items()},
        "text": picture.text,
    }


def _shrunk(grid: list[list[float]]) -> list[list[float]]:
    step = -(-max(len(grid), len(grid[0])) // _FIELD_CELLS)
    width = max(1, len(grid[0]) // step)
    return [[round(sampled(row, n, width), 2) for n in range(width)] for row in grid[::step]]
