"""An agent's turn, as the inspector shows it."""

from rich.console import RenderableType
from rich.text import Text

from teamrace.engine.record import events
from teamrace.engine.viewing.turns import Turn
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.themes import Palette


def turn_row(number: int, turn: Turn, doing: str, *, is_draft: bool) -> Text:
    if not turn.event:
        return Text(f"{number:>3} {'‖ paused' if doing == 'paused' else '✎ next'}")
    sign, words = "›", " ".join(call.name for call in turn.event.reply.calls) or "no call"
    for effect in turn.effects:
        if isinstance(effect, events.ToolResult) and effect.fault is not None:
            sign = "!"
        elif isinstance(effect, events.VerdictGiven) and effect.stage != "unseen":
            result = wording.PASSED if is_draft else wording.score(effect.score)
            sign, words = ("✓", result) if effect.valid else ("✗", effect.outcome)
    return prose.plain(f"{number:>3} {sign} {' '.join(words[:80].split())}")


def usage_line(number: int, turn: Turn) -> str:
    if not (turn.event and turn.event.reply.usage.output_tokens):
        return f"Turn {number}"
    usage = turn.event.reply.usage
    return (
        f"Turn {number} · {usage.input_tokens:,} in, {usage.cached_tokens:,} cached, "
        f"{usage.output_tokens:,} out · {wording.dollars(turn.event.dollars)}"
    )


def calls_with_results(turn: Turn, palette: Palette) -> list[RenderableType]:
    """With the verifier's own output, which the agent may not have been shown."""
    effects = iter(turn.effects)
    blocks: list[RenderableType] = []
    for call in turn.event.reply.calls if turn.event else ():
        blocks += prose.call_blocks(call, palette)
        for effect in effects:
            if isinstance(effect, events.VerdictGiven | events.ToolResult):
                blocks += prose.event_blocks(effect, palette)
            if isinstance(effect, events.ToolResult):
                break
        blocks.append(Text())
    return blocks
