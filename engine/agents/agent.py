"""An agent: ask the model, run the tool calls, append the results, until the budget ends."""

from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.agents.code_blocks import save_code_blocks
from teamrace.engine.agents.context_window import ContextWindow
from teamrace.engine.agents.dialogue import Dialogue, too_little_context
from teamrace.engine.agents.greeting import greeting
from teamrace.engine.models.protocol import Brief, CallOpening, ContextFullError, Tool
from teamrace.engine.record import events

FOR_A_SUBMISSION = 150
"""The tokens in a call to submit, with a path or a short answer."""


@dataclass
class Agent:
    dialogue: Dialogue
    brief: Brief
    window: ContextWindow

    async def run(self, past: list[events.AnyEvent], *, afresh: bool = False) -> None:
        """Go on from stored events. `afresh` leaves a transcript behind that keeps crashing it."""
        dialogue = self.dialogue
        dialogue.go_on_from(past, self.brief)
        try:
            if afresh:
                while dialogue.transcript.calls_left:
                    await dialogue.give_result(False, "That call could not be carried out.")
                await self._start()
            while await self._step():
                pass
        finally:
            dialogue.close()

    @property
    def _is_constrained(self) -> bool:
        return self.dialogue.model.info.constrained

    async def _step(self) -> bool:
        dialogue, transcript, window = self.dialogue, self.dialogue.transcript, self.window
        spent = dialogue.spent_budget(window.most_input(transcript))
        if transcript.calls_left:
            await self._act()
        elif not transcript.is_started or transcript.handed_over:
            await self._start()
        elif dialogue.workspace.gate.wants_retake(dialogue.workspace.agent) and not spent:
            await dialogue.retake(self.brief)
        elif spent:
            await dialogue.end(spent)
            return False
        elif transcript.needs_nudge and not transcript.was_told("hand_over"):
            await self._nudge()
        elif await dialogue.is_interrupted():
            pass
        elif window.nearly_full(transcript) and not transcript.was_told("hand_over"):
            await self._hand_over()
        else:
            await self._turn()
        return True

    async def _start(self) -> None:
        room, has_files = self.window.for_note, not self._is_constrained
        note = self.dialogue.transcript.next_note[-4 * room :]
        text = await greeting(self.dialogue, note, 2 * room, has_files=has_files)
        await self.dialogue.start(self.brief, text, note)

    async def _nudge(self) -> None:
        dialogue, reply = self.dialogue, self.dialogue.transcript.last
        saved = []
        if reply and not reply.calls and not self._is_constrained and reply.cut != "reply":
            saved = save_code_blocks(dialogue.workspace, reply.text, dialogue.budget.spent.turns)
        await dialogue.nudge(saved, "" if dialogue.transcript.results else await self._footer())

    async def _hand_over(self) -> None:
        if self.dialogue.budget.on_last_turn:  # No turn would be left to read the note.
            await self._start()
        else:
            await self.dialogue.tell("hand_over", prompts.render("hand_over"))

    async def _turn(self) -> None:
        dialogue, transcript, window = self.dialogue, self.dialogue.transcript, self.window
        handing_over = transcript.was_told("hand_over")
        room = window.for_note if handing_over else window.for_reply(transcript)
        affordable = dialogue.budget.most_output(window.most_input(transcript))
        max_tokens = min(room, affordable)
        must_call = self._constrained_choice() if self._is_constrained and not handing_over else []
        opening = None
        if not handing_over and not must_call:
            max_tokens, opening = await self._steered(max_tokens, affordable)
        try:
            reply = await dialogue.ask(max_tokens, must_call, opening)
        except ContextFullError as full:
            await self._make_room(max_tokens, full)
        else:
            await dialogue.count_turn(reply)

    async def _steered(self, max_tokens: int, affordable: int) -> tuple[int, CallOpening | None]:
        """The next reply's length, and how it must begin.

        An agent that has no valid answer keeps the end of its budget for a submission.
        """
        dialogue = self.dialogue
        budget = dialogue.budget
        spare = affordable - FOR_A_SUBMISSION
        may_be_last = budget.on_last_turn or max_tokens > spare
        if may_be_last and not await self._has_valid_answer():
            if not budget.on_last_turn and spare >= FOR_A_SUBMISSION:
                max_tokens = spare
            elif dialogue.transcript.last:
                return max_tokens, CallOpening(tool="submit")
        # With no thinking to plan in, a model plans in made-up calls. Its first sets the form.
        chat = dialogue.model.info.chat
        is_first_direct_reply = not dialogue.transcript.previous and chat and chat.effort == "none"
        if dialogue.transcript.made_no_call or is_first_direct_reply:
            return max_tokens, CallOpening()
        return max_tokens, None

    async def _has_valid_answer(self) -> bool:
        workspace = self.dialogue.workspace
        if workspace.best_score is not None:
            return True
        if not workspace.task.manifest.graded_at_deadline:
            return False
        attempts = await workspace.submissions.attempts(workspace.agent)
        return any(attempt.score is not None for attempt in attempts)

    async def _make_room(self, asked: int, full: ContextFullError) -> None:
        """Ask for less, then for the note, and failing that, start again without one."""
        transcript = self.dialogue.transcript
        handing_over = transcript.was_told("hand_over")
        if not handing_over and self.window.shrink(transcript, asked, full.size):
            return
        if transcript.previous and not handing_over:
            await self._hand_over()
        elif transcript.previous or transcript.note:
            transcript.note = transcript.note if transcript.previous else ""
            await self._start()
        else:
            raise too_little_context()

    def _constrained_choice(self) -> list[Tool]:
        """A small model repeats its last call, so some turns offer it only the forum."""
        dialogue, turn = self.dialogue, self.dialogue.budget.turns_in_round
        submit, *forum = dialogue.toolbox.constrained_calls()
        if turn == 0 or dialogue.budget.on_last_turn or not forum:
            return [submit]
        return forum if (turn + dialogue.workspace.agent) % 2 == 0 else [submit, *forum]

    async def _act(self) -> None:
        dialogue, transcript = self.dialogue, self.dialogue.transcript
        result = await dialogue.toolbox.call(transcript.calls_left[0], transcript.begun)
        # File names repeat every 50 turns, to limit disk use.
        label = f"{dialogue.budget.spent.turns % 50}-{len(transcript.results) + 1}"
        footer = await self._footer() if len(transcript.calls_left) == 1 else ""
        room = self.window.for_result(transcript, len(footer.encode()))
        text = dialogue.toolbox.fit(result.text, room, label)
        await dialogue.give_result(result.ok, text, footer, result.command_fault)

    async def _footer(self) -> str:
        """A model that is held to a grammar cannot act on it."""
        if self._is_constrained:
            return ""
        return await self.dialogue.status.text(self.window.most_input(self.dialogue.transcript))
