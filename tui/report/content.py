"""A report's table, sentences and figures, whatever shows them."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from teamrace.engine.analysis.likeness import STRANGERS
from teamrace.engine.analysis.report import Report
from teamrace.engine.analysis.samples import pool_name
from teamrace.engine.units import counted
from teamrace.tui import wording
from teamrace.tui.drawing.chart import Point, round_ticks
from teamrace.verifiers.check_words import check_sentences

COLUMNS = ("arm", "samples", "mean", "sd", "K", "best of K", "95% interval", "normal")

_MOST_DOTS = 300


@dataclass(frozen=True)
class Line:
    label: str
    colour: int
    """Counted from 1, like a team's. 0 is faint."""
    points: list[Point]


@dataclass(frozen=True)
class Figure:
    title: str
    lines: list[Line]
    ticks: list[float]
    tick_label: Callable[[float], str]
    dots: bool = False


def heading(report: Report) -> str:
    better = "Higher" if report.evidence.goal == "max" else "Lower"
    budget = counted(report.agents, "agent")
    return f"{report.evidence.title}, for a budget of {budget}. {better} is better."


def digits(report: Report) -> int:
    """Enough to tell large, close scores apart."""
    scores = [score for pool in report.pools for score in pool.scores]
    size, spread = max(map(abs, scores)), max(scores) - min(scores)
    return min(15, 4 + max(0, round(math.log10(size / spread)))) if spread else 5


def rows(report: Report) -> list[tuple[str, ...]]:
    def number(value: float | None) -> str:
        return "–" if value is None else f"{value:.{shown}g}"

    shown = digits(report)
    return [
        (
            *(pool.name, f"{len(pool.scores):,}", number(pool.mean), number(pool.sd)),
            *(f"{pool.teams:,}", number(pool.exact)),
            " to ".join(map(number, pool.interval)) if pool.interval else "–",
            number(pool.modelled),
        )
        for pool in report.pools
    ]


def verdict(report: Report) -> str:
    if not (advice := report.advice):
        return "No size can be recommended, as no arm of plain teams has enough samples."
    best = advice.best
    choice = f"{counted(best.teams, 'team')} of {best.size}"
    if best.weight > best.size:  # Each sample is all the teams that shared their rounds.
        choice = f"teams of {best.size}"
    if advice.is_alone:
        return f"Only size {best.size} has samples that fit this budget, so nothing is compared."
    if not advice.rival:
        return f"Recommended: {choice}. It is clearly ahead of every other size."
    more = "They are level, so no number of samples is known to settle it."
    if advice.more_samples:
        count = wording.roughly(advice.more_samples)
        more = f"If its lead is real, about {count} more samples of each would show it."
    doubt = f"The data cannot tell size {best.size} from size {advice.rival.size}."
    return f"{doubt} The best guess is {choice}. {more}"


def notes(report: Report) -> list[str]:
    found = ["The budget pays for K teams. Under normal is the paper's model, mean + sd × a_K."]
    costs = (p.teams * p.dollars for p in report.pools if p.dollars and not p.variant)
    usual = f", against {wording.dollars(cost)} for plain teams" if (cost := next(costs, 0)) else ""
    for pool in report.pools:
        if pool.failures:
            found.append(
                f"{pool.name}: the floor stands in for {pool.failures:,} with no valid answer."
            )
        if pool.teams > len(pool.scores):
            found.append(
                f"{pool.name}: the exact value needs {pool.teams:,} samples, so use normal."
            )
        if pool.weight != pool.size and pool.dollars is not None:
            spent = wording.dollars(pool.teams * pool.dollars)
            found.append(f"{pool.name}: its K teams spent {spent}{usual}.")
        if pool.not_normal:
            found.append(
                f"{pool.name}: far from normal ({pool.not_normal}), so distrust that column."
            )
    if "shared" in report.left_out:
        found.append(
            "Teams that shared the starts of their rounds count as one sample: their best."
        )
    if left_out := [f"{n:,} {why}" for why, n in report.left_out.items() if why != "shared"]:
        found.append(f"Left out: {', '.join(left_out)}.")
    if not any(pool.dollars for pool in report.pools):
        found.append(
            "There is no plot against dollars, since the scores come with no `dollars` column."
        )
    if checked := check_sentences(report.evidence.checks):
        found.append(f"These are of the run's best answer. {' '.join(checked)}")
    return found + report.evidence.warnings


def figures(report: Report) -> list[Figure]:
    pools = list(enumerate(report.pools, start=1))
    by_agents = [Line(p.name, n, [(k * p.weight, y) for k, y in p.curve.items()]) for n, p in pools]
    by_dollars = [
        Line(p.name, n, [(k * p.dollars, y) for k, y in p.curve.items()])
        for n, p in pools
        if p.dollars
    ]
    colours = {(pool.size, pool.variant): number for number, pool in pools}
    alike = [
        Line(
            "not teammates" if key == STRANGERS else pool_name(*key),
            colours.get(key, 0),
            [(share, statistics.fmean(values)) for share, values in sorted(curve.items())],
        )
        for key, curve in report.evidence.likeness.items()
    ]
    sizes = [f"{pool.size}*" if pool.variant else str(pool.size) for pool in report.pools]
    names = ["", *sizes, ""]
    spread = [Line("", number, _strip(number, pool.scores)) for number, pool in pools]
    found = [
        Figure(
            "Expected best, by agents", by_agents, _ticks(by_agents, (1,)), lambda x: f"{x:,.0f}"
        ),
        Figure(
            "Expected best, by dollars", by_dollars, _ticks(by_dollars, ()), wording.dollar_tick
        ),
        Figure(
            "Each team's score, by team size",
            spread,
            [*range(len(names))],
            lambda x: names[round(x)],
            dots=True,
        ),
        Figure(
            "Likeness of answers (0 to 1), through the run",
            alike,
            [0, 0.2, 0.4, 0.6, 0.8, 1],
            lambda x: f"{x:.0%}",
        ),
    ]
    return [figure for figure in found if any(line.points for line in figure.lines)]


def _ticks(lines: list[Line], steps: tuple[int, ...]) -> list[float]:
    return round_ticks(0.999 * max((x for line in lines for x, _ in line.points), default=1), steps)


def _strip(place: int, scores: list[float]) -> list[Point]:
    """Spread sideways by the golden ratio, so that equal scores do not hide each other."""
    thinned = scores[:: 1 + len(scores) // _MOST_DOTS]
    return [(place + 0.4 * ((0.5 + 0.618 * n) % 1 - 0.5), score) for n, score in enumerate(thinned)]
