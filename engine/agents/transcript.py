"""Where an agent stands in its conversation: a fold of its own events.

The agent decides each step from this alone, so one that is resumed goes on exactly where it was.
"""

from collections.abc import Iterable

from teamrace.engine.models.protocol import Exchange, Input, Reply, ToolCall
from teamrace.engine.record import events
from teamrace.engine.record.repeats import Repeats


class Transcript:
    def __init__(self) -> None:
        self.note = ""
        """The hand-over note with which this transcript began."""
        self.is_started = False
        self.beginning: events.Beginning | None = None
        self.request: events.RequestMark | None = None
        """The outside program's request that had the last reply."""
        self.last: Reply | None = None
        self.results: list[Input] = []
        self.messages: list[events.Message] = []
        """What teamrace has told the agent since its last reply."""
        self.begun: list[events.AnyEvent] = []
        """What the call that has no result yet has stored so far."""
        self.handed_over = False
        self._repeats = Repeats()
        self._before_retake: Reply | None = None

    def replay(self, past: Iterable[events.AnyEvent]) -> list[Exchange]:
        """Take stored events, and return the turns among them."""
        exchanges = []
        for event in past:
            if isinstance(event, events.Turn):
                exchanges.append(Exchange(inputs=self.inputs, reply=event.reply))
            self.take(event)
        return [*(self.beginning.earlier if self.beginning else ()), *exchanges]

    def take(self, event: events.AnyEvent) -> None:
        match event:
            case events.Message():
                if event.kind == "start":
                    self.is_started, self.note, self.beginning = True, event.note, event.beginning
                if event.is_retake and event.beginning and event.beginning.earlier:
                    self._before_retake = event.beginning.earlier[-1].reply
                self.messages.append(event)
            case events.Turn():
                self.handed_over = self.was_told("hand_over")
                self.last, self.results, self.messages = event.reply, [], []
                self.request = event.request
                self._repeats.take(event)
            case events.ToolResult():
                self.results.append(Input(text=event.told, call=self.calls_left[0]))
                self.begun = []
                self._repeats.take(event)
            case events.VerdictGiven(stage="rescore" | "final" | "unseen" | "remeasure"):
                pass  # The run's doing, not the agent's.
            case _ if self.calls_left:
                self.begun.append(event)

    @property
    def previous(self) -> Reply | None:
        """The latest reply in the model's context. After a retake, that is an earlier one."""
        return self.last or self._before_retake

    @property
    def inputs(self) -> list[Input]:
        """What the model has yet to see."""
        told = (m.beginning.inputs if m.beginning else [Input(text=m.text)] for m in self.messages)
        return self.results + [item for items in told for item in items]

    @property
    def calls_left(self) -> list[ToolCall]:
        return self.last.calls[len(self.results) :] if self.last else []

    @property
    def made_no_call(self) -> bool:
        return self.last is not None and not self.last.calls

    @property
    def next_note(self) -> str:
        """The note for the next transcript. If the reply was all thinking, that is used."""
        if self.last and self.handed_over:
            return self.last.text or self.last.thinking or self.note
        return self.note

    @property
    def is_repeating(self) -> bool:
        return self._repeats.is_stuck

    @property
    def needs_nudge(self) -> bool:
        """Whether the last reply went wrong, and the agent has yet to be told so."""
        if not self.last or self.was_told("nudge"):
            return False
        return self.made_no_call or bool(self.last.cut) or self.is_repeating

    def was_told(self, kind: events.MessageKind) -> bool:
        return any(message.kind == kind for message in self.messages)
