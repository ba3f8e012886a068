"""An export that cannot give what was scored says why, and one that lacks something says what."""

import json
import shutil

import pytest

from support.scripted import Race, call, steps
from support.tasks import git, write_repository, write_task
from support.winners import cli, commit_all, win
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.usefixtures("fresh_home")


@pytest.fixture
def repo(tmp_path):
    return write_repository(tmp_path, {"cost": "10\n"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Say what to export"),
        ("--story --events", "Say what to export"),
        ("--files out --branch won", "Say what to export"),
        ("--best --pr", "Say what to export"),
        ("--best --team 1 --team 2", "--team is given more than once"),
        ("--best --as-scored", "--as-scored is for a branch"),
        ("--scores --team 1", "--team chooses a best answer"),
    ],
)
def test_flags_that_name_no_one_thing_are_refused(flags, message):
    with pytest.raises(UserError, match=message):
        cli("export", *flags.split())


async def test_a_task_folder_has_no_branch_and_its_kept_files_may_be_short_or_damaged(tmp_path):
    script = steps(call("submit", answer={"value": 3}))
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=1)
    with pytest.raises(UserError, match="Only a run on a repository has a branch"):
        cli("export", "--branch", "won", "--as-scored")

    kept = race.folder.team(1) / "folders/1.json"
    kept.write_text(json.dumps({"files": [], "left_out": ["huge.bin"]}))
    assert "too many to keep: huge.bin" in cli("export", "--files", tmp_path / "short").stderr

    kept.write_text("{")
    with pytest.raises(UserError, match="The stored files are damaged"):
        cli("export", "--files", tmp_path / "damaged")
    assert not (tmp_path / "damaged").exists()


@pytest.mark.slow
async def test_a_patch_outlives_the_repository_and_the_run_s_copy_of_it(repo, tmp_path):
    won = await win(repo, "true")
    patch = cli("export", "--best").stdout
    (repo / "cost").write_text("4\n")
    assert "already has these changes" in cli("export", "--best").stderr

    shutil.rmtree(repo / ".git")
    with pytest.raises(UserError, match="is no longer a repository"):
        cli("export", "--branch", "won", "--as-scored")
    git(repo, "init")
    with pytest.raises(UserError, match="has no commit"):
        cli("export", "--branch", "won", "--as-scored")

    shutil.rmtree(won.run / "task")
    with pytest.raises(UserError, match="no copy of the repository"):
        cli("export", "--files", tmp_path / "out")
    assert cli("export", "--best").stdout == patch


@pytest.mark.slow
async def test_a_winner_that_clashes_with_a_rewritten_head_gets_no_branch(repo):
    await win(repo, "true")
    (repo / "cost").write_text("7\n")
    git(repo, "commit", "--all", "--amend", "-m", "Rewritten")
    with pytest.raises(UserError, match="clashes with HEAD in cost"):
        cli("export", "--branch", "won", "--as-scored")
    assert git(repo, "branch", "--list", "won") == b""


@pytest.mark.slow
async def test_a_change_in_a_submodule_needs_the_commits_that_it_began_from(repo, tmp_path):
    inner = write_repository(tmp_path / "inner", {"a": "1\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", inner, "sub")
    commit_all(repo)
    await win(repo, "echo 2 > sub/a")
    git(repo, "submodule", "deinit", "--force", "sub")
    with pytest.raises(UserError, match="lacks the commit on which the race began"):
        cli("export", "--branch", "won", "--as-scored")
    git(repo, "commit", "--amend", "-m", "Rewritten")
    with pytest.raises(UserError, match="sub/a is in a submodule"):
        cli("export", "--branch", "won", "--as-scored")
    assert git(repo, "branch", "--list", "won") == b""
