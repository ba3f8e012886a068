"""The setup screen's fields, and the config that they make."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Select, Static

from teamrace.engine.config.budget_names import SHARED_OUT
from teamrace.engine.config.config_file import build_config
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.value_types import Effort
from teamrace.engine.models.files.presets import PRESETS, TINY
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.tui.cli.flags import parse_pairs
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.setting import declared, in_turn
from teamrace.verifiers.common.text import shorten

_FIELDS = {key: setting for key, setting in declared(RunConfig) if setting.label}
_LABELS = {key: str(setting.label) for key, setting in _FIELDS.items()}
_LABELS |= {"own_task": "Your own task", "other_model": "Other model"}
_CHOICES = {"harness": "builtin", "reasoning_effort": "auto", "review": True}
_LISTS = ("server", "params", "protect", "edit", "read_only", "env", "packages")


_SUITED = {"teams": "2", "team_size": "3", "time": ""}
"""The defaults that follow the model and the machine."""
_AGENTS_AN_ARM = "12"
_IN_SHORT = ("model", "server", "teams", "time", "also", "start")
"""With the task, these are the rows of the short form."""


class Browsed(Select[str]):
    """In place of a short list that drops down, it asks for a whole screen."""

    @dataclass
    class Opened(Message):
        name: str

    def validate_expanded(self, wanted: bool) -> bool:
        if wanted:
            self.post_message(self.Opened(str(self.id)))
        return False


class SetupForm(VerticalScroll, can_focus=False):
    DEFAULT_CLASSES = "box"
    BORDER_TITLE = "Settings"

    _also: dict[str, Any] = {}
    """Loaded settings that have no field."""
    _is_filled = False
    _suited = _SUITED

    def compose(self) -> ComposeResult:
        yield _field(_choice("task", built_in_names(), "labs", Browsed))
        yield _entry("own_task", "a folder or repo")
        yield _entry("params")
        with Vertical(id="repository"):
            yield _entry("goal")
            yield _entry("build")
            yield _entry("check")
            yield _entry("score")
            yield _entry("time_command")
            yield _field(_switch("minimize", "higher", "lower"))
            yield _entry("same")
            yield _entry("require")
            yield _entry("protect")
            yield _entry("edit")
            yield _entry("unseen")
            reviews = [("by the model, at the end", True), ("none", False)]
            yield _field(Select(reviews, value=True, allow_blank=False, compact=True, id="review"))
        with Vertical(id="own"):
            yield _entry("metric")
            yield _entry("read_only")
            yield _entry("env")
            yield _entry("packages")
            yield _entry("setup")
            yield _field(_switch("gpu", "not for commands", "for commands too"))
        yield _field(_choice("model", list(PRESETS), TINY.name, Browsed)).add_class("gap")
        yield _entry("other_model", "FILE.gguf or hf:NAME")
        yield _entry("server")
        yield _field(_choice("reasoning_effort", ["auto", *get_args(Effort)], "auto"))
        yield _entry("instructions")
        yield _field(_choice("harness", ["builtin", "codex", "pi"], "builtin"))
        yield _entry("harness_command")
        with Vertical(id="shape", classes="gap"):
            yield _entry("teams", value=_SUITED["teams"])
            yield _entry("team_size", value=_SUITED["team_size"])
        yield _entry("team_sizes")
        with Vertical(id="comparison"):
            yield _entry("agents", value=_AGENTS_AN_ARM)
            yield _entry("repeats")
        yield _entry("time")
        for name in SHARED_OUT:
            yield _entry(name)
        yield _entry("rounds")
        yield _entry("target")
        yield _entry("patience")
        yield Static(id="also")
        yield Button("Start the race", id="start", variant="primary", compact=True)

    def on_mount(self) -> None:
        self.show_what_applies()

    @on(Input.Changed, "#own_task, #other_model, #server, #team_sizes")
    def show_what_applies(self) -> None:
        name = self.query_one("#own_task", Input).value.strip()
        others = (self.query_one(f"#{key}", Input).value for key in ("other_model", "server"))
        self.query_one("#task").disabled = bool(name)
        self.query_one("#model").disabled = is_other = any(value.strip() for value in others)
        self.query_one("#model").visible = not is_other
        compares = bool(self.query_one("#team_sizes", Input).value.strip())
        self.query_one("#shape").display, self.query_one("#comparison").display = (
            not compares,
            compares,
        )
        is_folder = os.path.isdir(os.path.expanduser(name))
        is_repository = is_folder and not _is_task_folder(name)
        self.query_one("#own").display = is_folder
        self.query_one("#repository").display = is_repository
        self.query_one("#params").query_ancestor(Horizontal).display = not is_repository

    def offer_model(self, default: str) -> None:
        if self.query_one("#model", Select).value == TINY.name and not self._is_filled:
            self.choose_model(default)

    def choose_model(self, name: str) -> None:
        models: Select[str] = self.query_one("#model", Select)
        models.set_options((Content(harmless(n.rpartition("/")[2])), n) for n in [*PRESETS, name])
        models.value = name

    def suit(self, wanted: dict[str, str]) -> None:
        """Change the defaults of teams and time, as far as the user has left them alone."""
        entries = {key: self.query_one(f"#{key}", Input) for key in (*_SUITED, *SHARED_OUT)}
        touched = {key for key, e in entries.items() if e.value != self._suited.get(key, "")}
        if self._is_filled or "time" in touched:
            return
        wanted = _SUITED | wanted | ({"time": ""} if touched & {*SHARED_OUT} else {})
        changes = {"time": wanted["time"]} if touched else wanted
        self._suited = self._suited | changes
        for key, value in changes.items():
            entries[key].value = value

    def name_parameters(self, defaults: str) -> None:
        self.query_one("#params", Input).placeholder = harmless(defaults) or "it has none"

    def begin_with(self, settings: dict[str, Any]) -> None:
        """Unlike `fill`, it leaves the teams and the time to follow the model."""
        self.fill(_SUITED | settings)
        self.query_one("#agents", Input).value = _AGENTS_AN_ARM
        self._is_filled = False

    def shorten(self) -> None:
        """Fold away all but the main rows. What they hold still counts."""
        own = [name for name in ("own_task", "other_model") if self._typed(name)]
        names = {*_IN_SHORT, *own}
        if "own_task" not in own:
            names.add("task")
        for row in self.children:
            row.set_class(
                names.isdisjoint(w.id for w in row.walk_children(with_self=True)), "-more"
            )
        self.add_class("-short")

    @property
    def task_folder(self) -> Path | None:
        """The user's own, if the form names one."""
        name = os.path.expanduser(self._typed("own_task"))
        return Path(name) if os.path.isdir(name) and _is_task_folder(name) else None

    def _typed(self, name: str) -> str:
        return self.query_one(f"#{name}", Input).value.strip()

    def fill(self, settings: dict[str, Any]) -> None:
        """From `RunConfig.as_settings`."""
        left = dict(settings)
        for key, other, choices in (
            ("task", "own_task", built_in_names()),
            ("model", "other_model", PRESETS),
        ):
            name = left.pop(key, None)
            if name in choices and not (key == "model" and "server" in left):
                self.query_one(f"#{key}", Select).value = name
            elif name:
                left[other] = name
        for key, usual in _CHOICES.items():
            self.query_one(f"#{key}", Select).value = left.pop(key, usual)
        left["params"] = [f"{name}={value}" for name, value in left.get("params", {}).items()]
        left["team_sizes"] = ",".join(map(str, left.get("team_sizes", ())))
        left["same"] = in_turn(left.get("same", ())) or ""
        left["require"] = ", ".join(left.get("require", ()))
        for entry in self.query(Input):
            value = left.pop(str(entry.id), "")
            entry.value = shlex.join(value) if isinstance(value, list) else str(value)
        for box in self.query(".switch").results(Select):
            box.value = left.pop(str(box.id), False)
        self._also, self._is_filled = left, True
        self.show_what_applies()
        # What a hidden field holds would otherwise be lost, such as a package for a built-in task.
        self._also |= {
            key: settings[key]
            for key in settings.keys() & {*_LISTS, "setup", "gpu", "agents"}
            if not _shown(self.query_one(f"#{key}"))
        }
        also = ", ".join(f"{key} = {shorten(str(value), 40)}" for key, value in self._also.items())
        self.query_one("#also", Static).update(Content(harmless(f"Also: {also}")))
        self.query_one("#also").display = bool(also)

    def config(self) -> RunConfig:
        """From the fields that are on show."""
        values: dict[str, Any] = {
            str(e.id): e.value.strip() for e in self.query(Input) if _shown(e)
        }
        values |= {
            str(box.id): box.value for box in self.query(".switch").results(Select) if _shown(box)
        }
        values["task"] = values.pop("own_task") or self.query_one("#task", Select).value
        chosen = "" if values["server"] else self.query_one("#model", Select).value
        values["model"] = values.pop("other_model") or chosen
        for key, usual in _CHOICES.items():
            if (chosen := self.query_one(f"#{key}", Select).value) != usual:
                values[key] = chosen
        values["dollars"] = values["dollars"].removeprefix("$")
        for name in values.keys() & _LISTS:
            try:
                values[name] = shlex.split(values[name])
            except ValueError as error:
                raise UserError(f"{_LABELS[name]}: {error}.", "Check its quotes.") from None
        values["params"] = parse_pairs("The parameter", values.get("params", ()))
        if "goal" in values and not values["goal"]:
            raise UserError(
                "That folder is not a task.",
                "For a git repository, give a goal. For a collection of tasks, ctrl+b lists them.",
            )
        settings = {key: value for key, value in values.items() if value or key in _CHOICES}
        if "team" in self._also and not settings.keys() & {"teams", "team_size"}:
            settings["team"] = self._also["team"]
        settings = {key: value for key, value in self._also.items() if key != "team"} | settings
        return build_config(settings, lambda key: _LABELS.get(key, key))


def _is_task_folder(name: str) -> bool:
    from teamrace.tasks.loading.catalogue import is_task_folder

    return is_task_folder(name)


def _shown(control: Widget) -> bool:
    return all(parent.display for parent in control.ancestors if isinstance(parent, Widget))


def _field(control: Widget) -> Horizontal:
    return Horizontal(Label(_LABELS[str(control.id)]), control, classes="field")


def _choice(
    name: str, options: list[str], value: str, kind: type[Select[str]] = Select
) -> Select[str]:
    return kind.from_values(options, value=value, allow_blank=False, compact=True, id=name)


def _switch(name: str, off: str, on: str) -> Select[bool]:
    options = [(off, False), (on, True)]
    return Select(options, value=False, allow_blank=False, compact=True, id=name, classes="switch")


def _entry(name: str, hint: str = "", value: str = "") -> Horizontal:
    return _field(Input(value, placeholder=hint or _FIELDS[name].hint, compact=True, id=name))
