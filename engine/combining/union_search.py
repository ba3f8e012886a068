"""Search for the best union of changes. It does no input or output, and only asks for comparisons.

It starts from the winner, adds each other change that gains, and then drops each that costs nothing
to lose. That takes about two comparisons for each change. Given the same answers, it asks the same
questions, so a search is resumed by giving it the answers that it has had.
"""

from collections.abc import Awaitable, Callable, Sequence

from teamrace.engine.combining.edits import Edits
from teamrace.engine.combining.splitting import Change, union_of
from teamrace.engine.scoring.combine_events import Finding, Omission, Question

Compare = Callable[[Edits, Edits, Question], Awaitable[Finding]]
"""It gets a union, its rival and the question."""


class UnionSearch:
    def __init__(self, teams: Sequence[Sequence[Change]], compare: Compare) -> None:
        """`teams` has each patch's changes, the winner's first."""
        self.kept = list(teams[0])
        """It is always valid, and no worse than the winner, so the search may be cut short."""
        self.trying: Sequence[Change] = ()
        self._teams = teams
        self._compare = compare
        self._why: dict[Change, Omission] = {
            change: "idle" if change.is_idle else "untried" for team in teams for change in team
        }
        self._foes: set[frozenset[Change]] = set()
        """Pairs of changes that touch different lines, and yet fail the checks together."""
        self._to_add = [change for team in teams[1:] for change in team if not change.is_idle]
        self._to_drop: list[Change] | None = None
        self._needed: list[Change] = []
        """The kept changes without which the others are invalid."""

    @property
    def comparisons_left(self) -> int:
        """An estimate, which supposes that half of the untried changes will be kept."""
        if self._to_drop is None:
            return len(self._to_add) * 3 // 2 + len(self.kept)
        return len(self._to_drop)

    async def run(self) -> None:
        for team in self._teams[1:]:
            await self._add_from(team)
        for change, why in list(self._why.items()):
            if why == "clash" and not self._rivals_of([change]):  # What beat it has gone too.
                await self._add([change])
        await self._drop_what_costs_nothing()

    def in_order(self) -> list[Change]:
        """The kept changes, each after those that it is known to need."""

        def is_within_another(change: Change) -> bool:
            return any(change.edits < other.edits for other in self.kept)

        return sorted(
            self.kept, key=lambda c: (c.source, not (c in self._needed or is_within_another(c)))
        )

    def left_out(self) -> list[tuple[Change, Omission, Change | None]]:
        """Each change that is not in the union, with why, and any kept one that it clashes with."""
        union = union_of(self.kept)
        found: dict[Edits, tuple[Change, Omission, Change | None]] = {}
        for change, why in self._why.items():
            if change.edits <= union or change.edits in found:
                continue
            rivals = self._rivals_of([change]) if why not in ("idle", "untried") else []
            if rivals:
                found[change.edits] = change, "clash", rivals[0]
            else:
                found[change.edits] = change, "no_gain" if why == "clash" else why, None
        return list(found.values())

    async def _add_from(self, team: Sequence[Change]) -> None:
        findings = {}
        for change in (each for each in team if not each.is_idle):
            findings[change] = await self._add([change])
            if findings[change] == "invalid" and await self._find_foe(change):
                findings[change] = await self._add([change])
            self._to_add.remove(change)
        # The rest may need each other, or each be too small to measure.
        rest = [change for change in findings if not change.edits <= union_of(self.kept)]
        harmless = [change for change in rest if findings[change] != "worse"]
        if len(harmless) > 1 and await self._add(harmless) == "better":
            return
        if "invalid" in findings.values():  # A file that seemed idle may be what they lack.
            rest += [change for change in team if change.is_idle]
        if len(rest) > max(1, len(harmless)):
            await self._add(rest)

    async def _add(self, changes: list[Change]) -> Finding:
        """Put them in place of any that they clash with, if that is clearly better."""
        union = union_of(self.kept)
        if union_of(changes) <= union:
            return "same"
        rivals = self._rivals_of(changes)
        trial = [*(change for change in self.kept if change not in rivals), *changes]
        self.trying = changes
        finding = await self._compare(union_of(trial), union, "gains")
        if finding == "better":
            self.kept = trial
            self._why |= dict.fromkeys(rivals, "clash")
        elif len(changes) == 1:
            why: Omission = "clash" if rivals else "no_gain"
            self._why[changes[0]] = "fails" if finding == "invalid" else why
        return finding

    async def _find_foe(self, change: Change) -> bool:
        """If the change is valid alone, find the kept one with which it is not, by halving."""
        rivals = self._rivals_of([change])
        others = [each for each in self.in_order() if each not in rivals]

        async def passes_with(count: int) -> bool:
            union = union_of([*others[:count], change])
            return await self._compare(union, frozenset(), "passes") != "invalid"

        if not (others and await passes_with(0)):
            return False
        good = 0
        bad = len(others)
        while bad - good > 1:
            middle = (good + bad) // 2
            if await passes_with(middle):
                good = middle
            else:
                bad = middle
        self._foes.add(frozenset([change, others[good]]))
        return True

    def _rivals_of(self, changes: Sequence[Change]) -> list[Change]:
        def clash(first: Change, second: Change) -> bool:
            return first.clashes_with(second) or frozenset([first, second]) in self._foes

        return [kept for kept in self.kept if any(clash(kept, change) for change in changes)]

    async def _drop_what_costs_nothing(self) -> None:
        """Each removal is held against the best union so far, so small losses cannot add up."""
        best = union_of(self.kept)

        async def drop(changes: list[Change], question: Question = "costs") -> Finding:
            nonlocal best
            rest = [change for change in self.kept if change not in changes]
            if not rest or union_of(rest) == union_of(self.kept):
                return "worse"
            self.trying = changes
            finding = await self._compare(union_of(rest), best, question)
            if finding in ("better", "same"):
                self.kept = rest
                self._why |= {each: "idle" if each.is_idle else "no_gain" for each in changes}
            if finding == "better":
                best = union_of(rest)
            return finding

        await drop([change for change in self.kept if change.is_idle], "size")
        # A change that holds another is tried first, since until it goes the other cannot.
        self._to_drop = sorted(self.kept, key=lambda change: -len(change.edits))
        while self._to_drop:
            count = len(self.kept)
            self._needed = []
            while self._to_drop:
                if await drop(self._to_drop[:1]) == "invalid":
                    self._needed.append(self._to_drop[0])
                del self._to_drop[0]
            if len(self.kept) < count:  # What needed them may have gone.
                self._to_drop = list(self._needed)
        for source in sorted({change.source for change in self._needed}):
            together = [change for change in self._needed if change.source == source]
            if len(together) > 1:  # They may need only each other.
                await drop(together)
