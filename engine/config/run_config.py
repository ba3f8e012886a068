"""A run's settings. Flags, config keys, form fields and the reference all follow from here."""

import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    Field,
    model_validator,
)

from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.config.target import Target
from teamrace.engine.config.team_shapes import (
    Arm,
    Arms,
    TeamGroup,
    TeamSpec,
    guided_size,
    interleaved,
    split,
    variant_of,
)
from teamrace.engine.config.value_types import (
    Amount,
    BrokerUrl,
    CacheLayout,
    CacheType,
    Count,
    Counts,
    Duration,
    Effort,
    Harness,
    Prices,
    RayAddress,
    RequestChanges,
    Sampling,
    Servers,
    Size,
)
from teamrace.engine.units import format_duration, parse_duration
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.verifiers.common.setting import Setting
from teamrace.verifiers.common.toml_file import ANY_CASE, ONE_OR_MORE

MAX_AGENTS = 10_000
MAX_ROUNDS = 100
DEFAULT_SECONDS = 3600
DEFAULT_PATIENCES = 10
"""With a patience and no budget, a run may last this many times that patience."""


class RunConfig(TaskChoice):
    teams: Annotated[
        Count | None, Setting("teams", "How many teams. By default, 2.", "K", label="Teams")
    ] = None
    team_size: Annotated[
        Count | None,
        Setting(
            "teams",
            "Agents in each team, or auto. By default, 3.",
            "M",
            label="Team size",
            hint="a number, or auto",
        ),
    ] = None
    team: Annotated[
        list[TeamGroup], Setting("teams", "Tables for teams that differ.", flag="")
    ] = []
    agent_count: Annotated[
        Count | None,
        Setting(
            "teams",
            "The agents to split into teams, or those of each arm.",
            "B",
            label="Agents an arm",
        ),
    ] = Field(None, validation_alias=AliasChoices("agents", "agent_count"))
    auto_size: bool = False
    """This is how `team_size = "auto"` is held. It is no setting of its own."""
    instructions: Annotated[
        str,
        Setting(
            "model",
            "Added to every agent's prompt.",
            "TEXT",
            label="Instructions",
            hint="added to the prompt",
        ),
    ] = ""
    cull: Annotated[
        bool, Setting("teams", "Stop trailing teams, and give their budget to the leaders.")
    ] = False
    rounds: Annotated[
        Count,
        Setting(
            "teams",
            "Split the budget into this many rounds. Each starts afresh from the best so far.",
            "N",
            label="Rounds",
            hint="1",
        ),
    ] = 1
    harness: Annotated[
        Harness,
        Setting("model", "Each agent's program: builtin, codex or pi.", "NAME", label="Harness"),
    ] = "builtin"
    harness_command: Annotated[
        str,
        Setting(
            "model",
            "Or any program that speaks the chat API.",
            "COMMAND",
            label="Own harness",
            hint="any chat API program",
        ),
    ] = ""
    notify: Annotated[
        bool, Setting("model", "Tell agents of unread posts, and of their team's best.")
    ] = False
    redirect: Annotated[
        bool, Setting("model", "Ask an agent whose best has stalled to change course.")
    ] = False

    team_sizes: Annotated[
        Counts,
        Setting(
            "comparison",
            "By default: solo, small teams, and one team.",
            "1,5,10",
            label="Compare sizes",
            hint="sizes, as 1,4,12",
        ),
    ] = []
    arm: Annotated[
        Arms,
        Setting(
            "comparison",
            "A further arm. Also: against-herding, notify, redirect, rounds, harness, model, "
            "server, count, input, cached, output.",
            "size=5,manager",
            many=True,
        ),
    ] = []
    repeats: Annotated[
        Count,
        Setting(
            "comparison",
            "How many times each arm races. By default, once.",
            "N",
            label="Repeats",
            hint="1",
        ),
    ] = 1

    agent_turns: Annotated[
        Count | None,
        Setting(
            "budget",
            "Budget: model replies for each agent.",
            "N",
            label="Agent turns",
            hint="no limit",
        ),
    ] = None
    agent_tokens: Annotated[
        Count | None,
        Setting(
            "budget",
            "Budget: output tokens for each agent.",
            "N",
            label="Agent tokens",
            hint="no limit",
        ),
    ] = None
    time: Annotated[
        Duration | None,
        Setting(
            "budget",
            "Budget: time, as 90s, 45m or 12h. With none, 1h.",
            "12h",
            label="Time",
            hint="1h, if no other budget",
        ),
    ] = None
    dollars: Annotated[
        Annotated[Amount, Field(gt=0)] | None,
        Setting(
            "budget", "Budget: dollars for the whole run.", "D", label="Dollars", hint="no limit"
        ),
    ] = None
    prices: Prices = Prices()
    target: Annotated[
        Target | None,
        Setting(
            "budget",
            "Finish at this score, or at a gain such as 2x.",
            "SCORE",
            label="Target",
            hint="a score, or a gain: 2x",
        ),
    ] = None
    patience: Annotated[
        Duration | None,
        Setting(
            "budget",
            "Finish after this long with no new best.",
            "2h",
            label="Patience",
            hint="time with no new best",
        ),
    ] = None

    model: Annotated[
        str | None,
        Setting("machine", "A preset, FILE.gguf or hf:OWNER/REPO:QUANT.", "NAME", label="Model"),
    ] = None
    server: Annotated[
        Servers,
        Setting(
            "machine",
            "An OpenAI-style server.",
            "URL",
            many=True,
            label="Server",
            hint="http://HOST:PORT/v1",
        ),
    ] = []
    server_timeout: Annotated[
        Duration, Setting("machine", "The longest silence in one request.", "10m")
    ] = 600
    server_patience: Annotated[
        Duration, Setting("machine", "How long servers may keep failing.", "5m")
    ] = 300
    context: Annotated[
        Annotated[int, Field(ge=1024)] | None, Setting("machine", "Each agent's context.", "TOKENS")
    ] = None
    reasoning_effort: Annotated[
        Annotated[Effort, ANY_CASE] | None,
        Setting("model", "none, low, medium, high or xhigh.", "LEVEL", label="Reasoning"),
    ] = None
    thinking_tokens: Annotated[
        Annotated[int, Field(ge=0)] | None,
        Setting("model", "A cap on the thinking in one reply.", "N"),
    ] = None
    sampling: Sampling = Sampling()
    request: RequestChanges = RequestChanges()
    tool_calls: Annotated[
        Literal["auto", "free", "constrained"],
        ANY_CASE,
        Setting("model", "auto, free or constrained (by a grammar).", "HOW"),
    ] = "auto"

    loaded: Annotated[
        Count | None, Setting("machine", "The most agents in the model at once.", "N")
    ] = None
    threads: Annotated[
        Annotated[Count, Field(le=512)] | None,
        Setting("machine", "CPU threads for the model.", "N"),
    ] = None
    reserve_vram: Annotated[Size, Setting("machine", "GPU memory to leave free.", "2G")] = 0
    host_cache: Annotated[
        Size | None, Setting("machine", "Host memory for waiting agents' cache.", "8G")
    ] = None
    disk_cache: Annotated[
        Size | None, Setting("machine", "Disk for the cache that memory cannot hold.", "100G")
    ] = None
    cache_type: Annotated[
        Annotated[CacheType, ANY_CASE] | None,
        Setting("machine", "f16, q8_0 or q4_0, from exact to small.", "TYPE"),
    ] = None
    cache_layout: Annotated[
        Annotated[CacheLayout, ANY_CASE] | None,
        Setting("machine", "shared by the loaded agents, or separate.", "HOW"),
    ] = None
    draft: Annotated[
        Literal["auto", "off"],
        ANY_CASE,
        Setting("machine", "auto or off: the draft head, for one or two agents.", "HOW"),
    ] = "auto"

    seed: Annotated[int, Setting("model", "Seeds every agent's sampling.", "N")] = Field(
        default_factory=lambda: secrets.randbelow(1 << 31)
    )
    broker: Annotated[
        BrokerUrl | None, Setting("machine", "Use this MQTT broker.", "mqtt://HOST:PORT")
    ] = None
    ray: Annotated[
        RayAddress | None,
        Setting("machine", "Spread teams over this Ray cluster, or local.", "ADDRESS"),
    ] = None
    node_teams: Annotated[
        Count | None, Setting("machine", "With Ray: the most teams on a node or GPU.", "N")
    ] = None
    sandbox: Annotated[
        bool, Setting("run", "The flag runs agents' code unprotected.", flag="--no-sandbox")
    ] = True
    review: Annotated[
        bool,
        Setting(
            "run",
            "Repository: the flag skips the model's reading of the finalists' patches.",
            flag="--no-review",
            label="Review",
        ),
    ] = True
    alert: Annotated[
        list[str],
        ONE_OR_MORE,
        Setting("run", "Send news of the run to this Apprise URL.", "URL", many=True),
    ] = Field([], repr=False)
    debug: Annotated[bool, Setting("run", "Start paused.", flag="")] = False
    label: Annotated[
        str,
        Field(max_length=60),
        Setting("run", "A note that every screen of the run shows.", "TEXT", flag=""),
    ] = ""

    @model_validator(mode="before")
    @classmethod
    def _read_auto(cls, values: Any) -> Any:
        is_auto = (
            isinstance(values, dict) and str(values.get("team_size")).strip().lower() == "auto"
        )
        return values | {"team_size": None, "auto_size": True} if is_auto else values

    @model_validator(mode="after")
    def _shape_is_possible(self) -> Self:
        shaped = self.teams or self.team_size or self.auto_size
        if self.team and shaped:
            raise ValueError("Use either [[team]] tables or teams and team_size, not both")
        if self.is_comparison and (shaped or self.cull or not self.agent_count):
            raise ValueError(
                "A comparison takes agents and team_sizes, and no teams, team_size or cull"
            )
        if self.is_comparison and (self.target or self.patience):
            raise ValueError("Arms must spend equal budgets, so they take no target or patience")
        if self.harness != "builtin" and self.harness_command:
            raise ValueError("Give either a harness or a harness command, not both")
        if self.teams and self.agent_count:
            raise ValueError("Give either teams or agents, not both")
        arms = len({*self.team_sizes}) + len(self.arm)
        asked = arms * self.repeats * (self.agent_count or 0)
        if asked <= MAX_AGENTS:  # Counting them exactly lays out every team.
            asked = self.agents
        if asked > MAX_AGENTS:
            raise ValueError(f"They ask for {asked:,} agents; the limit is {MAX_AGENTS:,}")
        if self.team_size and self.agent_count and self.agent_count % self.team_size:
            raise ValueError(f"Teams of {self.team_size} cannot make {self.agent_count} agents")
        if any(group.manager and group.size < 2 for group in self.groups):
            raise ValueError("A manager needs a team of 2 or more")
        if any(group.prices and group.prices.gpu_hour for group in self.groups):
            raise ValueError("Only the run's own model can have a gpu_hour price")
        is_priced = (self.dollars or self.prices.gpu_hour) and not (
            self.agent_turns or self.agent_tokens
        )
        if any(arm.own_model for arm in self.arm) and not is_priced:
            raise ValueError(
                "Another model races at equal dollars. Give those, and no turns or tokens"
            )
        return self

    @model_validator(mode="after")
    def _rounds_are_possible(self) -> Self:
        for group in self.groups:
            rounds = group.rounds or self.rounds
            turns = group.agent_turns or self.agent_turns
            if rounds > MAX_ROUNDS:
                raise ValueError(f"They ask for {rounds:,} rounds; the limit is {MAX_ROUNDS}")
            if turns and turns < rounds:
                raise ValueError(f"{rounds} rounds need at least {rounds} turns an agent")
        return self

    @property
    def most_rounds(self) -> int:
        return max(group.rounds or self.rounds for group in self.groups)

    @property
    def effort(self) -> Effort | None:
        """The reasoning effort. A cap of no tokens turns thinking off."""
        return "none" if self.thinking_tokens == 0 else self.reasoning_effort

    @property
    def model_is_here(self) -> bool:
        return not self.server and self.ray in (None, "local")

    @property
    def is_comparison(self) -> bool:
        return bool(self.team_sizes or self.arm)

    @property
    def groups(self) -> list[TeamGroup]:
        if self.team:
            return self.team
        if self.is_comparison:
            plain = [Arm(size=size) for size in sorted({*self.team_sizes})]
            return interleaved(plain + self.arm, self.agent_count or 1, self.repeats)
        if self.agent_count:
            return split(self.agent_count, self.team_size or guided_size(self.agent_count))
        return [TeamGroup(size=self.team_size or 3, count=self.teams or 2)]

    @property
    def agents(self) -> int:
        return sum(group.size * group.count for group in self.groups)

    @property
    def specs(self) -> list[TeamSpec]:
        groups, share = self.groups, self._dollars_an_agent()
        rate = (
            self.prices.gpu_hour / 3600 / self._worth(on_own_model=False)
            if self.prices.gpu_hour
            else 0
        )
        return [spec for group in groups for spec in [self._spec(group, share, rate)] * group.count]

    @property
    def seconds(self) -> float | None:
        """The time budget. A run with a team that has no other budget gets an hour.

        With `gpu_hour`, a dollar budget becomes a time limit: $9 at $4.50 an hour is two hours.
        """
        if self.prices.gpu_hour and self.dollars:
            paid = (
                self.dollars
                * self._worth(on_own_model=False)
                / self._worth()
                / self.prices.gpu_hour
                * 3600
            )
            return min(paid, self.time or paid)
        if self.time or self.dollars or self.agent_turns or self.agent_tokens:
            return self.time
        is_bounded = all(group.agent_turns or group.agent_tokens for group in self.groups)
        return (
            None if is_bounded else max(DEFAULT_SECONDS, DEFAULT_PATIENCES * (self.patience or 0))
        )

    def by_model(self) -> dict[str, Self]:
        """For each model, a config of its teams alone. The key of the run's own is empty."""
        groups: dict[str, list[TeamGroup]] = {"": []}
        for group in sorted(self.groups, key=lambda group: group.own_model):
            groups.setdefault(group.own_model, []).append(group)
        configs = {"": self.model_copy(update={"team": groups.pop("")})}
        for key, teams in groups.items():
            own: dict[str, Any] = {
                "model": teams[0].model,
                "server": teams[0].server or self.server,
            }
            own_request = {"request": RequestChanges()} if teams[0].server else {}
            configs[key] = self.model_copy(
                update=own | own_request | {"team": teams, "context": None}
            )
        return configs

    def without_secrets(self) -> Self:
        broker = self.broker and str(BrokerAddress.parse(self.broker))
        return self.model_copy(update={"broker": broker, "alert": []})

    def secret_settings(self) -> dict[str, Any]:
        """The settings that are not stored whole, and so must be given to each engine."""
        return self.model_dump(include={"broker", "alert"}, exclude_defaults=True)

    def as_settings(self) -> dict[str, Any]:
        """What a user would write to get this config, with a new seed and no password.

        What its task was allowed is left out, since that was for this run alone.
        """
        settings = self.without_secrets().model_dump(
            mode="json",
            exclude_defaults=True,
            exclude={"seed", "debug", "limits", "trust", "allowed", "drafting", "parts"},
        )
        if limits := self.limits.model_dump():
            settings["limits"] = limits
        if agents := settings.pop("agent_count", None):
            settings["agents"] = agents
        if settings.pop("auto_size", False):
            settings["team_size"] = "auto"
        if self.is_comparison:
            settings.pop("team", None)
        elif len(self.team) == 1 and self.team[0] == TeamGroup(
            size=self.team[0].size, count=self.team[0].count
        ):
            del settings["team"]
            settings |= {"teams": self.team[0].count, "team_size": self.team[0].size}
        for key in settings.keys() & {"time", "patience", "server_timeout", "server_patience"}:
            text = format_duration(settings[key])
            settings[key] = text if parse_duration(text) == settings[key] else settings[key]
        return settings

    def _worth(self, *, on_own_model: bool | None = None) -> float:
        groups = (g for g in self.groups if on_own_model in (None, bool(g.own_model)))
        return sum(group.agents_worth * group.count for group in groups) or 1

    def _dollars_an_agent(self) -> float | None:
        if self.prices.gpu_hour:  # What an agent on the GPU will have cost.
            hours = (self.seconds or 0) / 3600
            return hours * self.prices.gpu_hour / self._worth(on_own_model=False) or None
        return self.dollars and self.dollars / self._worth()

    def _spec(self, group: TeamGroup, dollars: float | None, rate: float) -> TeamSpec:
        by_the_hour = rate and not group.own_model
        return TeamSpec(
            size=group.size,
            instructions=self.instructions if group.instructions is None else group.instructions,
            turns=group.agent_turns or self.agent_turns,
            tokens=group.agent_tokens or self.agent_tokens,
            dollars=None
            if by_the_hour or not dollars
            else dollars * group.agents_worth / group.size,
            manager=group.manager,
            against_herding=group.against_herding,
            notify=group.notify or self.notify,
            redirect=group.redirect or self.redirect,
            rounds=group.rounds or self.rounds,
            harness=group.harness or self.harness,
            harness_command=group.harness_command
            or ("" if group.harness else self.harness_command),
            own_model=group.own_model,
            prices=Prices(input=0, cached=0, output=0) if by_the_hour else group.prices,
            dollars_a_second=rate if by_the_hour else 0,
            weight=group.weight,
            variant=variant_of(group),
        )
