import tomllib
from pathlib import Path

import pytest
from textual.widgets import Input

from support.mock_server import mock_server, tool_call
from support.processes import free_port, wait_until
from support.screens import form_app, showing, shown, type_in
from support.tasks import write_repository, write_task
from teamrace.engine.machine import build, drivers, hardware, setup_status
from teamrace.tui.widgets.setup_form import SetupForm

pytestmark = pytest.mark.usefixtures("fresh_home")


def fill(app, **values):
    for name, value in values.items():
        app.screen.query_one(f"#{name}", Input).value = str(value)


async def test_the_form_starts_a_real_race_that_outlives_the_app(tiny):
    app = form_app()
    async with app.run_test(size=(120, 30)) as pilot:
        await showing(app, "6 agents: 2 teams × 3", " fits ")
        fill(app, other_model="tiny", teams=1, team_size=2, agent_turns=1)
        await showing(app, "2 agents: 1 team × 2", "tiny fits", "1 turn an agent")
        await showing(app, "120 output tokens an agent")
        await pilot.press("ctrl+s")
        await showing(app, "Running best", "Team 1")
    wait_until(lambda: not app.folder.engine_alive())
    assert app.folder.state().status == "finished"
    assert app.folder.state().best


@pytest.mark.slow
async def test_bad_settings_are_explained_and_the_form_keeps_them():
    app = form_app()
    async with app.run_test(size=(130, 30)) as pilot:
        await showing(app, "6 agents")
        fill(app, teams=0)
        await showing(app, "Teams cannot be")
        fill(app, teams=7, other_model="[/x].gguf")
        await showing(app, "no model file [/x].gguf")
        fill(app, server=f"http://127.0.0.1:{free_port()}/v1")
        await pilot.press("ctrl+s")
        await showing(app, "Cannot start", "No server answers")
        await pilot.press("enter")
        await showing(app, "21 agents")
    assert app.folder is None


async def test_a_gpu_that_the_build_cannot_use_is_a_loud_warning(monkeypatch):
    monkeypatch.setattr(drivers, "find_driver", lambda: drivers.Driver("RTX 4090", ("cuda",)))
    monkeypatch.setattr(hardware, "usable_gpus", tuple)
    app = form_app()
    async with app.run_test(size=(200, 30)):
        await showing(app, "RTX 4090", "many times slower")
        assert app.screen.query_one("Banner").has_class("-loud")


@pytest.mark.slow
async def test_a_new_task_can_be_written_and_checked(tmp_path):
    app = form_app()
    async with app.run_test(size=(120, 36)) as pilot:
        await showing(app, "6 agents")
        fill(app, own_task=tmp_path / "mine")
        await pilot.press("ctrl+n")
        await showing(app, "shortest round trip", "Packages")
        await pilot.press("ctrl+r")
        await showing(app, "mine: ok", "The starter scores")


@pytest.mark.slow
async def test_a_race_on_a_repository_shows_its_baseline_first(tmp_path):
    repo = write_repository(tmp_path, {"cost": "10", "tests/check.sh": "true"})
    (repo / ".env").write_text("A=1")
    replies = [tool_call("write_file", path="cost", content="4"), tool_call("submit", path=".")]
    app = form_app()
    with mock_server(replies) as server:
        async with app.run_test(size=(120, 36)) as pilot:
            await showing(app, "6 agents")
            fill(app, own_task=repo, server=server.url, teams=1, team_size=1, agent_turns=2)
            await showing(app, "That folder is not a task")
            fill(
                app,
                goal="Spend less.",
                check="sh tests/check.sh",
                score="cat cost; echo; echo 3 runs",
            )
            app.screen.query_one("#minimize").value = True
            await showing(app, "Lower is better")
            await pilot.press("ctrl+s")
            await showing(app, "Which number is the score?", "runs: 3")
            await pilot.press("down", "enter")
            await showing(app, "Baseline: 10", "tests/check.sh", "not committed: .env")
            await pilot.press("enter")
            await showing(app, "Best score 4,", "baseline: 10", "git apply")


@pytest.mark.slow
async def test_the_form_keeps_commands_and_limits_that_have_spaces(tmp_path):
    held = {"same": ["python a.py 'b c'"], "require": ["peak_memory_mb <= 2x", "top 1 >= 0.9"]}
    app = form_app()
    async with app.run_test(size=(120, 36)):
        await showing(app, "6 agents")
        form = app.screen.query_one(SetupForm)
        form.fill({"task": str(tmp_path), "goal": "Less.", "score": "true", **held})
        config = form.config()
    assert {"same": config.same, "require": config.require} == held


@pytest.mark.slow
async def test_settings_survive_being_loaded_and_saved(tmp_path):
    settings = """
        task = "heilbronn"
        model = "m"
        server = ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"]
        time = "1h30m"
        seed = 7
        packages = ["numba"]
        params = { n = "9" }
        sampling = { top_p = 0.5 }
        limits = { seconds = 9 }
        team = [{ size = 1, count = 4 }, { size = 4, instructions = "Say \\"hi\\"." }]
    """
    (tmp_path / "in.toml").write_text(settings)
    app = form_app()
    async with app.run_test(size=(120, 36)) as pilot:
        await showing(app, "6 agents")
        await pilot.press("ctrl+o")
        await type_in(pilot, str(tmp_path / "absent.toml"))
        await pilot.press("enter")
        await showing(app, "Cannot read")
        await type_in(pilot, str(tmp_path / "in.toml"))
        await pilot.press("enter")
        await showing(app, "4 teams × 1 + 1 team × 4", "Also:")
        await pilot.press("ctrl+g", "enter")
        await showing(app, "exists")
        await type_in(pilot, str(tmp_path / "out.toml"))
        await pilot.press("enter")
    assert tomllib.loads((tmp_path / "out.toml").read_text()) == tomllib.loads(settings)


@pytest.mark.slow
async def test_the_form_works_while_llama_cpp_is_built_and_notices_when_it_is_done(monkeypatch):
    monkeypatch.setattr(build, "installed_backend", lambda: None)
    app, building = form_app(), setup_status.claim()
    publisher = setup_status.Publisher()
    publisher.begin("Compiling llama.cpp for cpu")
    publisher.advance(0.4)
    async with app.run_test(size=(130, 30)):
        await showing(app, "Compiling llama.cpp for cpu: 40%", "still being set up")
        assert not app.screen.query_one("Banner").display
        fill(app, server="http://127.0.0.1:1/v1")
        await showing(app, "The server is checked when you start")
        fill(app, server="")
        monkeypatch.setattr(build, "installed_backend", lambda: "cpu")
        building.close()
        await showing(app, "tiny fits")
        assert not app.screen.query_one("SetupProgress").display


@pytest.mark.slow
async def test_the_defaults_suit_the_model_and_raise_no_warning():
    app = form_app()
    async with app.run_test(size=(80, 24)):
        await showing(app, "for 2m", "tiny fits", "n=40", "Start the race")
        assert "⚠" not in shown(app)
        fill(app, server="http://127.0.0.1:1/v1")
        await showing(app, "for 1h")
        fill(app, server="", time="3h")
        await showing(app, "for 3h", "tiny fits")


@pytest.mark.slow
async def test_tasks_and_models_are_chosen_from_lists_that_describe_them():
    app = form_app()
    async with app.run_test(size=(140, 36)) as pilot:
        await showing(app, "6 agents")
        await pilot.press("enter")
        await showing(app, "16 of 16", "Parameter n=40 (from 2")
        await type_in(pilot, "RADII")
        await showing(app, "1 of 16", "touching is allowed")
        await pilot.press("enter")
        await showing(app, "n=26")
        await pilot.click("#model")
        await showing(app, "Choose a model", "qwen3.8-27b")
        await pilot.press("down", "enter")
        await showing(app, "qwen3.5-2b fits")
        app.screen.query_one("#reasoning_effort").value = "low"
        fill(app, instructions="Be brief.")
        config = app.screen.query_one("SetupForm").config()
    assert (config.task, config.model) == ("circle-packing", "qwen3.5-2b")
    assert (config.reasoning_effort, config.instructions) == ("low", "Be brief.")


@pytest.mark.slow
async def test_a_collection_is_browsed_and_searched_from_the_form(tmp_path):
    for name, settings in (("one", ""), ("two", 'requires = ["no-such-program"]')):
        (tmp_path / name).mkdir()
        task = Path(write_task(tmp_path / name))
        (task / "task.toml").write_text(f'goal = "max"\nfloor = 0\n{settings}')
    app = form_app()
    async with app.run_test(size=(160, 36)) as pilot:
        await showing(app, "6 agents")
        fill(app, own_task=tmp_path)
        await showing(app, "ctrl+b")
        await pilot.press("ctrl+b")
        await showing(app, "2 of 2", "1 cannot run here")
        await type_in(pilot, "two")
        await showing(app, "requires no-such-program")
        await type_in(pilot, "one")
        await pilot.press("enter")
        await showing(app, "Higher is better", "6 agents")
        assert Path(app.screen.query_one("#own_task").value).parent.name == "one"
