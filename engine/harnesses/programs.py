"""The outside programs: where they are installed, and how each is set up and started."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import tomli_w

from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.harnesses.codex_patches import APPLY_PATCH, as_command
from teamrace.engine.harnesses.wire_formats import MODEL
from teamrace.engine.models.protocol import Tool, ToolCall
from teamrace.tasks.preparing.user_tools import find_tools
from teamrace.verifiers.common.errors import UserError

_DAY_IN_MS = 86_400_000
"""A request may wait that long for its turn, as during a pause."""
_CODEX_FEATURES = (
    "apps plugins remote_plugin daemon_auto_start daemon_updates api_key_model_discovery "
    "model_catalog_lookup multi_agent goals view_image image_generation sleep_tool tool_suggest "
    "shell_snapshot"
)


@dataclass(frozen=True)
class Start:
    """What one start of a program is given."""

    url: str
    context: int
    message: str
    goes_on: bool
    """Whether it is to resume its last session."""


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    readable: list[Path]
    home_files: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: list[Path] = field(default_factory=list)
    """Files within `readable` that stay hidden."""


class Program:
    """A program of the user's own. It is given a full first message at every start."""

    sessions: ClassVar[str] = ""
    """The pattern, within its home, of the files from which it can resume."""
    speaks_rpc: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    def tools(self, offered: list[Tool]) -> list[Tool]:
        """The tools that the model gets, if the program offers these."""
        return offered

    def own_call(self, call: ToolCall) -> ToolCall:
        """The model's call as the program takes it."""
        return call

    def has_failed(self, result: str) -> bool:
        """Neither API has a field for this, so it can only be read from a result's text."""
        return bool(re.search(r"(?m)^(Process|Command) exited with code (?!0\b)", result))

    def invocation(self, start: Start) -> Invocation:
        tools = find_tools(Path("/"), [self.name], only_named=False, confined=True)
        path = ":".join(map(str, tools.path))
        command = ["bash", "-c", f'PATH="$PATH:$0"; {self.name}', path]
        variables = {"TEAMRACE_MESSAGE": start.message}
        return Invocation(command, tools.readable, {}, variables, tools.secrets)


class NpmProgram(Program):
    package: ClassVar[str]
    tested: ClassVar[str]

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}@{self.tested}"

    @property
    def path(self) -> Path:
        if not (found := shutil.which(self.name)):
            raise UserError(f"{self.name} is not installed.", f"Run: {self.install}")
        return Path(found).resolve()

    @property
    def version(self) -> str:
        """It is empty if npm did not install the program."""
        for manifest in (folder / "package.json" for folder in self.path.parents[:3]):
            if manifest.exists():
                return str(json.loads(manifest.read_bytes()).get("version", ""))
        return ""

    @property
    def warning(self) -> str:
        if self.version == self.tested:
            return ""
        found = f"{self.name} {self.version or 'of an unknown version'}"
        return f"{found} is untested. If it fails, run: {self.install}"

    @property
    def _packages(self) -> Path:
        """The outermost folder of packages that holds it, or else the program alone."""
        return next((p for p in reversed(self.path.parents) if p.name == "node_modules"), self.path)


class Codex(NpmProgram):
    package, tested = "@openai/codex", "0.177.3"
    sessions = ".codex/sessions/*/*/*/rollout-*"

    def tools(self, offered: list[Tool]) -> list[Tool]:
        return [*offered, APPLY_PATCH] if offered else offered

    def own_call(self, call: ToolCall) -> ToolCall:
        return as_command(call) if call.name == APPLY_PATCH.name else call

    def has_failed(self, result: str) -> bool:
        """What ran has a header with its state. A refusal has none."""
        state = re.search(
            r"(?m)^(?:Process exited with code|Exit code:|Process running) (\w+)", result
        )
        return not state or state[1] not in ("0", "with")

    def invocation(self, start: Start) -> Invocation:
        """npm's command only starts the real program, so that is run without it and its Node."""
        around = self.path.parents[1]
        places = (around / "node_modules/@openai", around.parent)
        found = (each for place in places for each in place.glob("codex-*/vendor/*/bin/codex"))
        program = next(found, self.path)
        settings = {
            "model": MODEL,
            "model_provider": MODEL,
            "model_context_window": start.context,
            "model_auto_compact_token_limit": start.context * 3 // 4,
            "tool_output_token_limit": min(10_000, start.context // 16),
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",  # Ours is the sandbox.
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "allow_login_shell": False,
            "include_environment_context": False,  # These two would differ between transcripts.
            "include_permissions_instructions": False,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "skills": {"include_instructions": False, "bundled": {"enabled": False}},
            "features": dict.fromkeys(_CODEX_FEATURES.split(), False),
            "model_providers": {
                MODEL: {
                    "name": MODEL,
                    "base_url": start.url,
                    "env_key": "OPENAI_API_KEY",
                    "wire_api": "responses",
                    "stream_idle_timeout_ms": _DAY_IN_MS,
                }
            },
        }
        command = [str(program), "exec", "--strict-config", "--json", "--skip-git-repo-check"]
        if start.goes_on:
            command += ["resume", "--last"]
        command += ["--", start.message]
        files = {".codex/config.toml": tomli_w.dumps(settings)}
        readable = [program] if program == self.path else [program.parents[1]]
        return Invocation(command, readable, files, {"TOKIO_WORKER_THREADS": "2"})


class Pi(NpmProgram):
    package, tested = "@mariozechner/pi-coding-agent", "0.73.1"
    sessions = ".pi/agent/sessions/*/*.jsonl"
    speaks_rpc = True

    def has_failed(self, result: str) -> bool:
        refusal = (
            r"\A(Tool \S+ not found|Validation failed|E[A-Z]+: |Could not |Found \d+ occurrences)"
        )
        return bool(re.search(rf"{refusal}|\nCommand (exited with code|timed out) .*\Z", result))

    def invocation(self, start: Start) -> Invocation:
        if not (node := shutil.which("node")):
            raise UserError("pi needs Node.js, and node is not on the PATH.", "Install Node.js 20.")
        model = {"id": MODEL, "contextWindow": start.context, "maxTokens": start.context // 2}
        provider = {
            "baseUrl": start.url,
            "api": "openai-completions",
            "apiKey": "OPENAI_API_KEY",
            "compat": {"supportsDeveloperRole": False},
            "models": [model | {"reasoning": True}],
        }
        quarter = start.context // 4
        settings = {
            "compaction": {"reserveTokens": quarter, "keepRecentTokens": min(20_000, quarter)},
            "retry": {"enabled": False, "provider": {"timeoutMs": _DAY_IN_MS}},
        }
        files = {
            ".pi/agent/models.json": json.dumps({"providers": {MODEL: provider}}),
            ".pi/agent/settings.json": json.dumps(settings),
        }
        real_node = Path(node).resolve()
        command = [str(real_node), str(self.path), "--model", f"{MODEL}/{MODEL}", "--mode", "rpc"]
        if start.goes_on:
            command.append("--continue")
        variables = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        return Invocation(command, [real_node, self._packages], files, variables)


KNOWN: dict[str, NpmProgram] = {"codex": Codex("codex"), "pi": Pi("pi")}


def program_of(spec: TeamSpec) -> Program:
    return Program(spec.harness_command) if spec.harness_command else KNOWN[spec.harness]
