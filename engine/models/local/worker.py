"""The model's process. llama.cpp aborts on some errors, and that must not end the engine."""

import contextlib
import os
import queue
import resource
import sys
import threading
import time
import traceback
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TextIO

from teamrace.engine.config.run_config import MAX_AGENTS
from teamrace.engine.models.local import worker_messages
from teamrace.engine.models.local.chat import Chat, Prepared
from teamrace.engine.models.local.drafting import Drafting
from teamrace.engine.models.local.native import Context, LoadError
from teamrace.engine.models.local.speed_test import measure_speed
from teamrace.engine.record.events import ModelStatus

REPORT_SECONDS = 0.1
RATE_SECONDS = 5


@dataclass(frozen=True)
class _Unprepared:
    """A request that could not be turned into tokens."""

    conversation: int
    error: Exception


_Order = Prepared | _Unprepared | worker_messages.Close | worker_messages.Hold


class Worker:
    def __init__(self, reports: TextIO) -> None:
        self._reports = reports
        self._inbox: queue.SimpleQueue[_Order] = queue.SimpleQueue()
        self._chat: Future[Chat] = Future()
        self._reported = 0.0
        self._written: deque[tuple[float, int]] = deque()

    def run(self) -> None:
        load = worker_messages.Load.model_validate_json(sys.stdin.buffer.readline())
        threading.Thread(target=self._read_orders, daemon=True).start()
        try:
            context = Context(load.path, load.plan, self._report_loading)
        except LoadError as error:
            self._send(worker_messages.LoadFailed(reason=str(error)))
            return
        # At full size, so it also brings out a lack of memory before any agent starts.
        speed = measure_speed(context)
        drafting = Drafting(context, self._remark) if load.plan.draft_tokens else None
        self._chat.set_result(chat := Chat(context, load, drafting))
        self._send(worker_messages.Loaded(speed=speed, chat=chat.format))
        held = False
        while True:
            if chat.scheduler.busy and not held and self._inbox.empty():
                for answer in chat.step():
                    self._send(answer)
                if self._report_is_due() or not chat.scheduler.busy:
                    self._report_progress(chat)
            elif isinstance(order := self._inbox.get(), worker_messages.Close):
                chat.close(order.conversation)
            elif isinstance(order, worker_messages.Hold):
                if held := order.held:
                    self._send(order)
            elif isinstance(order, _Unprepared):
                self._send(chat.fail(order.conversation, order.error))
            elif refusal := self._begin(chat, order):
                self._send(refusal)

    def _prepare(self, ask: worker_messages.Ask) -> Prepared | _Unprepared:
        chat = self._chat.result()
        try:
            return chat.prepare(ask)
        except Exception as error:
            return _Unprepared(ask.conversation, error)

    @staticmethod
    def _begin(chat: Chat, prepared: Prepared) -> worker_messages.Answer | None:
        try:
            return chat.begin(prepared)
        except Exception as error:
            return chat.fail(prepared.ask.conversation, error)

    def _read_orders(self) -> None:
        try:
            for line in sys.stdin.buffer:
                order = worker_messages.ORDER.validate_json(line)
                if isinstance(order, worker_messages.Ask):
                    self._inbox.put(self._prepare(order))
                else:
                    self._inbox.put(order)
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)  # The engine is done, or dead.

    def _report_is_due(self) -> bool:
        now = time.monotonic()
        if due := now - self._reported >= REPORT_SECONDS:
            self._reported = now
        return due

    def _report_loading(self, share: float) -> None:
        if self._report_is_due():
            self._send(worker_messages.Progress(status=ModelStatus(loading=share)))

    def _report_progress(self, chat: Chat) -> None:
        now, written = time.monotonic(), chat.scheduler.tokens_written
        self._written.append((now, written))
        while len(self._written) > 2 and now - self._written[0][0] > RATE_SECONDS:
            self._written.popleft()
        then, written_then = self._written[0]
        status = ModelStatus(
            tokens_per_second=(written - written_then) / (now - then) if now > then else 0,
            loaded=[(held.speaker.team, held.speaker.agent) for held in chat.scheduler.running],
        )
        self._send(worker_messages.Progress(status=status, texts=chat.new_texts()))

    def _remark(self, text: str) -> None:
        self._send(worker_messages.Remark(text=text))

    def _send(self, report: worker_messages.AnyReport) -> None:
        print(report.model_dump_json(), file=self._reports, flush=True)


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # Whatever a backend prints must not land among the reports.
    with contextlib.suppress(ValueError, OSError):  # Each agent stored on disk holds a file open.
        resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_AGENTS + 100, MAX_AGENTS + 100))
    try:
        Worker(reports).run()
    except Exception:
        traceback.print_exc()
    os._exit(1)  # A normal exit would wait for the thread that reads stdin.


if __name__ == "__main__":
    main()
