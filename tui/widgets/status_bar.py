"""One line on a run: what it is, and how much of its budget is spent."""

from textual.content import Content
from textual.widgets import Static

from teamrace.engine.viewing.feed import Feed
from teamrace.tui import wording
from teamrace.tui.round_words import round_words
from teamrace.verifiers.common.text import shorten

_BAR_CELLS = 10
_FORECAST_SECONDS = 5.0


class StatusBar(Static):
    _forecast = ""
    _forecast_at = -_FORECAST_SECONDS

    def show(self, feed: Feed) -> None:
        """On a narrow terminal, the parts that matter least are left out."""
        parts, state = _parts(feed), feed.state
        if state and (state.ended or abs(state.raced - self._forecast_at) >= _FORECAST_SECONDS):
            self._forecast, self._forecast_at = wording.revised_prospects(state), state.raced
        if self._forecast and not feed.engine_lost:
            parts.append((4, Content.styled(self._forecast, "$secondary")))
        while (
            len(parts) > 1 and sum(part.cell_length + 2 for _, part in parts) > self.size.width + 2
        ):
            parts.remove(min(parts, key=lambda pair: pair[0]))
        line = Content("  ").join(part for _, part in parts)
        if line != self.content:
            self.update(line, layout=False)


def _parts(feed: Feed) -> list[tuple[int, Content]]:
    parts = [(1, Content.styled("teamrace", "bold $primary"))]
    state, model = feed.state, feed.model_status
    if state is None:
        return [*parts, (9, Content("starting…"))]
    parts += [
        (9, Content.styled(shorten(wording.harmless(state.task.name), 24), "bold")),
        (4, Content(wording.shape(state.config))),
    ]
    if label := state.config.label:
        parts.append((10, Content.styled(f" {wording.harmless(label)} ", "bold reverse $warning")))
    if state.status == "loading" and not feed.engine_lost:
        share = f" {model.loading:.0%}" if model and model.loading else "…"
        return [*parts, (9, Content.styled(f"loading the model{share}", "$accent"))]
    if state.model:
        name = shorten(wording.harmless(state.model.name), 28)
        parts.append((5, Content(f"{name} ({state.model.device})")))
    spent = state.budget_share(feed.elapsed())
    filled = round(spent * _BAR_CELLS)
    bar = Content.assemble(("━" * filled, "$primary"), ("─" * (_BAR_CELLS - filled), "$secondary"))
    parts += [
        (7, Content(wording.clock(feed.elapsed()))),
        (8, bar + f" {spent:.0%}"),
    ]
    if state.spent.output_tokens:
        parts.append((3, Content(f"{state.spent.output_tokens:,} tokens")))
        parts.append((6, Content(wording.dollars(state.spent.dollars))))
    if words := round_words(state):
        parts.append((7, Content(words)))
    if state.ended or feed.engine_lost:
        parts.append((9, Content.styled(state.status if state.ended else "lost", "bold $accent")))
    elif state.is_grading:
        parts.append((9, Content.styled(" grading ", "bold reverse $accent")))
    elif state.pauses:
        parts.append((9, Content.styled(" paused ", "bold reverse $accent")))
    elif model:
        parts.append((6, Content(f"{model.tokens_per_second:,.0f} tok/s")))
    if feed.is_live and (queued := sum(map(len, feed.waiting.values()))):
        parts.append((7, Content.styled(f"◌ {queued:,} waiting for a core", "$warning")))
    if feed.folder is None and feed.is_live and not feed.may_command:
        parts.append((8, Content.styled("read-only", "$secondary")))
    if state.spent.input_tokens:
        parts.append(
            (2, Content(f"cache {state.spent.cached_tokens / state.spent.input_tokens:.0%}"))
        )
    return parts
