"""Deleting and pruning stop, and say why, when they cannot do all of their job."""

import shutil
from pathlib import Path

import pytest

from support.winners import cli
from teamrace.engine.client import housekeeping
from teamrace.engine.machine import setup_status
from teamrace.verifiers.common.app_folders import made_once
from teamrace.verifiers.common.errors import UserError

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path / "home"))


def test_a_delete_that_is_cut_short_says_why_and_can_be_repeated(tmp_path, monkeypatch):
    run = shutil.copytree(STORED / "format-2", tmp_path / "run")
    refusal = ["sh", "-c", "echo Permission denied >&2; exit 1"]  # Nothing refuses root for real.
    with monkeypatch.context() as patch:
        patch.setattr(housekeeping, "removal_command", lambda path: refusal)
        with pytest.raises(UserError, match="could be removed: Permission denied"):
            cli("delete", run, "--yes")
    assert (run / "events.db").exists()
    cli("delete", run, "--yes")
    assert not run.exists()


def test_the_cache_is_not_pruned_while_llama_cpp_is_being_set_up():
    copy = made_once("tasks", "a task", lambda place: (place / "file").write_text("x"))
    with setup_status.claim(), pytest.raises(UserError, match="is being set up"):
        cli("prune", "--yes")
    assert copy.exists()
    cli("prune", "--yes")
    assert "nothing to prune" in cli("prune", "--yes").stdout
