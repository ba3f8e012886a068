"""Every example goes through the real parser or loader, including those that cannot run here."""

import re
import shlex
import subprocess

import click
import pytest

from support.manual import EXAMPLES, PAGES, ROOT
from support.tasks import write_task
from teamrace.engine.config.config_file import build_config, comparison_settings
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tui import themes
from teamrace.tui.cli.flags import flag_name, given_settings
from teamrace.tui.cli.main import teamrace

NOT_SETTINGS = {"out", "yes", "headless", "as_json", "file", "earlier"}
NOT_SETTINGS |= {"from_team", "from_submission", "hint"}
"""The flags of a new run that are no part of its config."""


def commands_of(program):
    """The words after `program`, for each place where a shell example runs it."""
    found = []
    for each in EXAMPLES:
        lines = each.text.replace("\\\n", " ").splitlines() if each.language == "sh" else []
        for line in lines:
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            command = []
            for word in [*words, ";"]:
                if word not in (";", "&&", "||", "|", ">"):
                    command.append(word)
                    continue
                if program in command:
                    found.append(command[command.index(program) + 1 :])
                command = []
    assert found
    return found


def command_for(words):
    """The command that these words name, and the words that are left for it."""
    command = teamrace
    while words and isinstance(command, click.Group):
        _, command, words = command.resolve_command(click.Context(command), words)
    return command, words


@pytest.mark.parametrize("words", commands_of("teamrace"), ids=" ".join)
def test_a_command_line_is_accepted(words):
    command, arguments = command_for(words)
    flags = command.make_context(command.name, list(arguments)).params
    if command.name not in ("run", "compare", "debug"):
        return
    settings = given_settings({key: flags[key] for key in flags.keys() - NOT_SETTINGS})
    if command.name == "compare":
        settings = comparison_settings(settings | {"task": settings["task"][0]}, None, flag_name)
    earlier = build_config({"task": "labs"}, flag_name) if flags.get("earlier") else None
    build_config(settings, flag_name, earlier=earlier)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_command_in_a_sentence_exists_and_has_its_flags(page):
    for mention in re.findall(r"`teamrace ([^`\n]+)`", page.read_text()):
        command, _ = command_for(mention.split())
        known = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[\w-]+", mention)) <= known | {"--help"}, mention


def test_every_make_target_exists():
    targets = {words[0] for words in commands_of("make")}
    for page in PAGES:
        targets.update(re.findall(r"`make ([a-z][\w-]*)", page.read_text()))
    result = subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True)
    assert result.returncode == 0, result.stderr


def load_config(text, folder):
    (folder / "race.toml").write_text(text)
    build_config({"task": "labs"}, flag_name, folder / "race.toml")


def load_theme(text, folder):
    (folder / "mine.toml").write_text(text)
    themes.read_theme(folder / "mine.toml", themes.load_themes()[0])


def load_manifest(text, folder):
    load_task(write_task(folder, toml=text))


LOADERS = {"app.md": load_theme, "tasks.md": load_manifest}
"""A TOML example on any other page is a config file."""


@pytest.mark.parametrize(
    "each", [each for each in EXAMPLES if each.language == "toml"], ids=lambda each: each.page
)
def test_a_file_of_settings_loads(each, tmp_path):
    LOADERS.get(each.page, load_config)(each.text, tmp_path)


def test_every_python_example_compiles():
    for each in EXAMPLES:
        if each.language == "python":
            compile(each.text, each.page, "exec")
