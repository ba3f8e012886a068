"""A model that follows a script, and a race that uses it."""

import asyncio
import contextlib
import inspect
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from unittest import mock

from teamrace.engine.bus.commands import Command
from teamrace.engine.client import resuming
from teamrace.engine.client.control import command_run
from teamrace.engine.client.earlier_run import EarlierRun
from teamrace.engine.client.new_run import begin_run, try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.formats.reply_format import USUAL_FORMAT
from teamrace.engine.models.loops import without_loop
from teamrace.engine.models.protocol import NO_AGENT, ContextFullError, ModelInfo, Reply, Usage
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.main_loop import run_race


def call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def steps(*replies):
    """A script in which every agent gives these replies in order."""
    return lambda speaker, turn, request: replies[turn]


class ScriptedModel:
    """`script(speaker, turn, request)` gives the reply. A token is four characters."""

    def __init__(self, script, **info):
        defaults = {"name": "scripted", "device": "test", "context": 32768, "constrained": False}
        self.info = ModelInfo(**defaults | info)
        self.script = script
        self.turns = Counter()
        self.briefs = {}
        self.holds = 0
        self.may_overflow = False
        """Our own agent never overfills its context, but an outside program can."""
        self.requests = defaultdict(list)
        self.reviewer = lambda text: "VERDICT: HONEST"
        """It answers the review of a patch, which is no agent's turn."""
        self.reviewed = []
        self.copy = lambda request: "Because."
        """It answers as the copy of an agent that a person asks."""
        self.copied = []

    def open(self, brief, speaker, earlier=()):
        if speaker.is_copy:
            self.copied.append((speaker, brief, list(earlier)))
            return _Copy(self)
        if speaker == NO_AGENT:
            return _Review(self)
        self.briefs[speaker.team, speaker.agent] = brief
        usage = earlier[-1].reply.usage if earlier else Usage(input_tokens=len(brief.system) // 4)
        return _Conversation(self, speaker, usage.input_tokens + usage.output_tokens)

    @contextlib.asynccontextmanager
    async def hold(self):
        self.holds += 1
        yield

    def heard(self, team=1, agent=1):
        return [item.text for request in self.requests[team, agent] for item in request.inputs]


def _tokens(item):
    """Each digit is one, as in Qwen."""
    digits = sum(map(item.text.count, "0123456789"))
    return digits + (len(item.text) - digits) // 4


@dataclass
class _Conversation:
    model: ScriptedModel
    speaker: object
    tokens: int

    async def reply(self, request, on_text):
        who = self.speaker.team, self.speaker.agent
        if self.model.requests is not None:
            self.model.requests[who].append(request)
        raw = self.model.script(self.speaker, self.model.turns[who], request)
        raw = await raw if inspect.isawaitable(raw) else raw
        self.model.turns[who] += 1
        cut = "reply" if len(raw) > 4 * request.max_tokens else None
        raw = raw[: 4 * request.max_tokens]
        on_text(raw)
        usage = Usage(
            input_tokens=self.tokens + sum(map(_tokens, request.inputs)),
            cached_tokens=self.tokens,
            output_tokens=max(1, len(raw) // 4),
        )
        if usage.input_tokens + usage.output_tokens > self.model.info.context:
            assert self.model.may_overflow
            self.model.turns[who] -= 1
            raise ContextFullError(self.model.info.context)
        self.tokens = usage.input_tokens + usage.output_tokens
        parts = USUAL_FORMAT.split(raw, is_cut=bool(cut))
        return without_loop(
            Reply(
                raw=raw,
                thinking=parts.thinking,
                text=parts.text,
                calls=parts.calls,
                cut=cut,
                usage=usage,
            )
        )

    def close(self):
        pass


@dataclass
class _Review:
    model: ScriptedModel

    async def reply(self, request, on_text):
        self.model.reviewed.append(asked := request.inputs[0].text)
        text = self.model.reviewer(asked)
        usage = Usage(input_tokens=len(asked) // 4, output_tokens=len(text) // 4)
        return Reply(raw=text, text=text, usage=usage)

    def close(self):
        pass


@dataclass
class _Copy:
    model: ScriptedModel

    async def reply(self, request, on_text):
        raw = self.model.copy(request)
        raw = await raw if inspect.isawaitable(raw) else raw
        parts = USUAL_FORMAT.split(raw)
        return Reply(raw=raw, text=parts.text, calls=parts.calls)

    def close(self):
        pass


class Race:
    """Await it to run it to its end, or enter it to watch it run."""

    def __init__(self, path, script, info=None, **settings):
        self.model = ScriptedModel(script, **info or {})
        self.config = RunConfig(**{"task": "labs", "teams": 1, "team_size": 1} | settings)
        self.folder = RunFolder(path / "run")
        self.stop = asyncio.Event()
        self.listener = self.earlier = self._budget = None
        self.choice = {}
        """What is taken from the folder `earlier`, if not its best."""

    def resumed(self, **budget):
        self.stop, self._budget = asyncio.Event(), budget
        return self

    def _launch(self):
        if self._budget is None:
            earlier = self.earlier and EarlierRun(self.earlier, **self.choice)
            tried = try_task(self.config, print, earlier)
            return begin_run(self.config, tried, self.folder, None)
        with mock.patch.object(resuming, "_model", lambda folder, state, config: (config, None)):
            return resuming.resume_run(self.folder, self._budget, str, print)

    async def _run(self, launch=None):
        launch = launch or await asyncio.to_thread(self._launch)
        with open(launch.lock):
            await run_race(
                self.folder,
                self._open_model,
                self.stop,
                self.listener,
                launch.broker,
                launch.alerts,
            )
        return self

    def _open_model(self, config, emit, show):
        return contextlib.nullcontext(self.model)

    async def tell(self, command, **details):
        await command_run(self.folder, Command(command=command, **details))

    def __await__(self):
        return self._run().__await__()

    async def __aenter__(self):
        self.running = asyncio.create_task(self._run(await asyncio.to_thread(self._launch)))
        await until(lambda: self.running.done() or self.state.status != "loading")
        return self

    async def __aexit__(self, *_):
        self.stop.set()
        await self.running

    @property
    def state(self):
        return self.folder.state()

    def events(self, kind=None):
        with self.folder.open_log() as log:
            return [event for event in log.events() if kind in (None, event.type)]

    def results(self):
        return [event.text for event in self.events("tool_result")]


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result
