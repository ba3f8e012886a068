"""A model behind the OpenAI chat API: llama-server, vLLM, Ollama or a hosted one."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import time
from collections.abc import AsyncIterator
from typing import Any

import httpx

from teamrace.engine import prompts
from teamrace.engine.config import RunConfig
from teamrace.engine.models.local.grammar import call_schema
from teamrace.engine.models.protocol import (
    TOO_SMALL,
    Brief,
    ContextFullError,
    Input,
    ModelInfo,
    OnText,
    Reply,
    Request,
    Speaker,
    is_constrained,
)
from teamrace.engine.models.server.completion import Completion, ServerReportedError
from teamrace.engine.record import events
from teamrace.verifiers.errors import UserError
from teamrace.verifiers.text import shorten

DEFAULT_CONTEXT = 32_768
PATIENCE_SECONDS = 300
"""How long a server may keep failing before the run does."""

_TIMEOUT = httpx.Timeout(1800, connect=10, pool=None)  # A request may wait long in a queue.
_CONTEXT_FULL = re.compile(r"exceed_context_size|context[ _](length|size|window)", re.IGNORECASE)
_BUSY = (408, 429)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class ServerModel:
    def __init__(
        self, client: httpx.AsyncClient, config: RunConfig, info: ModelInfo, emit: events.Emit
    ) -> None:
        self.info = info
        self._client = client
        self._config = config
        self._emit = emit
        self._urls = itertools.cycle(config.server)
        self._homes: dict[Speaker, str] = {}
        self._failing: set[str] = set()
        self._warned_of_timing = False

    def open(self, brief: Brief, speaker: Speaker) -> "ServerConversation":
        if speaker not in self._homes:  # An agent stays on one server, which holds its cache.
            self._homes[speaker] = next(self._urls)
        return ServerConversation(self, self._homes[speaker], brief)

    @contextlib.asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """A server cannot be paused, and waiting out its replies would leave it idle for most of
        the run."""
        is_here = any(httpx.URL(url).host in _THIS_MACHINE for url in self._config.server)
        if is_here and not self._warned_of_timing:
            self._warned_of_timing = True
            text = "The server goes on while answers are timed, which can add noise."
            await self._emit(events.Notice(text=text))
        yield

    async def complete(self, url: str, body: dict[str, Any], on_text: OnText) -> Completion:
        """Failed attempts cost no budget."""
        body = {"model": self.info.name, **_settings(self._config), **body}
        delay, failing_since = 0.25, None
        while True:
            try:
                completion = await self._attempt(url, body, on_text)
                if url in self._failing:
                    self._failing.remove(url)
                    await self._emit(events.Notice(text=f"{url} answers again."))
                return completion
            except (httpx.HTTPError, ServerReportedError) as error:
                reason = _without_key(str(error) or type(error).__name__)
            failing_since = failing_since or time.monotonic()
            if time.monotonic() - failing_since > PATIENCE_SECONDS:
                raise UserError(f"The server at {url} keeps failing: {reason}.", "Check its log.")
            if url not in self._failing:
                self._failing.add(url)
                await self._emit(events.Notice(text=f"{url} failed ({reason}). Trying again."))
            await asyncio.sleep(delay)
            delay = min(30, 2 * delay)

    async def _attempt(self, url: str, body: dict[str, Any], on_text: OnText) -> Completion:
        async with self._client.stream("POST", f"{url}/chat/completions", json=body) as response:
            if response.is_error:
                await response.aread()
                if response.is_server_error or response.status_code in _BUSY:
                    raise ServerReportedError(_complaint(response))
                if _CONTEXT_FULL.search(response.text):
                    raise ContextFullError
                raise _refusal(url, response)
            completion = Completion(on_text)
            if "json" in response.headers.get("content-type", ""):
                completion.add(await response.aread())
            else:
                async for line in _lines(response):
                    if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                        completion.add(line[5:])
        if not completion.finish_reason:
            raise ServerReportedError("the reply was cut short")
        return completion


class ServerConversation:
    def __init__(self, model: ServerModel, url: str, brief: Brief) -> None:
        self._model = model
        self._url = url
        # Constrained calls travel as plain text, since small models' templates lack tools.
        self._plain = model.info.constrained
        self._tools = [] if self._plain else [tool.as_openai() for tool in brief.tools]
        system = brief.system
        if self._plain:
            system = prompts.render("tools", system=system, tools=brief.tools)
        self._messages: list[dict[str, Any]] = [{"role": "system", "content": system}]
        self._server_calls: set[str] = set()

    async def reply(self, request: Request, on_text: OnText) -> Reply:
        messages = self._messages + [self._message(item) for item in request.inputs]
        body: dict[str, Any] = {
            "messages": messages,
            "max_tokens": request.max_tokens,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self._tools:
            body["tools"] = self._tools
        if request.must_call:
            schema = {"anyOf": [call_schema(tool) for tool in request.must_call]}
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "tool_call", "schema": schema},
            }
        completion = await self._model.complete(self._url, body, on_text)
        reply = completion.reply(messages, is_bare_call=bool(request.must_call))
        self._messages = [*messages, completion.as_message(reply)]
        self._server_calls = {call["id"] for call in self._messages[-1].get("tool_calls", ())}
        return reply

    def close(self) -> None:
        self._messages.clear()

    def _message(self, item: Input) -> dict[str, Any]:
        """Servers refuse a tool result for a call that they did not parse themselves."""
        if item.call and item.call.id in self._server_calls:
            return {"role": "tool", "tool_call_id": item.call.id, "content": item.text}
        return {"role": "user", "content": item.text}


@contextlib.asynccontextmanager
async def open_server(config: RunConfig, emit: events.Emit) -> AsyncIterator[ServerModel]:
    async with _client() as client:
        yield ServerModel(client, config, await describe_server(config), emit)


async def describe_server(config: RunConfig) -> ModelInfo:
    """Check that every server answers, and learn what it serves."""
    async with _client() as client:
        found = [await _describe(client, url, config) for url in config.server]
    return min(found, key=lambda info: info.context)


async def _describe(client: httpx.AsyncClient, url: str, config: RunConfig) -> ModelInfo:
    try:
        response = await client.get(f"{url}/models", timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"No server answers at {url} ({str(error) or type(error).__name__}).",
            "Start it, or check the host and port.",
        ) from None
    # A server need not list its models, if the user names one.
    if response.status_code in (401, 403, 503) or (response.is_error and not config.model):
        raise _refusal(url, response)
    listed = _json(response).get("data")
    models = {m["id"]: m for m in listed or () if isinstance(m, dict) and "id" in m}
    if not config.model and len(models) != 1:
        fix = f"Choose with --model: {shorten(', '.join(models), 300)}." if models else ""
        raise UserError(
            f"The server at {url} lists {len(models)} models.",
            fix or "Check that the URL ends in /v1, and name the model with --model.",
        )
    name = config.model or next(iter(models))
    model = models.get(name) or (next(iter(models.values())) if len(models) == 1 else {})
    limit = model.get("max_model_len") or model.get("context_length")
    if model.get("owned_by") == "llamacpp":
        with contextlib.suppress(httpx.HTTPError, LookupError):
            props = await client.get(f"{url.removesuffix('/v1')}/props", timeout=10)
            limit = _json(props)["default_generation_settings"]["n_ctx"]
    parameters = (model.get("meta") or {}).get("n_params")
    return ModelInfo(
        name=name,
        device="server",
        context=min(filter(None, [config.context, limit]), default=DEFAULT_CONTEXT),
        constrained=is_constrained(config.tool_calls, parameters),
        warnings=[TOO_SMALL] if is_constrained("auto", parameters) else [],
    )


def _client() -> httpx.AsyncClient:
    key = os.environ.get("TEAMRACE_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UserError("TEAMRACE_API_KEY holds a character that no key has.", "Copy it again.")
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)  # Idle ones break.
    return httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=_TIMEOUT,
        limits=limits,
        mounts={"all://localhost": None, "all://127.0.0.1": None},  # Never through a proxy.
    )


def _settings(config: RunConfig) -> dict[str, Any]:
    """Only what the user set, since some servers refuse fields that they do not know."""
    settings = config.sampling.model_dump(exclude_none=True)
    if config.reasoning_effort:
        settings["reasoning_effort"] = config.reasoning_effort
    if config.thinking_tokens is not None:
        settings["thinking_budget_tokens"] = config.thinking_tokens
    return settings


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's own splitter also breaks at U+2028, which JSON may hold unescaped."""
    rest = b""
    async for data in response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield line
    yield rest


def _json(response: httpx.Response) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(body := json.loads(response.content), dict):
            return body
    return {}


def _complaint(response: httpx.Response) -> str:
    error = _json(response).get("error", response.text)
    message = error.get("message", error) if isinstance(error, dict) else error
    text = shorten(_without_key(" ".join(str(message).split())), 300)
    return f"HTTP {response.status_code}, {text}".rstrip("., ")


def _refusal(url: str, response: httpx.Response) -> UserError:
    fixes = {
        401: "Put its key in TEAMRACE_API_KEY.",
        403: "Put its key in TEAMRACE_API_KEY.",
        404: "Check --model, and that the URL ends in /v1.",
        503: "Wait until it has loaded its model.",
    }
    fix = fixes.get(response.status_code, "Check the model's settings, and that it takes tools.")
    return UserError(f"The server at {url} refused: {_complaint(response)}.", fix)


def _without_key(text: str) -> str:
    key = os.environ.get("TEAMRACE_API_KEY", "").strip()
    return text.replace(key, "…") if key else text
