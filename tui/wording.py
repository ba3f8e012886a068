"""How things are put into words, for the app and the command line alike."""

import contextlib
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from teamrace.engine.combining.change_words import some_of
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.forecast import TEAMS_PAY_OFF, forecast, revised_forecast
from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.record.activity import Activity, Kind
from teamrace.engine.record.events import VerdictGiven
from teamrace.engine.record.listing import Entry
from teamrace.engine.record.results import author_of, checks_of, owed_checks
from teamrace.engine.record.run_folder import Contact, RunFolder
from teamrace.engine.record.state import RunState, Spent, Standing, TeamState
from teamrace.engine.scoring.candidate import Candidate, Reason
from teamrace.engine.units import counted, format_duration
from teamrace.tui.review_words import accusations
from teamrace.verifiers.check_words import check_sentences, memory_sentence
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patch_summary import describe_patch

if TYPE_CHECKING:
    from teamrace.tasks.preparing.collection import Listed

SIGNS: dict[Kind, str] = {
    "say": "›",
    "tool": "·",
    "error": "!",
    "post": "✉",
    "read": "↳",
    "valid": "✓",
    "team_best": "▲",
    "run_best": "★",
    "invalid": "✗",
    "note": "–",
}
RUN_COLUMNS = ("run", "status", "best", "time", "started", "teams", "task")
PASSED = "passed"
"""It stands in place of a draft's score, which is the same for all that pass."""
RESCORE_COLUMNS = ("submission", "before", "now", "")
MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}
_RANKS = {"team_best": "team best", "run_best": "new best"}
_REASONS: dict[Reason, str] = {
    "fails": "it failed when it was measured again",
    "not_clearly_better": "measured again, it was not clearly better",
    "loses_gain_on_unseen": "it lost its gain on the unseen benchmark",
}
_MOST_SET_ASIDE = 3
# Controls and direction overrides: a terminal would obey them.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def score(value: float | None, digits: int = 6) -> str:
    """A large one keeps all its whole digits, while they are no wider than an exponent."""
    if value is None:
        return "–"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e10 else f"{value:.{digits}g}"


def digits_for(values: Iterable[float | None], least: int = 6) -> int:
    """The fewest significant digits that tell these scores apart, up to ten."""
    distinct = {value for value in values if value is not None}
    enough = (n for n in range(least, 10) if len({score(v, n) for v in distinct}) == len(distinct))
    return next(enough, 10)


def differ_by_a_hair(first: float, second: float) -> bool:
    """Whether they differ only beyond the ten digits that screens show."""
    return first != second and score(first, 10) == score(second, 10)


def teams_named(numbers: list[int]) -> str:
    noun = "teams" if len(numbers) > 1 else "team"
    return f"{noun} {some_of([str(number) for number in numbers])}"


def aligned(values: list[float | None], most: int = 10) -> list[str]:
    """With the same number of decimals, so that they line up in a column."""
    texts = [score(value, min(most, digits_for(values))) for value in values]
    if any("e" in text for text in texts):
        return texts
    best = next((text for text in texts if text != score(None)), "")
    room = most + 1 - len(best.partition(".")[0])
    places = min(max(0, room), max((len(text.partition(".")[2]) for text in texts), default=0))
    return [score(None) if value is None else f"{value:.{places}f}" for value in values]


def age(seconds: float) -> str:
    """It is coarse, so that it seldom needs drawing again."""
    if seconds < 60:
        return f"{max(0, int(seconds)) // 5 * 5}s"
    return format_duration(seconds // 60 * 60) if seconds < 36_000 else f"{seconds // 3600:.0f}h"


def since_gain(holder: Standing, elapsed: float) -> str:
    return age(elapsed - holder.history[-1].time) if holder.history else ""


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def dollar_tick(amount: float) -> str:
    return f"${amount:.6f}".rstrip("0").rstrip(".")


def shape(config: RunConfig) -> str:
    sizes: Counter[int] = Counter()
    for group in config.groups:
        sizes[group.size] += group.count
    return " + ".join(f"{counted(count, 'team')} × {size}" for size, count in sizes.items())


def budget(config: RunConfig) -> str:
    turns = {group.agent_turns or config.agent_turns for group in config.groups}
    tokens = {group.agent_tokens or config.agent_tokens for group in config.groups}
    limits = [
        " or ".join(counted(amount, unit) for amount in sorted(filter(None, amounts))) + " an agent"
        for amounts, unit in ((turns, "turn"), (tokens, "token"))
        if any(amounts)
    ]
    limits += [format_duration(config.seconds)] if config.seconds else []
    limits += [dollars(config.dollars)] if config.dollars else []
    return " or ".join(limits) + (", whichever comes first" if len(limits) > 1 else "")


def spending(spent: Spent) -> str:
    if spent.turns and not spent.output_tokens:
        return f"{counted(spent.turns, 'turn')}, whose tokens were not counted"
    return (
        f"{counted(spent.turns, 'turn')}, {spent.output_tokens:,} tokens written, "
        f"{dollars(spent.dollars)} at the configured prices"
    )


def roughly(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def prospects(config: RunConfig, model: ModelInfo) -> tuple[str, str]:
    """What the run will get, and a warning if that is too little. Either may be empty."""
    if not (ahead := forecast(config, model)):
        return "", ""
    turns = f", if a turn is {ahead.turn_tokens:,} tokens" if ahead.turn_tokens else ""
    expected = (
        f"About {format_duration(ahead.seconds)} and {roughly(ahead.tokens)} output tokens an "
        f"agent, at {roughly(ahead.rate(config.agents))} tokens/s in all{turns}."
    )
    if not (better := ahead.proposal):
        return expected, ""
    shape = f"{counted(better.teams, 'team')} × {better.team_size}"
    if better.team_size == 1:
        shape = f"{counted(better.teams, 'solo agent')} (team size 1)"
    return expected, (
        f"That is too little for teams to pay off ({TEAMS_PAY_OFF:,} each takes "
        f"{format_duration(ahead.seconds_to_pay_off)}). This time suits {shape}, with "
        f"{roughly(better.tokens)} each."
    )


def revised_prospects(state: RunState) -> str:
    """What a run that is under way will come to. It is empty until that can be told."""
    if state.ended or not (ahead := revised_forecast(state)):
        return ""
    if state.config.seconds and ahead.seconds > 0.99 * state.config.seconds:
        return f"about {roughly(ahead.tokens)} tokens an agent by the end"
    return f"about {format_duration(max(1, ahead.seconds - state.raced))} left"


def headline(activity: Activity) -> str:
    """The start of an activity's line: its sign, and any score."""
    scored = None if activity.score is None else score(activity.score)
    return " ".join(filter(None, [SIGNS[activity.kind], scored, _RANKS.get(activity.kind)]))


def _caveats(state: RunState) -> str:
    """Sentences on what a reader of the result should know, each after a space."""
    failures = sum(team.failures for team in state.teams)
    aside = f" The verifier failed {counted(failures, 'time')}." if failures else ""
    if lost := sum(agent.doing == "lost" for team in state.teams for agent in team.agents):
        aside += f" Crashes cost it {counted(lost, 'agent')}."
    if starved := [team.number for team in state.teams if state.is_starved(team)]:
        aside += f" Statistics leave out {teams_named(starved)}, for lack of cores."
    if owed := list(_left_to_grading(state)):
        steps = " and ".join(filter(None, [", ".join(owed[:-1]), owed[-1]]))
        aside += f" `teamrace resume --finish` {steps}."
    if state.config.cull:
        aside += " Statistics leave this run out, because culling made its budgets unequal."
    return aside


def _left_to_grading(state: RunState) -> Iterator[str]:
    if state.board.pending and state.ended:
        yield f"judges {counted(len(state.board.pending), 'submission')} more"
    if state.config.drafting:
        return
    if _awaits_deadline(state):
        yield "grades it now"
    if not (found := state.best):
        return
    if found.varies and found.team and found.state != "finalist" and state.ended:
        yield "measures the bests again"
    if owed_checks(state, found):
        yield "makes the last checks"


def _awaits_deadline(state: RunState) -> bool:
    is_open = state.task.graded_at_deadline and state.status != "finished"
    return is_open and not state.ranking()[0].best


def best(state: RunState, *, rounded: bool = False) -> str:
    """The run's result, in a few sentences."""
    sentences = [
        _result(state, rounded=rounded),
        *accusations(state),
        *_evidence(state),
        *_set_aside(state),
        *_combined(state),
    ]
    return " ".join(sentences) + _caveats(state)


def _result(state: RunState, *, rounded: bool) -> str:
    found = state.best
    if order := state.config.drafting:
        return f"Its draft is for {order.out}." if found else "No draft has passed its check yet."
    leader = state.ranking()[0]
    if _awaits_deadline(state):
        return "It is graded at the deadline."
    if found is None:
        if any(team.valid for team in state.teams):
            return f"No answer was clearly better{landmark(state, ' than the {} {}')}."
        return "No valid answer was submitted."
    if found.origin == "head_start":
        text = f"No team beat the head start, {score(found.score)}, so it is still the best."
        if leader.best:
            text += f" Team {leader.number} came closest, with {score(leader.best.score)}."
        return text
    exact = score(found.score) if found.varies else repr(found.score)
    # With fewer digits than the best, the best known score could seem to be beaten.
    scores = [team.best_score for team in state.ranking()[:2]]
    if known := state.task.best_known:
        scores.append(known.score)
    digits = digits_for(scores)
    if rounded:
        exact = score(found.score, digits)
    beside = landmark(state, " ({}: {})", digits)
    return f"Best score {exact}, by {author_of(state, found)}{beside}."


def _evidence(state: RunState) -> Iterator[str]:
    """What else is known of the best."""
    if not (found := state.best) or state.config.drafting:
        return
    reading = state.task.baseline.reading
    if reading and reading.format and (before := found.values_before):
        rows = (
            f"{name} {before[name]:.4g} to {value:.4g}"
            for name, value in found.values.items()
            if name in before
        )
        yield f"Medians before and after, in {reading.unit}: {', '.join(rows)}."
    elif others := ", ".join(f"{name} {value:g}" for name, value in found.values.items()):
        yield f"It also printed {others}."
    if found.gain:
        yield f"Against the baseline, measured afresh: {found.gain}."
    is_among_checks = any(check.kind == "unseen" for check in found.checks)
    if not is_among_checks and (unseen := state.unseen_of(found)):
        result = f"scores {score(unseen.score)}" if unseen.valid else "has no score"
        yield f"On unseen cases it {result}."


def _combined(state: RunState) -> Iterator[str]:
    if (result := state.board.result) and result.origin == "combined":
        yield f"The combined changes score {score(result.score)}, a gain of {result.gain}."


def checked(state: RunState, answer: Candidate | None = None) -> list[str]:
    """The peak memory and the checks of an answer, by default the best, as a few sentences."""
    if not (answer := answer or state.board.result):
        return []
    memory = memory_sentence(state.task.baseline.memory, answer.memory)
    return [*filter(None, [memory]), *check_sentences(checks_of(state, answer))]


def _set_aside(state: RunState) -> Iterator[str]:
    """Why an answer that was shown as a best is not one."""
    for team in sorted(state.board.corrected)[:_MOST_SET_ASIDE]:
        leading = state.board.candidates(team)[:1]
        if leading and (why := leading[0].why):
            yield f"Team {team}'s {score(leading[0].score)} was set aside: {_REASONS[why]}."


def landmark_of(state: RunState) -> tuple[str, float] | None:
    """The score to compare with, and its name."""
    task = state.task
    if task.best_known:
        return "best known", task.best_known.score
    if start := state.board.head_start:
        return "head start", start.score
    return None if state.baseline_score is None else ("baseline", state.baseline_score)


def landmark(state: RunState, form: str, digits: int = 6) -> str:
    found = landmark_of(state)
    return form.format(found[0], score(found[1], digits)) if found else ""


def team_score(team: TeamState) -> str:
    """A practice score is in brackets."""
    return (
        f"({team.practice:.4g})"
        if team.practice is not None and not team.best
        else score(team.best_score)
    )


def marks(team: TeamState) -> str:
    found = {
        "culled" if team.culled else "stopped": team.stopped,
        "helped": team.helped and not team.stopped,
        "lost": team.lost,
    }
    return "".join(f" {word}" for word, applies in found.items() if applies)


def briefly(count: float) -> str:
    size, unit = next((pair for pair in ((1e6, "M"), (1e3, "k")) if count >= pair[0]), (1, ""))
    return f"{count / size:.3g}{unit}"


def what_it_touches(folder: RunFolder, state: RunState) -> str:
    """For a repository, the files that the best patch changes."""
    if not ((result := state.board.result) and state.config.is_repository):
        return ""
    with contextlib.suppress(UserError):
        return describe_patch(folder.answer(result.file, result.sha256))
    return ""


def how_to_apply(folder: RunFolder, state: RunState) -> str | None:
    if state.best and state.config.is_repository:
        return f"{command('export', folder)} --best | git apply"
    return None


def can_combine(state: RunState) -> bool:
    return state.config.is_repository and bool(state.winner and state.board.sources())


def command(verb: str, folder: RunFolder) -> str:
    return f"teamrace {verb} {shlex.quote(folder.handle)}"


def run_row(entry: Entry) -> tuple[str, ...]:
    if not (state := entry.state):
        return entry.folder.handle, "unreadable", *["–"] * (len(RUN_COLUMNS) - 2)
    return (
        entry.folder.handle,
        state.phase,
        PASSED if state.config.drafting and state.best else score(state.best_score),
        clock(state.raced),
        time.strftime("%b %d %H:%M", time.localtime(state.began)),
        shape(state.config),
        state.task.name,
    )


def who(activity: Activity) -> str:
    return f"a{activity.agent}" if activity.agent else "you" if activity.kind == "post" else ""


def how_to_watch(contact: Contact) -> str:
    return f"teamrace attach {contact.run_id} --broker {shlex.quote(contact.broker.with_password)}"


def rescore_cells(before: VerdictGiven | None, now: VerdictGiven) -> tuple[str, ...]:
    was, becomes = (
        v.outcome if v and not v.valid else score(v.score if v else None) for v in (before, now)
    )
    same = before and (before.outcome, before.score) == (now.outcome, now.score)
    return f"t{now.team} a{now.agent} #{now.submission}", was, becomes, "" if same else "changed"


def rescore_row(cells: tuple[str, ...]) -> str:
    return "{:<14}{:>11}{:>11}  {}".format(*cells)


def about_task(listed: "Listed") -> str:
    """Its summary, or why it cannot run here."""
    if listed.task and not listed.problem:
        return listed.task.manifest.summary
    name = f"{listed.task.name} " if listed.task else ""
    return f"✗ {listed.problem.cause.removeprefix(name) if listed.problem else ''}"
