"""The app and the terminal ask whether a script is the measure or the subject."""

import io

import pytest
from textual.widgets import Input

from support.mock_server import mock_server
from support.screens import click_on, form_app, showing
from support.tasks import write_repository
from teamrace.tasks.preparing.parts.division import Doubt
from teamrace.tui.cli.terminal_prompter import TerminalPrompter

pytestmark = pytest.mark.usefixtures("fresh_home")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("typed", "is_measure"), [("y\n", False), ("n\n", True), ("\n", True)])
def test_a_terminal_is_asked_and_a_pipe_is_not(monkeypatch, typed, is_measure):
    doubt = Doubt("train.py", "named", is_measure=True)
    monkeypatch.setattr("sys.stderr", Terminal())
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert TerminalPrompter(may_ask=False).is_measure(doubt) is None
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    assert TerminalPrompter(may_ask=False).is_measure(doubt) is is_measure


@pytest.mark.slow
async def test_the_app_asks_and_then_shows_the_parts(tmp_path):
    repo = write_repository(tmp_path, {"job.sh": ". ./cost.sh\n", "cost.sh": "echo 3\n"})
    app = form_app()
    with mock_server([]) as server:
        async with app.run_test(size=(120, 40)) as pilot:
            await showing(app, "6 agents")
            values = {"own_task": repo, "server": server.url, "goal": "Go.", "score": "sh job.sh"}
            for name, value in values.items():
                app.screen.query_one(f"#{name}", Input).value = str(value)
            await showing(app, "Higher is better")
            await pilot.press("ctrl+s")
            await showing(app, "Measure or subject?", "names job.sh")
            await click_on(pilot, "Let agents change it")
            await showing(app, "may change: cost.sh, job.sh.", "only read: nothing.")
            await pilot.press("escape")
