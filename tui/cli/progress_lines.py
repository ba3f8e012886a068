"""A run's progress as lines on stderr."""

from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.record import events
from teamrace.engine.record.activity import round_in_words
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.tui import wording
from teamrace.tui.cli import output

_QUIET_KINDS = ("say", "tool", "read")
_SUMMARY_SECONDS = 60


class ProgressLines:
    def __init__(self, folder: RunFolder | None) -> None:
        self._folder = folder
        self._summarised = 0.0

    def __call__(self, state: RunState, event: events.AnyEvent) -> None:
        match event:
            case events.RunStarted() | events.RunResumed():
                output.tell(f"Run: {self._folder.path if self._folder else state.run_id}")
                config = state.config
                output.tell(f"{state.task.name}, {wording.shape(config)}, {wording.budget(config)}")
            case events.ModelReady(model=model):
                _tell_of_model(model)
                expected, too_little = wording.prospects(state.config, model)
                if state.spent.turns:
                    expected = too_little = ""
                    output.tell(f"Spent so far: {wording.spending(state.spent)}")
                if expected:
                    output.tell(f"Forecast: {expected}")
                if too_little:
                    output.warn(too_little)
                if "person" in state.pauses:
                    output.warn(
                        "It is paused. `teamrace attach` steps it, and `resume` continues it."
                    )
            case events.Notice():
                output.warn(event.text)
            case events.Culled() if event.teams:
                output.tell(f"Culled: team {', '.join(map(str, event.teams))}.")
            case events.RoundStarted():
                teams = ", ".join(map(str, event.teams))
                who = "all teams" if len(event.teams) == len(state.teams) else f"team {teams}"
                output.tell(f"{wording.clock(state.elapsed())} {who}: {round_in_words(event)}")
            case events.Paused():
                output.warn(event.text, loud=event.cause != "person")
            case events.Continued() if state.status == "running" and not state.pauses:
                output.tell("The run goes on.")
            # A command that failed has an `ok` result, and is too common to get a line.
            case _ if event.team and not getattr(event, "ok", False):
                self._tell_activity(state, event.team, event.seq)

    def _tell_activity(self, state: RunState, team: int, seq: int) -> None:
        clock = wording.clock(state.elapsed())
        for line in state.teams[team - 1].activity[-1:]:
            if line.seq == seq and line.kind not in _QUIET_KINDS:
                output.tell(
                    f"{clock} team {team} {wording.who(line)} {wording.headline(line)}  {line.text}"
                )
        if state.elapsed() - self._summarised >= _SUMMARY_SECONDS:
            self._summarised = state.elapsed()
            best = wording.score(state.best_score)
            parts = [f"{state.budget_share(state.raced):.0%} of the budget spent", f"best {best}"]
            parts += filter(None, [wording.revised_prospects(state)])
            output.tell(f"{clock} {', '.join(parts)}")


def _tell_of_model(model: ModelInfo) -> None:
    output.tell(f"Model: {model.name} ({model.plan or model.device})")
    if model.alarm:
        output.warn(model.alarm, loud=True)
    for warning in model.warnings:
        output.warn(warning)


class DraftLines(ProgressLines):
    """A draft has one agent, so all its steps are told."""

    def __call__(self, state: RunState, event: events.AnyEvent) -> None:
        if isinstance(event, events.ModelReady):
            output.tell(f"Model: {event.model.name} ({event.model.plan or event.model.device})")
        elif not event.team:
            super().__call__(state, event)
        clock = wording.clock(state.elapsed())
        for line in state.teams[0].activity:
            if line.seq == event.seq and line.kind != "valid":  # Its summary follows.
                # A refusal is told whole, since its end may name what only the user can change.
                text = event.feedback if isinstance(event, events.VerdictGiven) else line.text
                output.tell(f"{clock} {wording.headline(line)} {text}")
