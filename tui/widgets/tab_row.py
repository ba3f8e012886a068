"""A row of tabs over one text view."""

from collections.abc import Sequence

from textual.binding import Binding, BindingType
from textual.widgets import Tab, Tabs


def tab_bindings(tabs: dict[str, str]) -> list[BindingType]:
    """From each tab's name to its tooltip."""
    return [
        Binding(str(number), f"tab('{name.lower()}')", name, False, tooltip=tooltip)
        for number, (name, tooltip) in enumerate(tabs.items(), start=1)
    ]


class TabRow(Tabs, can_focus=False):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(*(Tab(f"{n} {name}", id=name.lower()) for n, name in enumerate(names, 1)))
