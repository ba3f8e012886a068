"""The engine's side of a local model. It keeps every transcript's tokens, so a process that dies
takes only cache with it."""

import asyncio
import contextlib
import itertools
import re
from array import array
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from teamrace.engine.child_processes import Child, child_process
from teamrace.engine.models.local import worker_messages
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.protocol import (
    Brief,
    ContextFullError,
    Exchange,
    ModelInfo,
    OnText,
    Reply,
    Request,
    RequestFailedError,
    Speaker,
)
from teamrace.engine.models.speed import Speed
from teamrace.engine.record import events
from teamrace.engine.task_groups import background
from teamrace.verifiers.common.errors import UserError

MAX_RESTARTS = 3
"""In a row, with no reply finished in between."""

_WORKER = "teamrace.engine.models.local.worker"
_SPINS = "1000"
"""By default, a CPU thread spins so long for another that any busy program stalls the model."""
_OUT_OF_MEMORY = re.compile("out ?of ?(device|host)?memory|to allocate", re.IGNORECASE)
"""CUDA writes "out of memory", Vulkan ErrorOutOfDeviceMemory, and Metal ErrorOutOfMemory."""


@dataclass
class _Pending:
    request: Request
    on_text: OnText
    answer: asyncio.Future[worker_messages.Answer]


class LocalConversation:
    def __init__(self, model: "LocalModel", number: int, opening: worker_messages.Opening) -> None:
        self.pending: _Pending | None = None
        self._model = model
        self._number = number
        self._opening = opening
        self._history = array("i")
        self._known_to: Child | None = None

    async def reply(self, request: Request, on_text: OnText) -> Reply:
        self.pending = _Pending(request, on_text, asyncio.get_running_loop().create_future())
        self.send_pending()
        try:
            answer = await self.pending.answer
        finally:
            self.pending = None
        if answer.failure:
            self._known_to = None  # The process has dropped the conversation.
            raise RequestFailedError(f"The model's process failed on a request: {answer.failure}")
        if answer.reply is None:
            raise ContextFullError(self._model.info.context)
        self._history.extend(answer.added + answer.reply.token_ids)
        self._opening.earlier.clear()  # The history now has their tokens.
        return answer.reply

    def send_pending(self) -> None:
        child = self._model.child
        if not child or not self.pending or self.pending.answer.done():
            return
        opening = None
        if self._known_to is not child:
            opening = self._opening.model_copy(update={"history": self._history.tolist()})
            self._known_to = child
        ask = worker_messages.Ask(
            conversation=self._number, opening=opening, request=self.pending.request
        )
        child.send(ask.model_dump_json())

    def close(self) -> None:
        del self._model.conversations[self._number]
        if self._model.child:
            self._model.child.send(
                worker_messages.Close(conversation=self._number).model_dump_json()
            )


class LocalModel:
    info: ModelInfo
    """Set once it is loaded."""

    def __init__(
        self,
        load: worker_messages.Load,
        describe: Callable[[Plan, Speed], ModelInfo],
        smaller: Callable[[Plan], Plan | None],
        emit: events.Emit,
        show: events.Show,
    ) -> None:
        self.child: Child | None = None
        self.conversations: dict[int, LocalConversation] = {}
        self.loaded = asyncio.Event()
        self._load = load
        self._describe = describe
        self._smaller = smaller
        self._emit = emit
        self._show = show
        self._numbers = itertools.count()
        self._restarts = 0
        self._hold: asyncio.Event | None = None
        """While it is to be held. It is set once the process is still."""

    def open(
        self, brief: Brief, speaker: Speaker, earlier: Sequence[Exchange] = ()
    ) -> LocalConversation:
        number = next(self._numbers)
        opening = worker_messages.Opening(
            speaker=speaker, brief=brief, history=[], earlier=list(earlier)
        )
        self.conversations[number] = LocalConversation(self, number, opening)
        return self.conversations[number]

    @contextlib.asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        self._hold = asyncio.Event()
        try:
            self._send_hold()
            await self._hold.wait()
            yield
        finally:
            self._hold = None
            self._send_hold()

    def _send_hold(self) -> None:
        if self.child:
            self.child.send(worker_messages.Hold(held=self._hold is not None).model_dump_json())

    async def keep_running(self) -> None:
        while True:
            async with child_process(_WORKER, GOMP_SPINCOUNT=_SPINS) as child:
                child.send(self._load.model_dump_json())
                failure = await self._serve(child)
                self.child = None
                last_words = await child.last_words()
            # A GPU backend allocates scratch memory as it goes, and aborts if that fails.
            if not failure and _OUT_OF_MEMORY.search(child.recent_errors):
                failure = worker_messages.LoadFailed(reason=last_words.rstrip("."))
            if self._load.plan.draft_tokens:
                await self._go_on_without_drafts(failure.reason if failure else last_words)
            elif failure:
                await self._after_failed_load(failure, child.recent_errors)
            else:
                await self._after_death(last_words)

    async def _serve(self, child: Child) -> worker_messages.LoadFailed | None:
        while line := await child.receive():
            match report := worker_messages.REPORT.validate_json(line):
                case worker_messages.LoadFailed():
                    return report
                case worker_messages.Loaded():
                    info = self._describe(self._load.plan, report.speed)
                    self.child, self.info = child, info.model_copy(update={"chat": report.chat})
                    self.loaded.set()
                    self._send_hold()
                    for conversation in self.conversations.values():
                        conversation.send_pending()
                case worker_messages.Progress():
                    self._show(report.status)
                    for number, text in report.texts.items():
                        if pending := self._pending(number):
                            pending.on_text(text)
                case worker_messages.Remark():
                    await self._emit(events.Notice(text=report.text))
                case worker_messages.Hold() if self._hold:
                    self._hold.set()
                case worker_messages.Answer():
                    self._restarts = 0
                    if pending := self._pending(report.conversation):
                        pending.answer.set_result(report)
        return None

    def _pending(self, number: int) -> _Pending | None:
        pending = self.conversations[number].pending if number in self.conversations else None
        return pending if pending and not pending.answer.done() else None

    async def _go_on_without_drafts(self, reason: str) -> None:
        """The draft head is the least proven part, so it is the first suspect."""
        plan = self._load.plan.model_copy(update={"draft_tokens": 0})
        self._load = self._load.model_copy(update={"plan": plan})
        text = f"Restarting the model's process without its draft head: {reason.rstrip('.')}."
        await self._emit(events.Notice(text=text))

    async def _after_failed_load(self, failure: worker_messages.LoadFailed, errors: str) -> None:
        cause = f"llama.cpp cannot load {self._load.path.name}: {failure.reason}."
        if not _OUT_OF_MEMORY.search(failure.reason + errors):
            raise UserError(cause, "Download the file again, or choose another model.")
        if not (plan := self._smaller(self._load.plan)):
            raise UserError(cause, "Free some memory, or choose a smaller model or --context.")
        self._load = self._load.model_copy(update={"plan": plan})
        await self._emit(events.Notice(text=f"The model ran out of memory. Trying {plan.summary}."))

    async def _after_death(self, last_words: str) -> None:
        self._restarts += 1
        if self._restarts > MAX_RESTARTS:
            raise UserError(
                f"The model's process keeps dying: {last_words}",
                "Run `teamrace doctor`, or try a smaller model or --context.",
            )
        await self._emit(events.Notice(text=f"Restarting the model's process, as {last_words}"))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["LocalModel"]:
        async with background(self.keep_running()):
            await self.loaded.wait()
            yield self
