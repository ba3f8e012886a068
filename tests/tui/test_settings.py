"""A setting's flag, config key, form field and line in the reference all agree."""

import os
from pathlib import Path

import click

from support.screens import form_app
from teamrace.engine.config.run_config import RunConfig
from teamrace.tui.cli.comparing import compare
from teamrace.tui.cli.run import run
from teamrace.verifiers.common.setting import declared, flag_of

SETTINGS = dict(declared(RunConfig))
PAGE = Path(__file__).parents[2] / "docs/settings.md"


def test_every_field_of_the_config_is_declared():
    keys = {key.partition(".")[0] for key in SETTINGS}
    no_settings = {"agent_count", "allowed", "auto_size", "drafting", "parts"}
    assert set(RunConfig.model_fields) - keys == no_settings


def test_every_declared_flag_is_on_a_command():
    options = [each for command in (run, compare) for each in command.params]
    assert all(len({o.name for o in each.params}) == len(each.params) for each in (run, compare))
    flags = {"/".join(o.opts + o.secondary_opts) for o in options if isinstance(o, click.Option)}
    assert {flag_of(key, setting) for key, setting in SETTINGS.items()} - flags == {""}


async def test_every_labelled_setting_has_a_field_in_the_form(fresh_home):
    app = form_app()
    async with app.run_test() as pilot:
        await pilot.pause()
        fields = {control.id for control in app.screen.query("Input, Select")}
    labelled = {key for key, setting in SETTINGS.items() if setting.label}
    assert fields - {"own_task", "other_model"} == labelled


def test_the_reference_lists_every_setting():
    """After a change to a setting, run this with TEAMRACE_SNAPSHOTS=update."""
    text = PAGE.read_text().partition("\n## Task\n")[0]
    for group in ("task", "teams", "comparison", "budget", "model", "machine", "run"):
        text += f"\n## {group.capitalize()}\n| key | flag | meaning |\n|---|---|---|\n"
        for key, setting in SETTINGS.items():
            if setting.group == group:
                flag = flag_of(key, setting)
                usage = flag and "`" + " ".join(filter(None, [flag, setting.value])) + "`"
                text += f"| `{key}` | {usage} | {setting.text}{' Repeatable.' * setting.many} |\n"
    if os.environ.get("TEAMRACE_SNAPSHOTS") == "update":
        PAGE.write_text(text)
    assert PAGE.read_text() == text
