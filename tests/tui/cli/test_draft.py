"""`draft` from end to end, on a scripted server."""

import json
import os
import pty
import subprocess

import pytest

import teamrace as api
from support.drafts import DRAFT, ITEMS, SCORER, SENTENCE, SUBMIT, write_items, writing
from support.mock_server import mock_server
from support.processes import TEAMRACE, teamrace
from teamrace.engine.client.new_draft import draft_config
from teamrace.engine.record.listing import list_runs
from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tui.cli.draft_command import draft, race_command
from teamrace.tui.wording import run_row
from teamrace.verifiers.common.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]


def test_what_fails_goes_back_and_a_spent_draft_is_resumed(tmp_path):
    lax = SCORER.replace("len(set(names)) < len(names)", "False")
    replies = [writing(DRAFT | {"score.py": lax}), SUBMIT, writing(DRAFT), SUBMIT]
    items = write_items(tmp_path)
    with mock_server(replies) as server:
        with pytest.raises(api.RunFailedError, match="No draft has passed") as failed:
            api.draft(SENTENCE, items, out=tmp_path / "bag", server=server.url, agent_turns=2)
        assert not (tmp_path / "bag").exists()
        done = teamrace("resume", failed.value.run.path, "--agent-turns", "+9", "--json")
    assert len(server.bodies) == 4
    assert SENTENCE in server.bodies[0]["messages"][0]["content"]
    assert "suspiciously good, 29" in server.bodies[2]["messages"][-1]["content"]
    result = json.loads(done.stdout)
    assert result["starter_score"] == 14.5
    assert result["summary"].startswith("Maximised: The value in the bag\nThe starter scores 14.5.")
    assert "The bag is too heavy: The bag weighs 11 kg." in result["summary"]
    assert items.read_bytes() == (tmp_path / "bag/input/items.csv").read_bytes() == ITEMS
    (entry,) = list_runs()
    assert entry.as_json()["best"] is None
    assert run_row(entry)[1:3] == ("finished", "passed")

    (tmp_path / "bag/task.md").write_text("Mine now.")
    again = teamrace("resume", result["run"])
    assert "not an empty folder" in again.stderr
    assert (tmp_path / "bag/task.md").read_text() == "Mine now."


def test_a_description_without_quotes_is_not_taken_for_paths():
    with pytest.raises(UserError, match="folder the\\. Put the whole description in quotes"):
        draft.main([*SENTENCE.split(), "--out", "bag"])


def test_the_command_to_race_on_a_benchmark_repeats_what_was_granted(tmp_path):
    race = {"task": "/repo", "packages": ["pytest-cov"], "setup": "make deps", "teams": 2}
    order = DraftOrder(kind="benchmark", sentence="faster", paths=["/repo"], out="/out", race=race)
    assert race_command(draft_config(order, {}, str), tmp_path) == (
        "teamrace run /repo --goal faster --package pytest-cov --setup 'make deps'"
    )


def test_on_a_terminal_the_user_edits_asks_for_a_change_and_accepts(tmp_path):
    write_items(tmp_path)
    change = writing({"starter/answer.json": '{"pack": ["tent"]}'})
    editor = {"VISUAL": "", "EDITOR": "sed -i s/The.value.in/The\\ worth\\ of/"}
    ours, theirs = pty.openpty()
    os.write(ours, b"e\nStart from the tent\n\n")
    with mock_server([writing(DRAFT), SUBMIT, change, SUBMIT]) as server:
        command = [TEAMRACE, "draft", SENTENCE, "items.csv", "--out", "bag", "--server", server.url]
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | editor,
            stdin=theirs,
            stdout=theirs,
            stderr=subprocess.PIPE,
            timeout=120,
        )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(1 << 16).decode()
    assert result.returncode == 0, result.stderr
    assert "The worth of the bag\r\nThe starter scores 14.5." in shown
    assert "The worth of the bag\r\nThe starter scores 30." in shown
    earlier, later = server.bodies[1]["messages"], server.bodies[2]["messages"]
    assert later[: len(earlier)] == earlier
    assert "Start from the tent" in later[-1]["content"]
    assert "The worth of" in (tmp_path / "bag/task.toml").read_text()
    assert "tent" in (tmp_path / "bag/starter/answer.json").read_text()
