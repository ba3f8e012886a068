"""A draft that has passed its check, in plain words. The user accepts, edits or has it changed."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Input, Label, Static

from teamrace.engine.client.draft_review import Draft, Review
from teamrace.engine.client.launch import start_detached
from teamrace.engine.client.new_draft import absolute
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.config_file import in_words
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.threads import in_thread
from teamrace.tui.last_settings import model_of
from teamrace.tui.messages import SetUp, Watch
from teamrace.tui.screens.editing import edit_outside
from teamrace.tui.screens.resume_form import offer_to_resume
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError

_UNCHANGED = "Your change is not made, so this is the draft before it. ctrl+r resumes the agent."


class DraftScreen(Screen[None]):
    AUTO_FOCUS = "#change"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", "Accept", tooltip="Write the task, and set up its race"),
        Binding("ctrl+e", "edit", "Edit", priority=True, tooltip="Open its files in $EDITOR"),
        Binding("ctrl+r", "resume", "Resume", tooltip="Let the agent finish your change"),
        Binding("pagedown", "read(1)", "Read on", priority=True, tooltip="Scroll the summary"),
        Binding("pageup", "read(-1)", show=False, priority=True),
        Binding("escape", "dismiss", "Back", tooltip="Look at the agent's work"),
        Binding("f1", "app.help", "Help", tooltip="List every action"),
        Binding("ctrl+q", "app.quit", "Quit", priority=True, tooltip="Leave the app"),
    ]

    def __init__(self, review: Review, config: RunConfig) -> None:
        super().__init__()
        self._review = review
        self._config = config
        self._is_busy = False

    def compose(self) -> ComposeResult:
        is_benchmark = self._review.order.kind == "benchmark"
        question = "Does this measure your goal?" if is_benchmark else "Is this your problem?"
        yield Static(f"[b $primary]teamrace[/]  {question}", classes="title-bar")
        with Vertical(id="sheet"):
            with VerticalScroll(classes="box", can_focus=False):
                yield Static(id="summary")
            yield Static(id="fault")
            hint = "If not, say what the agent should change"
            change = Input(placeholder=hint, compact=True, id="change")
            yield Horizontal(Label("Change"), change, classes="field")
            out = Input(str(self._review.out), compact=True, id="out")
            row = Horizontal(Label("New folder"), out, classes="field")
            row.display = not is_benchmark  # It is kept where agents cannot read its twin.
            yield row
            with Horizontal(classes="buttons"):
                yield Button("Accept", variant="primary", compact=True, action="screen.accept")
                yield Button("Edit the files", compact=True, action="screen.edit")
        yield KeyBar()

    def on_mount(self) -> None:
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._review.lacks_change or action != "resume"

    def _show(self, fault: str = "") -> None:
        verdict = self._review.verdict
        title = "The draft passes its check" if verdict.valid else "With your edits, it fails"
        self.query_one(VerticalScroll).border_title = title
        lines = (
            Content.styled(line, "" if line.startswith("- ") else "bold")
            for line in harmless(verdict.feedback).splitlines()
        )
        self.query_one("#summary", Static).update(Content("\n").join(lines))
        if self._review.lacks_change and not fault:
            fault = _UNCHANGED
        self.query_one("#fault", Static).update(Content(harmless(fault)))
        self.query_one("#fault").display = bool(fault)
        self.refresh_bindings()

    def _do(self, job: Callable[[], Awaitable[None]], meanwhile: str) -> None:
        """One thing at a time, since each reads or removes the user's edits."""

        async def do() -> None:
            self.query_one(VerticalScroll).border_title = meanwhile
            try:
                await job()
                self._show()
            except (UserError, OSError) as error:
                self._show(f"✗ {error}")
            finally:
                self._is_busy = False

        if not self._is_busy:
            self._is_busy = True
            self.run_worker(do())

    @on(Input.Changed, "#change")
    def _name_the_button(self, event: Input.Changed) -> None:
        self.query_one(Button).label = "Ask for this" if event.value.strip() else "Accept"

    @on(Input.Submitted)
    def action_accept(self) -> None:
        """A request that is typed must not be lost, so it is sent in place of accepting."""
        request = self.query_one("#change", Input).value.strip()
        out = Path(absolute(self.query_one("#out", Input).value.strip() or str(self._review.out)))

        async def change() -> None:
            launch = await in_thread(
                lambda: self._review.ask_for_change(request, in_words, Prompter())
            )
            self.post_message(Watch(await in_thread(lambda: start_detached(launch))))

        async def accept() -> None:
            draft = await in_thread(lambda: self._review.accept(out))
            self.post_message(race_after(draft, self._config))

        if request:
            self._do(change, "Waking the agent…")
        else:
            self._do(accept, "Writing the task…")

    def action_edit(self) -> None:
        async def edit() -> None:
            edit_outside(self.app, await in_thread(self._review.editable_copy))
            await in_thread(self._review.check_edits)

        self._do(edit, "Checking your edits…")

    def action_resume(self) -> None:
        async def resume() -> None:
            if await offer_to_resume(self.app, self._review.folder):
                self.post_message(Watch(self._review.folder))

        self._do(resume, "")

    def action_read(self, pages: int) -> None:
        view = self.query_one(VerticalScroll)
        view.scroll_relative(y=pages * max(1, view.size.height - 1), animate=False)


def race_after(draft: Draft, config: RunConfig) -> SetUp:
    """The race on an accepted draft, with the model that wrote it."""
    if config.drafting and config.drafting.race:
        return SetUp(chosen=config.drafting.race)
    return SetUp(chosen=model_of(config) | {"task": str(draft.path)})
