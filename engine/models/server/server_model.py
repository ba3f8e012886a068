"""Conversations with a server."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Sequence
from typing import Any

import httpx
from httpx_sse import EventSource

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.local.grammar import call_schema
from teamrace.engine.models.protocol import (
    Brief,
    ContextFullError,
    Exchange,
    ModelInfo,
    OnText,
    Reply,
    Request,
    Speaker,
)
from teamrace.engine.models.server.completion import Completion
from teamrace.engine.models.server.dialect import Dialect
from teamrace.engine.models.server.faults import RefusedRequestError, ServerFaultError, fault_of
from teamrace.engine.models.server.group import Visit
from teamrace.engine.models.server.history import History
from teamrace.engine.models.server.server_info import describe_server, endpoint, http_client
from teamrace.engine.models.server.servers import Servers
from teamrace.engine.record import events

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_MOST_CHARACTERS_A_TOKEN = 64
"""A server that writes more than this allows has ignored the limit, and is cut off."""
_LEAST_TURNS_TO_FILL = 2


class ServerModel:
    def __init__(
        self, client: httpx.AsyncClient, config: RunConfig, info: ModelInfo, emit: events.Emit
    ) -> None:
        self.info = info
        self._client = client
        self._config = config
        self._emit = emit
        self._servers = Servers(config.server, config.server_patience, emit)
        self._told: set[str] = set()
        self._dialects = {url: Dialect() for url in config.server}
        self.largest_accepted = 0
        """The length of the largest request that a server has answered, in characters."""
        self.too_large: dict[int, int] = {}
        """By conversation, the length of a request that may have been refused for its size."""

    def open(
        self, brief: Brief, speaker: Speaker, earlier: Sequence[Exchange] = ()
    ) -> "ServerConversation":
        self._servers.settle(speaker)
        history = History(brief, earlier, plain=self.info.constrained)
        return ServerConversation(self, speaker.original, history)

    @contextlib.asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """A server cannot be paused, and waiting out its replies would leave it idle for most of
        the run."""
        if any(httpx.URL(url).host in _THIS_MACHINE for url in self._config.server):
            await self.tell_once("The server goes on while answers are timed, which can add noise.")
        yield

    async def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            await self._emit(events.Notice(text=text))

    async def complete(
        self, speaker: Speaker, body: dict[str, Any], on_text: OnText, *, is_optional: bool
    ) -> Completion:
        changes = self._config.request
        body = {"model": self.info.name, **_settings(self._config), **body}

        async def attempt(url: str, tries: int, visit: Visit) -> Completion:
            def on_progress(text: str) -> None:
                if not tries:
                    self._servers.note_progress()
                visit.note_text()
                on_text(text)

            # The same seed would bring back a reply that the server could not parse.
            seeded = body | {"seed": (body["seed"] + tries) % (1 << 31)}
            asked = {k: v for k, v in (seeded | changes.fields).items() if k not in changes.remove}
            try:
                completion = await self._adapting(url, asked, on_progress)
            except (httpx.HTTPError, TimeoutError) as error:
                is_slow = isinstance(error, httpx.ReadTimeout | TimeoutError)
                reason = "it timed out" if is_slow else str(error) or type(error).__name__
                raise ServerFaultError("slow" if is_slow else "down", reason) from None
            visit.note_usage(completion.usage, tells_of_cache=completion.tells_of_cache)
            return completion

        for url in self._servers.crowded():
            await self.tell_once(
                f"The cache of {url} does not hold all agents, so they take turns in groups."
            )
        return await self._servers.send(speaker, attempt, is_optional=is_optional)

    def forget(self, speaker: Speaker) -> None:
        self._servers.forget(speaker)

    async def _adapting(self, url: str, body: dict[str, Any], on_text: OnText) -> Completion:
        """Send the request, and again after each refusal from which the dialect learns."""
        dialect = self._dialects[url]
        while True:
            sent = dialect.shape(body)
            try:
                completion = await self._request(url, sent, on_text)
            except ServerFaultError as fault:
                if fault.kind != "refused":
                    raise
                if dialect.shape(body) == sent:  # Otherwise another agent has just adapted it.
                    if not (change := dialect.adapt(sent, fault.complaint)):
                        raise
                    await self.tell_once(f"{url} refused a request ({fault}), so {change}.")
            else:
                dialect.note_accepted(sent)
                return completion

    async def _request(self, url: str, body: dict[str, Any], on_text: OnText) -> Completion:
        """Only data counts as progress, since a proxy may send comments for ever."""
        patience, now = self._config.server_timeout, asyncio.get_running_loop().time
        timeout = httpx.Timeout(None, connect=10)
        tokens = body.get("max_tokens") or body.get("max_completion_tokens") or self.info.context
        completion, address = Completion(on_text), endpoint(url, "chat/completions")
        async with (
            asyncio.timeout(patience) as silence,
            self._client.stream("POST", address, json=body, timeout=timeout) as response,
        ):
            if response.is_error:
                await response.aread()
                raise fault_of(url, response)
            if "json" in response.headers.get("content-type", ""):
                await response.aread()
                completion.add(response.text)
            else:
                response.headers["content-type"] = "text/event-stream"  # Proxies may mislabel it.
                async for event in EventSource(response).aiter_sse():
                    if event.data.strip() not in ("", "[DONE]"):
                        silence.reschedule(now() + patience)
                        completion.add(event.data)
                    if completion.characters > _MOST_CHARACTERS_A_TOKEN * (tokens + 1000):
                        completion.finish_reason = "length"
                        break
        if completion.finish_reason in (None, "abort", "error"):  # The last two are vLLM's.
            raise ServerFaultError("failed", "the reply was cut short")
        return completion


class ServerConversation:
    _numbers = itertools.count()

    def __init__(self, model: ServerModel, speaker: Speaker, history: History) -> None:
        self._model = model
        self._speaker = speaker
        self._history = history
        self._first_prompt = self._longest_prompt = self._thinking_bytes = 0
        self._true_size: int | None = None
        self._number = next(self._numbers)
        self._length = len(json.dumps(history.then([])))

    async def reply(self, request: Request, on_text: OnText) -> Reply:
        if size := self._true_size:
            self._true_size = None
            raise ContextFullError(size)
        messages = self._history.then(request.inputs)
        body: dict[str, Any] = {
            "messages": messages,
            "max_tokens": request.max_tokens,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self._history.tools:
            body["tools"] = self._history.tools
            if request.opening:
                body["tool_choice"] = "required"
        if request.must_call:
            schema = {"anyOf": [call_schema(tool) for tool in request.must_call]}
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "tool_call", "schema": schema},
            }
        model = self._model
        length = self._length + sum(len(item.text) for item in request.inputs)
        try:
            completion = await model.complete(
                self._speaker, body, on_text, is_optional=request.is_optional
            )
        except RefusedRequestError as refusal:
            if length <= model.largest_accepted or self._history.turns < _LEAST_TURNS_TO_FILL:
                raise
            raise await self._guess_context_is_full(length, refusal) from None
        reply = completion.reply(messages, is_bare_call=bool(request.must_call))
        model.largest_accepted = max(model.largest_accepted, length)
        self._length = length + len(reply.raw) + len(reply.thinking)
        self._history.add(request.inputs, reply)
        if self._dropped_messages(reply):
            self._true_size = self._longest_prompt
            await self._model.tell_once(
                "The server drops old messages, so agents hand over sooner. Give its --context."
            )
        return reply

    def close(self) -> None:
        self._model.forget(self._speaker)

    async def _guess_context_is_full(self, length: int, refusal: Exception) -> ContextFullError:
        """The agent hands over. It takes its context for smaller only once a second transcript
        is refused too, since the first may have been refused for what it says."""
        model = self._model
        if not model.too_large:
            await model.tell_once(f"{refusal}. Its context may be full, so that agent hands over.")
        model.too_large[self._number] = length
        refused = sum(each > model.largest_accepted for each in model.too_large.values())
        is_size = refused > 1 and self._longest_prompt
        return ContextFullError(self._longest_prompt if is_size else model.info.context)

    def _dropped_messages(self, reply: Reply) -> bool:
        """Whether the prompt size that the server reports has stopped growing.

        A template may drop earlier thinking, so that much is allowed for.
        """
        prompt, longest = reply.usage.input_tokens, self._longest_prompt
        dropped = self._first_prompt < longest and prompt + self._thinking_bytes <= longest
        self._first_prompt = self._first_prompt or prompt
        self._longest_prompt = max(longest, prompt)
        self._thinking_bytes += len(reply.thinking.encode())
        return dropped


@contextlib.asynccontextmanager
async def open_server(config: RunConfig, emit: events.Emit) -> AsyncIterator[ServerModel]:
    async with http_client(config.request) as client:
        yield ServerModel(client, config, await describe_server(config, all_needed=False), emit)


def _settings(config: RunConfig) -> dict[str, Any]:
    """Only what the user set, since some servers refuse fields that they do not know."""
    settings = config.sampling.model_dump(exclude_none=True)
    if config.effort:
        settings["reasoning_effort"] = config.effort
    if config.thinking_tokens is not None:  # The first is llama-server's name, the second vLLM's.
        for name in ("thinking_budget_tokens", "thinking_token_budget"):
            settings[name] = config.thinking_tokens
    return settings
