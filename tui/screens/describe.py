"""Take a problem in words, and start the agent that drafts its task."""

import itertools
import os
import shlex
from typing import Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Input, Label, Static, TextArea

from teamrace.engine.client.new_draft import USUAL_TURNS, draft_config, order_problem
from teamrace.engine.config.config_file import in_words
from teamrace.engine.config.run_config import RunConfig
from teamrace.tui.last_settings import last_model, model_of
from teamrace.tui.messages import Watch, Welcome
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.setup_progress import SetupProgress
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError

_LEAD = (
    "Say what you want, and what makes one answer better than another. An agent writes the task "
    "and its scorer, and you read them before any race."
)
_EXAMPLE = "Seat these 30 guests at 6 tables of 5, by their preferences"
_FIELDS = {
    "paths": ("Files", "guests.csv, or several with spaces between"),
    "out": ("New folder", "where the task is written"),
    "model": ("Model", "the largest that fits this machine"),
    "server": ("Server", "http://HOST:PORT/v1, in place of a local model"),
    "agent_turns": ("Agent turns", str(USUAL_TURNS)),
}


class ProblemText(TextArea):
    """Enter goes on to the next field. Text that is pasted may have several lines."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "app.focus_next", priority=True)]


class DescribeScreen(Screen[None]):
    AUTO_FOCUS = "ProblemText"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "draft", "Draft", tooltip="Have an agent write the task"),
        Binding("escape", "back", "Back", tooltip="Go back to the first screen"),
        Binding("f1", "app.help", "Help", tooltip="List every action"),
        Binding("ctrl+q", "app.quit", "Quit", priority=True, tooltip="Leave the app"),
    ]

    def __init__(self, like: RunConfig | None = None) -> None:
        """`like` is an earlier draft, whose words and files it starts with."""
        super().__init__()
        self._order = like.drafting if like else None
        self._model = model_of(like) if like else last_model()

    def compose(self) -> ComposeResult:
        order = self._order
        values = {
            "paths": shlex.join(order.paths if order else []),
            "out": order.out if order and not os.path.lexists(order.out) else _unused_name(),
            "model": self._model.get("model", ""),
            "server": shlex.join(self._model.get("server", [])),
        }
        yield Static("[b $primary]teamrace[/]  Describe your own problem", classes="title-bar")
        yield SetupProgress()
        with Vertical(id="stage"), VerticalScroll(id="card", can_focus=False):
            yield Static(_LEAD)
            yield ProblemText(
                order.sentence if order else "", placeholder=_EXAMPLE, highlight_cursor_line=False
            )
            for name, (label, hint) in _FIELDS.items():
                entry = Input(values.get(name, ""), placeholder=hint, compact=True, id=name)
                yield Horizontal(Label(label), entry, classes="field")
            yield Static(id="fault")
            yield Button("Draft the task", variant="primary", compact=True)
        yield KeyBar()

    @on(Input.Submitted)
    @on(Button.Pressed)
    @work(group="start")
    async def action_draft(self) -> None:
        from teamrace.tui.screens.starting import StartingScreen

        fault = self.query_one("#fault", Static)
        try:
            config = self._config()
        except UserError as error:
            fault.update(Content(harmless(f"✗ {error}")))
            return
        fault.update("")
        if self.is_active and (folder := await self.app.push_screen_wait(StartingScreen(config))):
            self.post_message(Watch(folder))

    def action_back(self) -> None:
        self.post_message(Welcome())

    def _config(self) -> RunConfig:
        typed: dict[str, Any] = {str(entry.id): entry.value.strip() for entry in self.query(Input)}
        typed["server"] = _words("Server", typed["server"])
        paths = _words("Files", typed.pop("paths"))
        order = order_problem(self.query_one(ProblemText).text, paths, typed.pop("out"))
        return draft_config(order, {key: value for key, value in typed.items() if value}, in_words)


def _words(label: str, text: str) -> list[str]:
    """One path needs no quotes, whatever is in its name."""
    if os.path.exists(os.path.expanduser(text)):
        return [text]
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"{label}: {error}.", "Check its quotes.") from None


def _unused_name() -> str:
    names = itertools.chain(["my-task"], (f"my-task-{number}" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))
