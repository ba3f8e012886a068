"""`--help` with its flags under headings, and without those that the command line rules out."""

import re

import click

from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.verifiers.common.setting import declared

_REPOSITORY, _LOCAL, _SERVER = "On a git repository", "With a local model", "With a server"
_OTHER = "The run and its output"
_HEADINGS = {
    "teams": "Teams",
    "comparison": "Arms",
    "budget": "Budget",
    "task": "Task",
    _REPOSITORY: _REPOSITORY,
    "machine": "Model",
    "model": "Agents",
    _LOCAL: _LOCAL,
    _SERVER: _SERVER,
    "machines": "Other machines",
}
_NARROWER = {
    _REPOSITORY: "goal build check score time_command unseen minimize maximize same require "
    "protect edit protect_tests review",
    _LOCAL: "loaded threads reserve_vram host_cache disk_cache cache_type cache_layout draft yes",
    _SERVER: "server_timeout server_patience",
    "budget": "gpu_hour",
    "machines": "broker ray node_teams",
}
_GROUPS = {key.rpartition(".")[2]: str(setting.group) for key, setting in declared(RunConfig)}
_GROUPS |= {name: group for group, names in _NARROWER.items() for name in names.split()}


class GroupedCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = {word.partition("=")[0] for word in args}
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        words = ctx.meta.get("words", set())
        sections: dict[str, list[tuple[str, str]]] = {h: [] for h in (*_HEADINGS.values(), _OTHER)}
        is_recorded = self.name == "demo" and "--live" not in words
        for param in self.get_params(ctx):
            applies = not is_recorded or param.name in ("live", "help")
            if isinstance(param, click.Option) and applies and (row := param.get_help_record(ctx)):
                sections[_HEADINGS.get(_GROUPS.get(str(param.name), ""), _OTHER)].append(
                    (row[0], _without_prefix(row[1]))
                )
        for heading, rows in sections.items():
            if rows and heading not in _ruled_out(words):
                with formatter.section(heading):
                    formatter.write_dl(rows)


def _without_prefix(text: str) -> str:
    """The heading already says what these would."""
    return re.sub(r"^(?:Budget|Repository): (.)", lambda found: found[1].upper(), text)


def _ruled_out(words: set[str]) -> list[str]:
    applies = {
        _REPOSITORY: words.isdisjoint(built_in_names()),
        _LOCAL: "--server" not in words,
        _SERVER: "--server" in words or "--model" not in words,
    }
    return [heading for heading, does in applies.items() if not does]
