"""The one config behind the flags, the TOML file and the setup form."""

import os
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from teamrace.engine.bus.address import BrokerAddress
from teamrace.engine.units import format_duration, parse_duration, parse_size
from teamrace.tasks.built_in import built_in_names
from teamrace.tasks.choice import TaskChoice
from teamrace.tasks.toml_file import ANY_CASE, ONE_OR_MORE, read_toml, validated

MAX_AGENTS = 10_000
DEFAULT_SECONDS = 3600
BUDGETS = ("agent_turns", "agent_tokens", "time", "dollars")


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It must be a number")
    return value


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _server_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("Write it as http://HOST:PORT/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("A run stores this URL, so put the key in TEAMRACE_API_KEY instead")
    return parts._replace(path=parts.path.rstrip("/") or "/v1").geturl()


def _broker_url(url: str) -> str:
    BrokerAddress.parse(url)
    return url


Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Duration = Annotated[Amount, Field(gt=0), BeforeValidator(_seconds)]
Share = Annotated[Amount, Field(le=1)]
Size = Annotated[int, BeforeValidator(parse_size), PlainSerializer(lambda size: f"{size}B")]
Effort = Literal["none", "low", "medium", "high", "xhigh"]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Sampling(_Table):
    """What is left unset takes the local defaults, or the server's."""

    temperature: Amount | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    min_p: Share | None = None
    presence_penalty: Amount | None = None


class Prices(_Table):
    """Dollars per million tokens."""

    input: Amount = 0.25
    cached: Amount = 0.025
    output: Amount = 2.5


class TeamGroup(_Table):
    """A `[[team]]` table. What it leaves unset comes from the run's own settings."""

    size: Count
    count: Count = 1
    instructions: str | None = None
    agent_turns: Count | None = None
    agent_tokens: Count | None = None


class TeamSpec(_Table):
    """All that one team is told of the run. The budgets are each agent's."""

    size: int
    instructions: str
    turns: int | None
    tokens: int | None
    dollars: float | None


class RunConfig(TaskChoice):
    teams: Count | None = None
    team_size: Count | None = None
    team: list[TeamGroup] = []
    instructions: str = ""

    agent_turns: Count | None = None
    agent_tokens: Count | None = None
    time: Duration | None = None
    dollars: Annotated[Amount, Field(gt=0)] | None = None
    prices: Prices = Prices()

    model: str | None = None
    server: Annotated[list[Annotated[str, AfterValidator(_server_url)]], ONE_OR_MORE] = []
    server_timeout: Duration = 600
    """The longest silence within one request."""
    server_patience: Duration = 300
    """How long all servers may keep failing before the run does."""
    context: Annotated[int, Field(ge=1024)] | None = None
    reasoning_effort: Annotated[Effort, ANY_CASE] | None = None
    thinking_tokens: Annotated[int, Field(ge=0)] | None = None
    sampling: Sampling = Sampling()
    tool_calls: Annotated[Literal["auto", "free", "constrained"], ANY_CASE] = "auto"

    loaded: Count | None = None
    threads: Annotated[Count, Field(le=512)] | None = None
    reserve_vram: Size = 0
    host_cache: Size | None = None
    disk_cache: Size | None = None

    seed: int = Field(default_factory=lambda: secrets.randbelow(1 << 31))
    broker: Annotated[str, AfterValidator(_broker_url)] | None = None
    sandbox: bool = True
    debug: bool = False
    """It starts paused."""
    label: Annotated[str, Field(max_length=60)] = ""
    """Shown on every screen, for what a viewer must know about the run."""

    @model_validator(mode="after")
    def _shape_is_possible(self) -> Self:
        if self.team and (self.teams or self.team_size):
            raise ValueError("Use either [[team]] tables or teams and team_size, not both")
        if self.agents > MAX_AGENTS:
            raise ValueError(f"They ask for {self.agents:,} agents; the limit is {MAX_AGENTS:,}")
        return self

    @property
    def groups(self) -> list[TeamGroup]:
        return self.team or [TeamGroup(size=self.team_size or 3, count=self.teams or 2)]

    @property
    def agents(self) -> int:
        return sum(group.size * group.count for group in self.groups)

    @property
    def specs(self) -> list[TeamSpec]:
        return [spec for group in self.groups for spec in [self._spec(group)] * group.count]

    @property
    def seconds(self) -> float | None:
        """The time budget. A run with a team that has no other budget gets an hour."""
        specs = map(self._spec, self.groups)
        bounded = all(spec.turns or spec.tokens or spec.dollars for spec in specs)
        return self.time or (None if bounded else DEFAULT_SECONDS)

    def without_secrets(self) -> Self:
        broker = self.broker and str(BrokerAddress.parse(self.broker))
        return self.model_copy(update={"broker": broker})

    def as_settings(self) -> dict[str, Any]:
        """What a user would write to get this config, with a new seed and no password."""
        settings = self.without_secrets().model_dump(
            mode="json", exclude_defaults=True, exclude={"seed", "debug", "limits"}
        )
        if limits := self.limits.model_dump():
            settings["limits"] = limits
        if len(self.team) == 1 and self.team[0] == TeamGroup(
            size=self.team[0].size, count=self.team[0].count
        ):
            del settings["team"]
            settings |= {"teams": self.team[0].count, "team_size": self.team[0].size}
        for key in settings.keys() & {"time", "server_timeout", "server_patience"}:
            text = format_duration(settings[key])
            settings[key] = text if parse_duration(text) == settings[key] else settings[key]
        return settings

    def _spec(self, group: TeamGroup) -> TeamSpec:
        return TeamSpec(
            size=group.size,
            instructions=self.instructions if group.instructions is None else group.instructions,
            turns=group.agent_turns or self.agent_turns,
            tokens=group.agent_tokens or self.agent_tokens,
            dollars=self.dollars and self.dollars / self.agents,
        )


def in_words(key: str) -> str:
    """A setting's name, for an error in a form or a command."""
    return key.replace("_", " ").capitalize()


def build_config(
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    file: Path | None = None,
    earlier: RunConfig | None = None,
) -> RunConfig:
    """Settings win over the file, and both over an earlier run's config.

    `name_of` gives a setting's flag or label, for errors.
    """
    values = from_file(file) if file else {}
    if earlier:
        values = _inherited(earlier, {*values, *settings}) | values
    for replaced in {"teams", "team_size"} if "team" in settings else ():
        values.pop(replaced, None)
    for key, value in settings.items():
        both_tables = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if both_tables else value

    def source_of(key: str) -> str:
        table, _, inner = key.partition(".")
        given = table in settings and (not inner or inner in settings[table])
        return name_of(key) if given or not file else f"In {file}, {key}"

    return validated(RunConfig, values, source_of)


def _inherited(earlier: RunConfig, given: set[str]) -> dict[str, Any]:
    """One new budget replaces all the old ones, and likewise for the model."""
    dropped = {"sandbox", "broker"}
    for group in (BUDGETS, ("model", "server", "context")):
        dropped.update(group if given.intersection(group) else ())
    dropped.update(["team"] if given & {"teams", "team_size"} else ())
    dropped.update(["teams", "team_size"] if "team" in given else ())
    return {key: value for key, value in earlier.as_settings().items() if key not in dropped}


def from_file(file: Path) -> dict[str, Any]:
    """Paths in a file are relative to that file."""
    values = read_toml(file)
    for key, is_one in (("task", os.path.isdir), ("model", os.path.isfile)):
        name = values.get(key)
        if isinstance(name, str) and name not in built_in_names() and is_one(file.parent / name):
            values[key] = os.path.abspath(file.parent / name)
    return values
