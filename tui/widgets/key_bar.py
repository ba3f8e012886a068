"""The screen's main actions, as many as fit. Textual's footer would push Help off the screen."""

from collections.abc import Iterator
from dataclasses import replace

from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input, TextArea

from teamrace.tui.screens.actions import HELP, actions_of

_LAST = ("Back", "Help", "Leave", "Quit")


class KeyBar(Widget, can_focus=False):
    DEFAULT_CLASSES = "title-bar"
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        first: list[str] = getattr(self.screen, "first_actions", list)()
        offered = sorted(self._usable(), key=lambda b: (b.description not in first, not b.show))
        last = [self._key(binding) for binding in offered if binding.description in _LAST]
        shown: list[Content] = []
        room = self.size.width - sum(key.cell_length + 2 for key in last)
        keys = [binding for binding in offered if binding.description not in _LAST]
        if most := getattr(self.screen, "MOST_KEYS", None):
            keys = [key for key in keys if key.show or key.description in first][:most]
        for key in map(self._key, keys):
            if key.cell_length > room:
                break
            shown.append(key)
            room -= key.cell_length + 2
        return Content("  ").join([*shown, *last])

    def _usable(self) -> Iterator[Binding]:
        """A text field takes the keys that type something, so those are not offered in one."""
        is_typing = isinstance(self.screen.focused, Input | TextArea)
        for binding in actions_of(self.screen):
            key = self.app.get_key_display(binding)
            is_a_character = key == "space" or (len(key) == 1 and key.isascii())
            if not (is_typing and is_a_character):
                yield binding
            elif binding.description == HELP.description:
                yield replace(binding, key="f1", key_display=None)

    def _key(self, binding: Binding) -> Content:
        action = binding.action if binding.action.startswith("app.") else f"screen.{binding.action}"
        key = Content.assemble(
            (self.app.get_key_display(binding), "bold $accent"), f" {binding.description}"
        )
        return key.stylize(Style.from_meta({"@click": action}))
