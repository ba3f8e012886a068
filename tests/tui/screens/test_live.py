import asyncio
import threading

import pytest
from rich.cells import cell_len

from support.screens import showing, shown
from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.tui.app import TeamraceApp
from teamrace.tui.screens.run import leaving

HOSTILE = "[/x] [b]bold[/ \x1b[2J\x9b [@click=app.quit]y"


@pytest.mark.slow
async def test_messages_scores_and_the_best_appear_as_they_happen(tmp_path):
    go = [asyncio.Event() for _ in range(3)]

    async def script(speaker, turn, request):
        await go[turn].wait()
        return [
            f"Idea {speaker.team}." + call("forum_post", title=f"Plan {speaker.team}", body=""),
            call("submit", answer={"value": 10.25 * speaker.team}),
            "Bye.",
        ][turn]

    task = write_task(tmp_path)
    async with Race(tmp_path, script, task=task, teams=2, team_size=2, agent_turns=3) as race:
        app = TeamraceApp(race.folder)
        async with app.run_test(size=(100, 36)) as pilot:
            await showing(app, "Team 1", "Team 2", "2 teams × 2")
            go[0].set()
            await showing(app, "› Idea 1.", "✉ Plan 2", "33%")
            assert "20.5" not in shown(app)
            go[1].set()
            await showing(app, "Running best 20.5", "Team 2 ★ 20.5", "Team 1 · 10.25")
            go[2].set()
            await showing(app, "The run finished", "Best score 20.5", "The best answer is in")
            await pilot.press("q")
    assert app.return_code == 0


@pytest.mark.slow
async def test_a_model_s_text_stays_text_on_every_screen(tmp_path):
    text = f"{HOSTILE} <b>漢字</b> &#x202e;"
    long = "w" * 63_000
    reply = text + long + call("forum_post", title=text, body=f"{text}\n\n") + call(text)
    reply += call("write_file", path=text.replace("/", ""), content=text + long)
    reply += call("forum_post", title="long", body=long) + call(
        "submit", answer={"value": 1, "text": text}
    )
    scorer = "def score(answer):\n    return 1, answer['text'], {'text': answer['text']}\n"
    info = {
        "name": "[/x]",
        "warnings": [HOSTILE],
        "alarm": "The GPU is [/unused].",
        "context": 1 << 20,
    }
    race = await Race(
        tmp_path, steps(reply), info, task=write_task(tmp_path, scorer), team_size=2, agent_turns=1
    )
    visits = [
        ("escape", "The GPU is [/unused]."),
        *(("f", "www"), ("end", "<b>漢字</b>"), ("b", "<b>漢字</b>"), ("2", '"text"')),
        *(
            ("l", "scored 1"),
            ("slash", "found"),
            ("escape", "Running best"),
            ("z", "hand-overs"),
        ),
        *(("z", "Transcript"), ("3", "[@click=app.quit]y"), ("4", "[@click"), ("2", "user ─")),
        *(("o", "The files of"), ("R", "0 of 2 changed"), ("h", "Runs")),
    ]
    app = TeamraceApp(race.folder)
    async with app.run_test(size=(120, 40)) as pilot:
        await showing(app, "The run finished")
        for key, expected in visits:
            await pilot.press(key)
            await showing(app, expected)
            assert not set(shown(app)) & set("\x1b\x9b\u202e")
            assert all(cell_len(line) <= 120 for line in shown(app).split("\n"))


@pytest.mark.slow
async def test_a_result_that_is_asked_for_while_it_is_being_read_opens_once(tmp_path, monkeypatch):
    race = await Race(tmp_path, steps("Hello."), agent_turns=1)
    both_are_reading = threading.Barrier(2, timeout=90)

    def slow_finding(*_):
        both_are_reading.wait()

    monkeypatch.setattr(leaving, "finding_of", slow_finding)
    async with (app := TeamraceApp(race.folder)).run_test() as pilot:
        await until(lambda: both_are_reading.n_waiting, 90)
        await pilot.press("r")
        await showing(app, "The run finished")
        await pilot.pause(0.5)
        await pilot.press("escape")
        await showing(app, "Team 1 ·")
        assert not app.screen.is_modal


@pytest.mark.slow
@pytest.mark.parametrize(("teams", "size"), [(1, 1), (4, 5), (10, 10), (1, 100), (100, 1)])
async def test_the_last_team_can_be_reached_on_a_small_terminal(tmp_path, teams, size):
    script = lambda speaker, *_: f"Hello from {speaker.team}."  # noqa: E731
    race = await Race(tmp_path, script, teams=teams, team_size=size, agent_turns=1)
    app = TeamraceApp(race.folder)
    async with app.run_test(size=(80, 24)) as pilot:
        await showing(app, "The run finished")
        await pilot.press("escape")
        await showing(app, "Team 1 ·")
        await pilot.press("left")
        await showing(app, f"▸ Team {teams} ·", "done: turns spent")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "status"), [(["enter"], "running"), (["tab", "enter"], "stopped")]
)
async def test_leaving_asks_whether_the_run_goes_on(tmp_path, keys, status):
    async with Race(tmp_path, lambda *_: asyncio.Future()) as race:
        app = TeamraceApp(race.folder)
        async with app.run_test() as pilot:
            await showing(app, "Team 1")
            await pilot.press("q")
            await showing(app, "teamrace attach")
            await pilot.press(*keys)
            await until(lambda: app.return_code == 0)
        assert race.state.status == status
