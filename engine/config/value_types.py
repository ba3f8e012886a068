"""The kinds of value that a run's settings take."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
)

from teamrace.engine.config.broker_address import BrokerAddress, split_url
from teamrace.engine.units import parse_duration, parse_size
from teamrace.verifiers.common.api_key import VARIABLE, holds_key
from teamrace.verifiers.common.redaction import names_a_secret
from teamrace.verifiers.common.setting import Setting
from teamrace.verifiers.common.toml_file import ANY_CASE, ONE_OR_MORE


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It must be a number")
    return value


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _server_url(url: str) -> str:
    parts = split_url(url, ("http", "https"), "http://HOST:PORT/v1")
    names = [name for name, _ in parse_qsl(parts.query)]
    if parts.username or parts.password or any(map(names_a_secret, names)) or holds_key(url):
        raise ValueError("A run stores this URL, so put the key in TEAMRACE_API_KEY instead")
    return parts._replace(path=parts.path.rstrip("/") or "/v1").geturl()


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch("[ -~]*", value):
            raise ValueError("A header is a name of letters and dashes, and one line of ASCII")
        if holds_key(value) or (names_a_secret(name) and f"${VARIABLE}" not in value):
            raise ValueError(f"A run stores its headers, so write the key as ${VARIABLE}")
    return headers


def _removable(names: list[str]) -> list[str]:
    if "messages" in names:
        raise ValueError("A request needs its messages")
    return names


def _broker_url(url: str) -> str:
    BrokerAddress.parse(url)
    return url


def _ray_address(address: str) -> str:
    address = address.strip()
    if address.lower() in ("local", "auto"):
        return address.lower()
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 1 << 16:
        raise ValueError("Write local, or the HOST:PORT that `ray start --head` printed")
    return address


Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Duration = Annotated[Amount, Field(gt=0), BeforeValidator(_seconds)]
Share = Annotated[Amount, Field(le=1)]
Size = Annotated[int, BeforeValidator(parse_size), PlainSerializer(lambda size: f"{size}B")]
Servers = Annotated[list[Annotated[str, AfterValidator(_server_url)]], ONE_OR_MORE]
BrokerUrl = Annotated[str, AfterValidator(_broker_url)]
RayAddress = Annotated[str, AfterValidator(_ray_address)]
Counts = Annotated[list[Count], BeforeValidator(_listed)]
Effort = Literal["none", "low", "medium", "high", "xhigh"]
Harness = Annotated[Literal["builtin", "codex", "pi"], ANY_CASE]
CacheType = Literal["f16", "q8_0", "q4_0"]
CacheLayout = Literal["shared", "separate"]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Sampling(Table):
    """What is left unset takes the local defaults, or the server's."""

    temperature: Annotated[Amount | None, Setting("model", "Sampling: temperature.", "T")] = None
    top_p: Annotated[
        Share | None, Setting("model", "Sampling: share of probability kept.", "P")
    ] = None
    top_k: Annotated[
        Annotated[int, Field(ge=0, le=1_000_000)] | None,
        Setting("model", "Sampling: candidates kept; 0 keeps all.", "K"),
    ] = None
    min_p: Annotated[
        Share | None, Setting("model", "Sampling: least probability, relative to the top.", "P")
    ] = None
    presence_penalty: Annotated[
        Amount | None, Setting("model", "Sampling: penalty on recent tokens.", "X")
    ] = None


class RequestChanges(Table):
    """What a server needs beyond the usual request."""

    fields: Annotated[
        dict[str, JsonValue],
        Setting("model", "Fields to add to each request to a server.", "TABLE", flag=""),
    ] = {}
    headers: Annotated[
        dict[str, str],
        AfterValidator(_headers),
        Setting("model", f"Headers to add. ${VARIABLE} stands for the key.", "TABLE", flag=""),
    ] = {}
    remove: Annotated[
        list[str],
        ONE_OR_MORE,
        AfterValidator(_removable),
        Setting("model", "Fields and headers to leave out.", "LIST", flag=""),
    ] = []


class Prices(Table):
    """What the model costs, for budgets and reports in dollars."""

    input: Annotated[Amount, Setting("run", "Dollars per million input tokens.", "D", flag="")] = (
        0.25
    )
    cached: Annotated[
        Amount, Setting("run", "Dollars per million cached tokens.", "D", flag="")
    ] = 0.025
    output: Annotated[
        Amount, Setting("run", "Dollars per million output tokens.", "D", flag="")
    ] = 2.5
    gpu_hour: Annotated[
        Annotated[Amount, Field(gt=0)] | None,
        Setting("run", "Dollars an hour for all the GPUs, in place of token prices.", "D"),
    ] = None
