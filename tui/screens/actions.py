"""A screen's actions, read from its bindings, so that keys, help and the palette always agree."""

from collections.abc import Iterator
from typing import Any, ClassVar

from rich.text import Text
from textual.actions import parse
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen, Screen
from textual.widgets import OptionList, Static

LEGEND = """\
› a message   · a command or a file   ✎ being written   ! an error
✉ a post      ↳ a read                ✓ valid           ✗ invalid
▲ the team's best                     ★ the run's best
✉ ▲↳3: three read that post, and one of them then raised the best
✉ on the plot: a gain that came after its agent had read a post
Agents:  ● in the model  ○ waiting  ◐ in a tool  ◌ needs a core
         z idle  ↻ stuck  ! failing  ‖ paused  · done  ✗ lost"""

HELP = Binding(
    "question_mark,f1", "app.help", "Help", tooltip="List every action and sign", key_display="?"
)


def actions_of(screen: Screen[Any]) -> Iterator[Binding]:
    """Those that have a tooltip, and can be used now."""
    seen = set()
    for kind in type(screen).__mro__:
        for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())):
            _, name, parameters = parse(binding.action)
            if (
                binding.tooltip
                and binding.action not in seen
                and screen.check_action(name, parameters)
            ):
                if binding.key not in seen:
                    yield binding
                seen |= {binding.action, binding.key}


class HelpScreen(ModalScreen[str | None]):
    """Its result is the action that was chosen."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,f1,q", "dismiss")]

    def __init__(self, app: App[Any], *, with_legend: bool) -> None:
        super().__init__()
        self._bindings_shown = list(actions_of(app.screen))
        self._with_legend = with_legend

    def compose(self) -> ComposeResult:
        rows = [
            Text.assemble((f"{self.app.get_key_display(binding):>6}  ", "bold"), binding.tooltip)
            for binding in self._bindings_shown
        ]
        with Vertical() as box:
            box.border_title, box.border_subtitle = "Help", "enter does it · esc closes"
            yield OptionList(
                *rows,
                Text.assemble(("    ^p  ", "bold"), "Search these, and change the theme"),
                compact=True,
            )
            if self._with_legend:
                yield Static(LEGEND, markup=False)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        actions = [binding.action for binding in self._bindings_shown]
        self.dismiss([*actions, "app.command_palette"][event.option_index])
