"""No command removes or overwrites a file that teamrace did not write."""

import os
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from support.scripted import Race, call, steps
from support.tasks import git, write_files, write_repository, write_task
from support.winners import cli, tree_of, win
from teamrace.engine.machine import build
from teamrace.engine.models.files.sources import parse_source
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui.new_file import write_new_file
from teamrace.verifiers.common.app_folders import cache_folder, made_once, made_once_as, runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch

pytestmark = pytest.mark.usefixtures("fresh_home")

STORED = Path(__file__).parents[2] / "stored"
MINE = """
    events.jsonl events.db.bak engine.py head-start.md task/notes.txt task/tree/notes.txt
    teams/notes.txt teams/1/notes.txt teams/1/submissions/1.txt teams/1/submissions/1.patch.orig
    teams/1/posts/idea teams/1/agents/notes.txt teams/1/agents/1/sub/notes.txt teams/mine/x
    teams/1/submissions/2.patch
"""


@pytest.fixture
def repo(tmp_path):
    return write_repository(tmp_path, {"cost": "10\n"})


@pytest.mark.slow
async def test_the_user_s_files_stay_wherever_they_are_in_a_run(repo, tmp_path):
    older = write_files(tmp_path, {"older": "Mine."}) / "older"
    won = await win(repo, "mkdir -p sub/locked; touch sub/locked/file; chmod 500 sub/locked")
    cli("export", won.run, "--story")
    write_files(won.run, dict.fromkeys(MINE.split(), "Mine."))
    older.rename(won.copy / "moved")
    told = cli("delete", won.run, "--yes").stderr
    assert set(tree_of(won.run)) == {*MINE.split(), "teams/1/agents/1/moved"}
    assert "teams/1/notes.txt" in told


@pytest.mark.slow
async def test_the_user_s_commits_in_an_agent_s_folder_stay(repo):
    won = await win(repo, "git commit -qam 'By the agent'")
    git(won.copy, "status")
    mine = write_repository(won.copy / "mine", {"idea": "Mine."})
    cli("delete", won.run, "--yes")
    assert git(mine, "show", "HEAD:idea") == b"Mine."
    assert not (won.copy / ".git").exists()


@pytest.mark.slow
async def test_the_user_s_files_stay_in_a_run_that_was_killed(repo, monkeypatch):
    won = await win(repo, "true")
    with sqlite3.connect(won.run / "events.db") as log:
        log.execute("DELETE FROM events WHERE type = 'run_ended'")
    log.close()
    later = time.time() + 600
    os.utime(write_files(won.copy, {"notes": "Mine."}) / "notes", (later, later))
    monkeypatch.setattr(time, "time", lambda: later + 1)
    cli("delete", won.run, "--yes")
    assert set(tree_of(won.run)) == {"teams/1/agents/1/notes"}


@pytest.mark.slow
async def test_nothing_of_a_run_outlives_it_nor_of_its_copies(tmp_path):
    files = call("write_file", path="a.py", content="1")
    post = call("forum_post", title="t", body="b", files=["a.py"])
    script = steps(files + post + call("submit", answer={"value": 1}), "Done.")
    race = await Race(tmp_path, script, task=write_task(tmp_path), team_size=2, agent_turns=1)
    await race.resumed(agent_turns=2)
    shutil.copytree(race.folder.path, tmp_path / "plain", copy_function=shutil.copy)
    shutil.copytree(race.folder.path, tmp_path / "with times")
    folders = [race.folder.path, tmp_path / "plain", tmp_path / "with times"]
    cli("delete", *folders, "--yes")
    assert [folder for folder in folders if folder.exists()] == []


@pytest.mark.slow
async def test_the_cache_s_copy_of_a_repository_goes_with_its_last_run(repo, tmp_path):
    first = await win(repo, "true")
    cached = first.race.state.paths.task_copy
    cli("rename", first.run, "first")
    second = await win(repo, "true")
    cli("delete", tmp_path / "first", "--yes")
    assert (cached / "tree/cost").exists()
    cli("delete", second.run, "--yes")
    assert list(cached.parent.glob(f"{cached.name}*")) == []


@pytest.mark.parametrize("stored", ["format-1", "format-2", "format-3"])
@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_stored_run_is_deleted_whole(tmp_path, stored, is_damaged):
    run = shutil.copytree(STORED / stored, tmp_path / "run")
    if is_damaged:
        write_files(run, {"events.db": "damaged" * 100, "engine.lock": ""})
    cli("delete", run, "--yes")
    assert not run.exists()


def test_another_program_s_database_is_not_taken_for_a_run(tmp_path):
    (folder := tmp_path / "app").mkdir()
    sqlite3.connect(folder / "events.db").execute("CREATE TABLE mine (x)").connection.close()
    before = tree_of(folder)
    with pytest.raises(UserError, match="cannot be used"):
        cli("delete", folder, "--yes")
    assert tree_of(folder) == before


def test_a_rename_replaces_no_folder_and_removes_no_link_of_the_user_s(tmp_path):
    run = shutil.copytree(STORED / "format-3", tmp_path / "run")
    (tmp_path / "taken").mkdir()
    runs_folder().mkdir()
    (runs_folder() / "favourite").symlink_to(run)
    with pytest.raises(UserError, match="exists"):
        cli("rename", run, "taken")
    cli("rename", run, "free")
    assert (runs_folder() / "favourite").is_symlink()


def test_a_new_run_does_not_take_a_folder_for_a_stray_lock_in_it(tmp_path):
    write_files(tmp_path / "out", {"engine.lock": "", "task/mine": "", "notes": ""})
    with pytest.raises(UserError, match="not an empty folder"):
        RunFolder.choose(tmp_path / "out", "task")


def test_prune_removes_only_what_teamrace_made(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path / "own"))
    for kind in ("tasks", "python", "demo", "bundles"):
        made_once(kind, "anything", lambda folder: write_files(folder, {"file": "x"}))
    made_once_as("source", build.source_name(), lambda folder: write_files(folder, {"file": "x"}))
    write_files(build.wheel_folder(build.build_key("cpu", None)), {"file": "x"})
    with scratch() as left:
        pass
    write_files(left, {"file": "x"})
    model = parse_source("tiny").path
    write_files(model.parent, {model.name: "x"})
    mine = ["models/mine.gguf", "tasks/todo.txt", "python/env/x", "scratch/x", "source/app/x.c"]
    write_files(cache_folder(), dict.fromkeys(mine, "Mine."))
    cli("prune", "--yes")
    assert model.exists()
    cli("prune", "--all", "--yes")
    assert set(tree_of(cache_folder())) == set(mine)


def test_a_saved_file_takes_a_name_that_is_free(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path / "here", {"best.json": "Mine."}))
    os.symlink("elsewhere", "best-2.json")
    assert write_new_file("best", ".json", b"new").name == "best-3.json"
    assert Path("best.json").read_text() == "Mine."
