"""Ask a server what it serves."""

import contextlib
import re
from typing import Any

import httpx

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.value_types import RequestChanges
from teamrace.engine.models.protocol import TOO_SMALL, ModelInfo, is_constrained
from teamrace.engine.models.server.faults import json_of, refusal
from teamrace.verifiers.common.api_key import VARIABLE, api_key
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten

DEFAULT_CONTEXT = 32_768


async def describe_server(config: RunConfig, *, all_needed: bool = True) -> ModelInfo:
    """Learn what the servers serve. With `all_needed` off, one that answers is enough."""
    found, errors = [], []
    async with http_client(config.request) as client:
        for url in config.server:
            try:
                found.append(await _describe(client, url, config))
            except UserError as error:
                errors.append(error)
    if errors and (all_needed or not found):
        raise errors[0]
    return min(found, key=lambda info: info.context)


async def _describe(client: httpx.AsyncClient, url: str, config: RunConfig) -> ModelInfo:
    try:
        response = await client.get(endpoint(url, "models"), timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"No server answers at {url} ({str(error) or type(error).__name__}).",
            "Start it, or check the host and port.",
        ) from None
    # If the user names a model, a server need not list them, or take the same key for that.
    if response.status_code == 503 or (response.is_error and not config.model):
        raise refusal(url, response)
    listed = json_of(response).get("data")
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
            props = await client.get(endpoint(url, "../props"), timeout=10)
            limit = json_of(props)["default_generation_settings"]["n_ctx"]
    parameters = (model.get("meta") or {}).get("n_params")
    if not limit:
        with contextlib.suppress(httpx.HTTPError, LookupError, TypeError, ValueError):
            limit, parameters = await _ask_ollama(client, url, name)
    return ModelInfo(
        name=name,
        device="server",
        context=min(filter(None, [config.context, limit]), default=DEFAULT_CONTEXT),
        constrained=is_constrained(config.tool_calls, parameters),
        parameters=parameters,
        warnings=[TOO_SMALL] if is_constrained("auto", parameters) else [],
    )


async def _ask_ollama(client: httpx.AsyncClient, url: str, name: str) -> tuple[int, int | None]:
    """It drops old messages without a word, and tells its context only of a model that is loaded.

    Raises a LookupError for any other server.
    """

    async def loaded() -> dict[str, Any]:
        models = json_of(await client.get(endpoint(url, "../api/ps"), timeout=10))["models"]
        return next((m for m in models if m["name"] in (name, f"{name}:latest")), {})

    if not await loaded():  # With no prompt, this only loads it.
        await client.post(endpoint(url, "../api/generate"), json={"model": name}, timeout=600)
    model = await loaded()
    size = re.fullmatch(r"([\d.]+)([MB])", model.get("details", {}).get("parameter_size", ""))
    parameters = int(float(size[1]) * {"M": 1e6, "B": 1e9}[size[2]]) if size else None
    return int(model["context_length"]), parameters


def endpoint(url: str, path: str) -> httpx.URL:
    """A path below a server's URL, or with `../`, beside its `/v1`. The URL's query is kept."""
    base = httpx.URL(url)
    folder = base.path.removesuffix("/v1") if path.startswith("../") else base.path
    return base.copy_with(path=f"{folder}/{path.removeprefix('../')}")


def http_client(changes: RequestChanges | None = None) -> httpx.AsyncClient:
    key, changes = api_key(), changes or RequestChanges()
    if not (key.isascii() and key.isprintable()):
        raise UserError("TEAMRACE_API_KEY holds a character that no key has.", "Copy it again.")
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)  # Idle ones break.
    client = httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        limits=limits,
        mounts={"all://localhost": None, "all://127.0.0.1": None},  # Never through a proxy.
    )
    for name, value in changes.headers.items():
        client.headers[name] = value.replace(f"${VARIABLE}", key).strip()
    for name in filter(str.isascii, changes.remove):
        client.headers.pop(name, None)
    return client
