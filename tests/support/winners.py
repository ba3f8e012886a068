"""Race one scripted agent on a repository, and compare trees of files."""

import os
from types import SimpleNamespace

from click.testing import CliRunner

from support.scripted import Race, call, steps
from support.tasks import git
from teamrace.tui.cli.main import teamrace


def cli(*words):
    return CliRunner().invoke(teamrace, [*map(str, words)], catch_exceptions=False)


def tree_of(folder):
    """Each file's content and whether it is executable, or a link's target. No .git counts."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = set(folders) - {".git", ".teamrace"}
        for path in (folder / parent / name for name in {*folders, *files} - {".git"}):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file():
                found[name] = path.read_bytes(), os.access(path, os.X_OK)
    return found


def commit_all(folder, message="More"):
    git(folder, "add", "--all")
    git(folder, "commit", "-m", message)


async def win(repo, command, **settings):
    """One agent runs the command and submits. The file `cost` is the score, and it lowers that."""
    script = steps(call("shell", command=f"echo 4 > cost; {command}") + call("submit", path="."))
    settings = {"goal": "Spend less", "score": "cat cost", "minimize": True} | settings
    race = await Race(repo.parent, script, task=str(repo), agent_turns=1, **settings)
    assert race.state.best, race.results()
    return SimpleNamespace(race=race, run=race.folder.path, copy=race.folder.workspace(1, 1))
