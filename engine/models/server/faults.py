"""What a server's error means. The patterns are from llama-server, vLLM and Ollama."""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Iterator
from typing import Any, Literal

import httpx

from teamrace.engine.models.protocol import ContextFullError, RequestFailedError
from teamrace.verifiers.common.api_key import VARIABLE, without_key
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten, storable

Kind = Literal["down", "busy", "slow", "failed", "refused"]

# llama-server's cache is shared, and when it fills, every running request gets the first of these.
_BUSY = re.compile(r"context size has been exceeded|server busy|overloaded", re.IGNORECASE)
_CONTEXT_FULL = re.compile(
    r"exceed_context_size|context[ _](length|size|window)|maximum model length", re.IGNORECASE
)
_CONTEXT_SIZE = re.compile(
    r'(?:"n_ctx":|context (?:length|size) (?:is (?:only )?|\()|model length of) *(\d{1,9})\b'
)
_NO_CREDIT = re.compile("insufficient_quota")
_FIXES = {
    401: f"Put its key in {VARIABLE}.",
    402: "Add credit to its account.",
    403: f"Put its key in {VARIABLE}.",
    404: "Check --model, and that the URL ends in /v1.",
    429: "Add credit to its account.",
    503: "Wait until it has loaded its model.",
}


class ServerFaultError(Exception):
    """A failure that another attempt, or another server, may not have."""

    def __init__(self, kind: Kind, reason: str, wait: float = 0, complaint: str = "") -> None:
        super().__init__(storable(without_key(reason)))
        self.kind = kind
        self.wait = wait
        """The seconds that the server asked for."""
        self.complaint = complaint or reason
        """All that the server said, which may name the field that it refuses."""


class RefusedRequestError(RequestFailedError):
    """A server that answers others refuses this request, for a reason that we do not know."""


def fault_of(url: str, response: httpx.Response) -> Exception:
    """The error to raise for an error response whose body has been read."""
    status, text = response.status_code, response.text
    if status in (401, 402, 403, 404) or _NO_CREDIT.search(text):
        return refusal(url, response)
    reason = _complaint(response)
    wait = _retry_after(response.headers.get("retry-after", ""))
    if status in (408, 429):
        if wait >= 1:
            reason += f", wait {wait:.0f} s"
        return ServerFaultError("busy", reason, wait)
    if status in (502, 503, 504) and not _BUSY.search(text):
        return ServerFaultError("down", reason, wait)
    return fault_in(text, reason, "failed" if response.is_server_error else "refused")


def fault_in(body: str, reason: str, otherwise: Kind) -> Exception:
    """The same errors can also come within a stream that began well."""
    if _BUSY.search(body):
        return ServerFaultError("busy", reason)
    if _CONTEXT_FULL.search(body):
        size = _CONTEXT_SIZE.search(body)
        return ContextFullError(int(size[1]) if size else None)
    return ServerFaultError(otherwise, reason, complaint=_words_of(body))


def _words_of(body: str) -> str:
    """The texts in an error's JSON. Its numbers, and the request if it is echoed, are left out."""

    def texts(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from texts([item for key, item in value.items() if key not in ("input", "code")])
        elif isinstance(value, list):
            for item in value:
                yield from texts(item)

    with contextlib.suppress(ValueError, RecursionError):
        return " ".join(texts(json.loads(body)))
    return body


def refusal(url: str, response: httpx.Response) -> UserError:
    fix = _FIXES.get(response.status_code, "Check the model's settings, and that it takes tools.")
    return UserError(f"The server at {url} refused: {_complaint(response)}.", fix)


def json_of(response: httpx.Response) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        match json.loads(response.content):
            case dict() as body:
                return body
            case [dict() as body]:  # Some servers put an error in a list.
                return body
    return {}


def message_of(error: object) -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    return shorten(storable(without_key(" ".join(str(message).split()))), 300).rstrip(".")


def _complaint(response: httpx.Response) -> str:
    message = message_of(json_of(response).get("error", response.text))
    return f"HTTP {response.status_code}, {message}".rstrip(", ")


def _retry_after(header: str) -> float:
    with contextlib.suppress(ValueError):
        return (
            float(header)
            if re.fullmatch(r"[\d.]+", header)
            else email.utils.parsedate_to_datetime(header).timestamp() - time.time()
        )
    return 0
