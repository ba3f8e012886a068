"""Untrusted text as Markdown, as source code, and as the events that hold it."""

import functools
import json
from collections.abc import Iterable, Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from teamrace.engine.models.protocol import Reply, ToolCall
from teamrace.engine.record import events
from teamrace.engine.record.activity import summarise
from teamrace.tui import wording
from teamrace.tui.themes import Palette
from teamrace.verifiers.common.text import cut_middle

_LONGEST_LINE, _LONGEST_BLOCK = 5000, 200_000
"""Past the first, parsers and highlighters can take seconds, so text is shown as it is."""
_FILE_FOR = {"command": "x.sh", "cmd": "x.sh", "answer": "x.json"}
_FILE_TEXTS = ("content", "old", "new")
"""These arguments are coloured as the file that their call names."""


def plain(text: str, style: str = "") -> Text:
    return Text(wording.harmless(cut_middle(text, _LONGEST_BLOCK).expandtabs(4)), style)


def markdown(text: str, palette: Palette) -> RenderableType:
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    if _has_long_line(text):
        return plain(text)
    shown = Markdown("", code_theme=_code_theme(palette), hyperlinks=False)
    # Without what Rich would drop from the text: HTML, images and the targets of references.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    shown.parsed = parser.disable(["image", "reference"]).parse(plain(text).plain)
    for token in (child for block in shown.parsed for child in block.children or ()):
        token.type = "hardbreak" if token.type == "softbreak" else token.type
    return shown


def source(text: str, file: str, palette: Palette) -> Text:
    from rich.syntax import Syntax

    shown = plain(text)
    if _has_long_line(text):
        return shown
    lexer = {"cl": "c", "patch": "diff"}.get(file.rpartition(".")[2]) or _lexer_for(file)
    shown = Syntax("", lexer, theme=_code_theme(palette)).highlight(shown.plain)
    shown.no_wrap, shown.justify = False, None
    shown.rstrip()
    return shown


def diff(changes: str, palette: Palette) -> Text:
    colours = palette.colours
    styles = {"+": colours.success, "-": colours.error, "@": colours.secondary}
    return Text("\n").join(plain(line, styles.get(line[:1], "")) for line in changes.split("\n"))


def event_blocks(event: events.AnyEvent, palette: Palette) -> Iterator[RenderableType]:
    colours = palette.colours
    match event:
        case events.Message():
            is_own = event.kind == "program" or (event.beginning and not event.is_retake)
            yield Text(f"– {'its program' if is_own else 'teamrace'}", f"bold {colours.secondary}")
            yield _indented(event.text, colours.secondary)
        case events.Turn():
            yield from _reply_blocks(event.reply, palette)
        case events.ToolResult():
            sign, style = (
                ("←", colours.secondary) if event.fault is None else ("!", colours.warning)
            )
            yield plain(f"{sign} {event.tool or 'a call'}", f"bold {style}")
            yield _indented(event.told, style)
        case events.VerdictGiven():
            style = colours.success if event.valid else colours.error
            ruling = f"✓ valid, {event.score!r}" if event.valid else f"✗ {event.outcome}"
            yield Text(
                f"{ruling}  (the verifier: submission {event.submission}, {event.stage})",
                f"bold {style}",
            )
            yield from [_indented(event.feedback)] if event.feedback else []
            if event.printed:
                yield _indented(f"The scorer printed:\n{event.printed}", colours.secondary)
        case events.Post():
            yield plain(f"✉ {event.title}", f"bold {colours.primary}")
            yield from post_blocks(event, palette)
        case events.AgentCrashed():
            yield plain(f"! It crashed. {event.reason}", colours.warning)
        case _:
            yield from (plain(f"– {text}", colours.secondary) for _, text in summarise(event))


def post_blocks(post: events.Post, palette: Palette) -> Iterator[RenderableType]:
    """Its body, and what it carries."""
    yield markdown(post.body, palette)
    for file in post.files:
        yield plain(f"+ {file.name}, {file.bytes:,} bytes", palette.colours.secondary)
    if carried := post.submission:
        text = f"+ submission {carried.id}, which scored {wording.score(carried.score)}"
        yield plain(text, palette.colours.secondary)


def call_blocks(call: ToolCall, palette: Palette) -> Iterator[RenderableType]:
    yield plain(f"→ {call.name or 'a call'}  {call.error or ''}", f"bold {palette.colours.primary}")
    for name, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        label = f"{name}:\n" if "\n" in text else f"{name}: "
        path = str(call.arguments.get("path", "")) if name in _FILE_TEXTS else ""
        file = _FILE_FOR.get(name, path)
        shown = source(text, file, palette) if file else plain(text)
        shown.style = palette.colours.foreground
        yield Padding(Text.assemble(plain(label, palette.colours.secondary), shown), (0, 0, 0, 2))


def headed(parts: Iterable[tuple[str, str]], palette: Palette) -> Iterator[RenderableType]:
    for heading, text in parts:
        if heading:
            yield Rule(plain(heading), align="left", style=palette.colours.secondary)
        yield plain(text)


def _reply_blocks(reply: Reply, palette: Palette) -> Iterator[RenderableType]:
    if reply.thinking:
        yield Text("∴ thinking", f"bold {palette.colours.secondary}")
        yield _indented(reply.thinking, f"italic {palette.colours.secondary}")
    if reply.text:
        has_code = "```" in reply.text
        yield markdown(f"›\n{reply.text}", palette) if has_code else plain(f"› {reply.text}")
    for call in reply.calls:
        yield from call_blocks(call, palette)


def _indented(text: str, style: str = "") -> Padding:
    return Padding(plain(text.rstrip(), style), (0, 0, 0, 2))


def _has_long_line(text: str) -> bool:
    return any(len(line) > _LONGEST_LINE for line in text.split("\n"))


@functools.lru_cache(maxsize=256)
def _lexer_for(file: str) -> str:
    from rich.syntax import Syntax

    return Syntax.guess_lexer(file)


def _code_theme(palette: Palette) -> str:
    return "ansi_dark" if palette.dark else "ansi_light"
