"""The line after a turn's last result: what is left of the budget, and any news."""

from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.teams.budget import Budget
from teamrace.engine.teams.member import Workspace
from teamrace.engine.units import counted, format_duration

STALLED_AFTER_TURNS = 15
_LAST_TOKENS, _LAST_SECONDS = 2000, 60


@dataclass(frozen=True)
class _Allowance:
    used: float
    total: float
    left_in_words: str
    for_a_submission: float = 0
    """What a last submission may take, however cheap the turns so far have been."""

    def is_nearly_spent(self, turns: int) -> bool:
        """It is at 3% or three turns, but not before 70% unless only one turn is left."""
        turn = self.used / max(1, turns)
        usual = max(0.03 * self.total, 3 * turn, self.for_a_submission)
        reserve = max(1.5 * turn, min(0.3 * self.total, usual))
        return self.total - self.used <= reserve


class StatusLine:
    def __init__(self, workspace: Workspace, budget: Budget) -> None:
        self._workspace = workspace
        self._budget = budget
        self._best = workspace.best_score
        self._stalled_since = budget.spent.turns
        self._told_of_team: object = (0, None)

    async def budget(self) -> str:
        return ", ".join(each.left_in_words for each in await self._allowances(0))

    async def text(self, most_input: int) -> str:
        """`most_input` bounds the next prompt, for which a budget in dollars must still pay."""
        allowances, turns = await self._allowances(most_input), self._budget.spent.turns
        status = prompts.render(
            "status",
            left=[each.left_in_words for each in allowances],
            is_ending=any(each.is_nearly_spent(turns) for each in allowances)
            and all(each.used < each.total for each in allowances),
            team=self._news_of_team(),
            stalled=self._stalled_turns(),
        ).replace("\n", " ")
        if not (jobs := self._workspace.jobs.newly_ended()):
            return status
        news = prompts.render("ended_jobs", jobs=jobs)
        return f"{news}\n{status}".strip()

    async def _allowances(self, most_input: int) -> list[_Allowance]:
        spec, spent, found = self._workspace.gate.control.spec, self._budget.spent, []
        if spec.turns:
            words = counted(spec.turns - spent.turns, "turn")
            found.append(_Allowance(spent.turns, spec.turns, words))
        if spec.tokens:
            words = counted(max(0, spec.tokens - spent.output_tokens), "output token")
            found.append(_Allowance(spent.output_tokens, spec.tokens, words, _LAST_TOKENS))
        if spec.dollars:
            # Late turns cost more than the mean, so a whole prompt is kept for the submission.
            prompt = most_input * self._budget.prices.input / 1e6
            usable = spec.dollars - prompt
            words = f"{max(0, usable - spent.dollars) / spec.dollars:.0%} of your budget"
            found.append(_Allowance(spent.dollars, usable, words, prompt))
        raced, seconds = await self._workspace.store.time()
        if seconds:
            words = format_duration(max(0, seconds - raced))
            found.append(_Allowance(raced, seconds, words, _LAST_SECONDS))
        return found

    def _news_of_team(self) -> tuple[int, float | None] | None:
        """The number of unread posts and the team's best, whenever either has changed."""
        workspace = self._workspace
        if not self._budget.spec.notify or workspace.speaker.team_size == 1:
            return None
        news = workspace.forum.unread(workspace.agent), workspace.submissions.team_best
        is_new, self._told_of_team = news != self._told_of_team, news
        return news if is_new else None

    def _stalled_turns(self) -> int:
        turns, best = self._budget.spent.turns, self._workspace.best_score
        if best != self._best:
            self._best, self._stalled_since = best, turns
        stalled = turns - self._stalled_since
        return stalled if self._budget.spec.redirect and not stalled % STALLED_AFTER_TURNS else 0
