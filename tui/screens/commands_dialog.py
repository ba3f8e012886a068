"""The app's question about which of a repository's benchmarks to race on."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from teamrace.tasks.finding.command_offers import Offer, Proposal
from teamrace.tui.wording import harmless


class CommandsDialog(ModalScreen[Offer]):
    """Its result is the offer that was chosen, or None after Escape."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, proposal: Proposal) -> None:
        super().__init__()
        self._proposal = proposal

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title = "What should the race measure?"
            box.border_subtitle = "↑↓ choose  enter takes it  esc goes back"
            yield Static(Content(harmless(f"{self._proposal.text}\n")))
            rows = (Content(harmless(offer.text)) for offer in self._proposal.offers)
            yield OptionList(*rows, compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).highlighted = None if self._proposal.doubt else 0

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._proposal.offers[event.option_index])
