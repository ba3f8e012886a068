"""A conversation with a copy of one agent. The run and its log do not change."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from teamrace.engine.agents.copies import Copies, CopyRequest
from teamrace.engine.bus.commands import Command
from teamrace.engine.bus.inquiry import Answered, Asked, Inquiry
from teamrace.engine.client.control import command_run
from teamrace.engine.client.resuming import find_model
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamGroup
from teamrace.engine.models.opening import open_model
from teamrace.engine.models.protocol import Model, Reply, Usage
from teamrace.engine.record import events
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.inquiries import answer_inquiry, team_of
from teamrace.engine.task_groups import first_to_end, innermost
from teamrace.engine.threads import in_thread, run_blocking
from teamrace.verifiers.common.errors import UserError

_POLL_SECONDS = 0.2


def whom_to_ask(state: RunState, team: int | None, agent: int | None) -> tuple[int, int]:
    """What is not given comes from the best answer: of that team, or else of the run."""
    team = state.ranking()[0].number if team is None else team
    best = team_of(state, team, agent).best
    if agent is None:
        agent = best.agent if best and best.agent else 1
    return team, agent


@dataclass
class Interview:
    """A live run's engine answers. Otherwise the model is opened here, until `close`."""

    folder: RunFolder
    team: int
    agent: int
    until: int | None = None
    """The last event that the copy knows of. The first answer fixes it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """They may say where the model or its server now is."""
    name_of: Callable[[str], str] = str
    earlier: list[Asked] = field(default_factory=list)
    _own_model: "_OwnModel | None" = field(default=None, init=False)

    async def ask(self, question: str) -> Answered:
        inquiry = Inquiry(
            team=self.team,
            agent=self.agent,
            question=question,
            earlier=self.earlier,
            until=self.until,
        )
        try:
            answered = await self._ask_engine(inquiry) or await self._ask_here(inquiry)
        except ExceptionGroup as errors:
            raise innermost(errors) from None
        self.until = answered.until
        self.earlier = [*self.earlier, Asked(question=question, answer=answered.text)]
        return answered

    async def close(self) -> None:
        if own := self._own_model:
            self._own_model = None
            await own.close()

    async def _ask_engine(self, inquiry: Inquiry) -> Answered | None:
        """Return None if the run has no engine, or its engine ends before it has answered."""

        async def ask() -> Answered | None:
            receipt = await command_run(self.folder, Command(command="ask", inquiry=inquiry))
            return receipt.answered

        async def until_it_ends() -> None:
            while self.folder.engine_alive():
                await asyncio.sleep(_POLL_SECONDS)

        if not self.folder.engine_alive():
            return None
        try:
            return await first_to_end(ask(), until_it_ends())
        except ExceptionGroup:
            if not self.folder.state().ended:
                raise
        await until_it_ends()  # Its model must have left the memory before another is loaded.
        return None

    async def _ask_here(self, inquiry: Inquiry) -> Answered:
        state = await in_thread(self.folder.state)

        async def ask(team: int, request: CopyRequest) -> Reply:
            if not self._own_model:
                config = await in_thread(lambda: self._config_for(state))
                self._own_model = _OwnModel(self.folder, config)
            try:
                return await self._own_model.reply(request)
            except UserError:
                await self.close()  # The next question tries to open it again.
                raise

        with self.folder.open_log() as log:
            return await answer_inquiry(log, state, inquiry, ask)

    def _config_for(self, state: RunState) -> RunConfig:
        """One agent on this machine, with its team's model."""
        team = state.teams[self.team - 1]
        config = state.config.by_model()[team.spec.own_model]
        alone = {"team": [TeamGroup(size=1)], "ray": None, "loaded": None}
        alone |= {"team_sizes": [], "arm": [], "agent_count": None, "teams": None}
        update = {"config": config.model_copy(update=alone), "model": state.model_of(team)}
        return find_model(self.folder, state.model_copy(update=update), self.settings, self.name_of)


class _OwnModel:
    """A task of its own holds the model open, since each question may come from another task."""

    def __init__(self, folder: RunFolder, config: RunConfig) -> None:
        self._copies = Copies()
        self._model: asyncio.Future[Model] = asyncio.Future()
        self._holder = asyncio.create_task(self._hold(folder, config))

    async def reply(self, request: CopyRequest) -> Reply:
        async def ask() -> Reply:
            return await self._copies.reply(await asyncio.shield(self._model), request)

        async def until_it_fails() -> Reply:
            await asyncio.shield(self._holder)
            raise AssertionError("The model is held until it is closed.")

        try:
            return await first_to_end(ask(), until_it_fails())
        except ExceptionGroup as errors:
            raise innermost(errors) from None

    async def close(self) -> None:
        self._copies.close()
        self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self, folder: RunFolder, config: RunConfig) -> None:
        async def ignore(event: events.AnyEvent) -> None:
            pass

        async with open_model(folder, config, ignore, lambda live: None) as model:
            self._model.set_result(model)
            await asyncio.Future()


@dataclass(frozen=True)
class Answer:
    """What a copy of an agent said. `ask` goes on with the conversation."""

    text: str
    team: int
    agent: int
    usage: Usage
    _interview: Interview = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def ask(self, question: str) -> "Answer":
        return answer_to(self._interview, question)

    def as_json(self) -> dict[str, Any]:
        """As `teamrace ask --json` prints it."""
        usage = self.usage.model_dump()
        return {"answer": self.text, "team": self.team, "agent": self.agent, "usage": usage}


def answer_to(interview: Interview, question: str) -> Answer:
    """It blocks, and leaves `interview` as it was, so that a conversation can branch."""
    going_on = replace(interview)

    async def ask() -> Answered:
        try:
            return await going_on.ask(question)
        finally:
            await going_on.close()

    answered = run_blocking(ask())
    usage = Usage.model_validate(answered.model_dump())
    return Answer(answered.text, going_on.team, going_on.agent, usage, going_on)
