"""What a story says. The app and the web page lay out the same sentences."""

from dataclasses import dataclass

from teamrace.engine.record import events
from teamrace.engine.record.state import RunState
from teamrace.engine.units import counted, format_duration
from teamrace.engine.viewing.lineage import Link
from teamrace.engine.viewing.story import Story, TeamStory
from teamrace.tui import wording

MOST_LINKS = 80
ORDER_NOT_CAUSE = "The log shows the order of events, and not what caused them."


@dataclass(frozen=True)
class TeamChapter:
    number: int
    heading: str
    facts: str
    lists: dict[str, list[str]]
    """Under their titles. None is empty."""


def title(state: RunState) -> str:
    if not state.best:
        return f"{state.task.name}: no winner{'' if state.ended else ' yet'}"
    verb = "won" if state.winner else "led" if state.ended else "leads"
    best = wording.score(state.best.score, _digits(state))
    if level := _level_with_the_best(state):
        return f"{state.task.name}: {len(level) + 1} teams reached {best}"
    who = f"team {state.best.team}" if state.best.team else "the head start"
    return f"{state.task.name}: {who} {verb} with {best}"


def opening(state: RunState) -> list[str]:
    model = f" on {state.model.name}" if state.model else ""
    posts = counted(sum(team.posts for team in state.teams), "post")
    answers = counted(sum(team.submissions for team in state.teams), "answer")
    return [
        " ".join([wording.best(state, rounded=True), *_margin(state), *_last_gain(state)]),
        *wording.checked(state),
        f"{wording.shape(state.config)} raced{model} for {format_duration(state.raced)}. "
        f"{'Higher' if state.task.goal == 'max' else 'Lower'} is better. They wrote {posts} and "
        f"had {answers} judged. It took {wording.spending(state.spent)}.",
    ]


def chain(story: Story) -> tuple[str, list[Link]]:
    """A sentence on the whole chain, and the links to show."""
    links = story.chain
    posts = sum(isinstance(link.event, events.Post) for link in links)
    gains = sum(isinstance(link.event, events.VerdictGiven) for link in links)
    agents = len({link.event.agent for link in links} - {None})
    text = f"One agent got there alone, in {counted(gains, 'step')}."
    if posts:
        text = f"The way there had {counted(gains, 'gain')} and {counted(posts, 'post')}, "
        text += f"by {counted(agents, 'agent')}. {ORDER_NOT_CAUSE}"
    if len(links) > MOST_LINKS:
        text += f" These are the last {MOST_LINKS} of its {len(links):,} steps."
    return text, links[-MOST_LINKS:]


def chapters(story: Story) -> list[TeamChapter]:
    return [_chapter(story.state, told, rank) for rank, told in enumerate(story.teams, start=1)]


def untold(story: Story) -> str:
    more = len(story.state.teams) - len(story.teams)
    return f"`export --scores` has the other {counted(more, 'team')}." if more else ""


def _digits(state: RunState) -> int:
    return wording.digits_for(team.best_score for team in state.ranking()[:2])


def _level_with_the_best(state: RunState) -> list[int]:
    """The teams that trail the leader only by a hair."""
    if not ((best := state.best) and best.team):
        return []
    return sorted(
        team.number
        for team in state.teams
        if team.best
        and not state.board.is_accused(team.best)
        and wording.differ_by_a_hair(team.best.score, best.score)
    )


def _margin(state: RunState) -> list[str]:
    second = next(iter(state.ranking()[1:]), None)
    if not (state.best and state.best.team and second):
        return []
    if not second.best:
        return ["No other team has a best."]
    if state.board.is_accused(second.best):
        return []
    if not (gap := abs(state.best.score - second.best.score)):
        return [f"Team {second.number} reached the same score, but later."]
    if level := _level_with_the_best(state):
        return [f"To ten digits, {wording.teams_named(level)} reached the same score."]
    share = f" ({gap / abs(second.best.score) * 100:.2g}%)" if gap < abs(second.best.score) else ""
    doubt = " Scores vary, so a small lead may be noise." if state.best.varies else ""
    return [f"Team {state.best.team} is {gap:.3g}{share} ahead of team {second.number}.{doubt}"]


def _last_gain(state: RunState) -> list[str]:
    return [
        f"The best came at {wording.clock(step.time)}, "
        f"{step.time / max(state.raced, 1e-9):.0%} of the way through."
        for step in state.history[-1:]
    ]


def _chapter(state: RunState, told: TeamStory, rank: int) -> TeamChapter:
    team = told.team
    digits = wording.digits_for(advance.step.score for advance in told.advances)
    lists = {
        "What it tried": [
            f"{f'a{idea.agent}' if idea.agent else 'you'}: {idea.title}"
            + (f" (read by {idea.readers})" if idea.readers else "")
            for idea in told.ideas
        ],
        "Its last gains": [
            f"{wording.score(each.step.score, digits)} at {wording.clock(each.step.time)}, "
            f"by a{each.agent}" + (f": {each.words}" if each.words else "")
            for each in told.advances
        ],
        "What failed": [
            *(f"{counted(count, 'invalid answer')}: {text}" for text, count in told.rejections),
            *(f"{counted(count, 'failed call')}: {text}" for text, count in told.errors),
        ],
    }
    best = wording.score(team.best_score, _digits(state)) if team.best else "no best"
    return TeamChapter(
        team.number,
        f"{rank}. Team {team.number}: {best}{wording.marks(team)}",
        f"{counted(team.spec.size, 'agent')}, {counted(team.spent.turns, 'turn')}, "
        f"{counted(team.posts, 'post')}, and {team.valid:,} of {team.submissions:,} answers valid.",
        {name: lines for name, lines in lists.items() if lines},
    )
