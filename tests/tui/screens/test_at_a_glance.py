import asyncio
import contextlib

import pytest

from support.screens import showing, showing_a_run, shown, type_in
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.tui.app import TeamraceApp
from teamrace.tui.demo import demo_feed
from teamrace.tui.widgets.team_grid import arrange

pytestmark = pytest.mark.usefixtures("fresh_home")


def submit(value):
    return call("submit", answer={"value": value})


def playing(turns):
    """`turns` has each agent's replies, and what it should wait for. Then the agent idles."""

    async def script(speaker, turn, request):
        own = turns.get((speaker.team, speaker.agent), [])
        reply = own[turn] if turn < len(own) else await asyncio.Future()
        if isinstance(reply, tuple):
            await until(reply[0])
            return reply[1]
        return reply

    return script


@contextlib.asynccontextmanager
async def watching(race, size=(80, 24)):
    async with TeamraceApp(race.folder).run_test(size=size, notifications=True) as pilot:
        await showing_a_run(pilot.app)
        yield pilot


@pytest.fixture
async def shared(tmp_path):
    """Agent 2 reads agent 1's post, and then improves. Ten teams race."""
    turns = {
        (1, 1): [submit(1), call("forum_post", title="Mirror it", body="Like so.")],
        (1, 2): [
            (lambda: race.state.teams[0].posts, call("forum_read", id=1)),
            call("write_file", path="solve.py", content="import os\nneedle = 1\n"),
            submit(2),
            "Done for now.",
        ],
    }
    race = Race(tmp_path, playing(turns), task=write_task(tmp_path), teams=10, team_size=2)
    async with race:
        await until(lambda: race.state.spent.turns == 6)
        yield race


async def test_a_small_pane_shows_the_post_that_led_to_a_gain(shared):
    async with watching(shared) as pilot:
        await showing(pilot.app, "✉ ▲↳1 Mirror it", "ago by a2 · 2 of 2 valid", "last gain")
        await showing(pilot.app, "More teams", "a2 read post 1, and scored 2", "a2 read post 1 ")


@pytest.mark.slow
async def test_panes_are_equal_and_the_key_bar_is_short(shared):
    async with watching(shared, (200, 60)) as pilot:
        await showing(pilot.app, "Team 10 ·", "/ Search")
        grid = pilot.app.screen.query_one("TeamGrid")
        await until(lambda: sum(pane.region.area for pane in grid.children) == grid.region.area)
        assert len({pane.size.width for pane in grid.children}) == 1
        assert "More teams" not in shown(pilot.app)
        assert len(shown(pilot.app).split("\n")[-1].strip().split("  ")) == 8


@pytest.mark.parametrize(
    ("teams", "space", "grid"),
    [(3, (160, 28), (3, 1)), (3, (100, 17), (2, 2)), (4, (160, 28), (2, 2))],
)
def test_a_grid_without_gaps_is_preferred(teams, space, grid):
    assert arrange(teams, *space) == grid


async def test_the_lineage_of_the_leader_leaves_the_selection_alone(tmp_path):
    turns = {(2, 1): [submit(1)]}
    race = Race(tmp_path, playing(turns), task=write_task(tmp_path), teams=2)
    async with race, watching(race) as pilot:
        await showing(pilot.app, "Team 2 ★")
        await pilot.press("l")
        await showing(pilot.app, "How team 2 reached 1")
        await pilot.press("escape", "X")
        await showing(pilot.app, "Stop team 1?")


@pytest.mark.parametrize(("is_same_turn", "gains"), [(False, [(1, 1.0, 2.0)]), (True, [])])
async def test_a_post_is_credited_only_if_the_model_had_seen_it(tmp_path, is_same_turn, gains):
    read = call("forum_read", id=1)
    replies = [read + submit(2), "Done."] if is_same_turn else [read, submit(2)]
    turns = {
        (1, 1): [call("forum_post", title="Mirror it", body=""), "Done.", "Done."],
        (1, 2): [(lambda: race.state.teams[0].posts, submit(1)), *replies],
    }
    race = Race(tmp_path, playing(turns), task=write_task(tmp_path), team_size=2, agent_turns=3)
    used = [step.after_post for step in (await race).state.teams[0].history if step.after_post]
    assert [(each.post, each.before, each.after) for each in used] == gains


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "preview", "source"),
    [
        (["f"], "Read by a2 at", ("agent 1", "Turn 2 ·")),
        (["l"], "after reading post 1", ("agent 2", "Turn 3 ·", "✓ valid, 2")),
        (["b"], "best 2 of 2", ("agent 2", "Turn 3 ·")),
    ],
)
async def test_enter_follows_a_thing_to_its_turn(shared, keys, preview, source):
    async with watching(shared, (120, 36)) as pilot:
        await pilot.press(*keys)
        await showing(pilot.app, preview)
        await pilot.press("enter")
        await showing(pilot.app, *source)
        await pilot.press("escape")
        await showing(pilot.app, preview)


@pytest.mark.slow
async def test_a_search_hit_is_readable_and_leads_to_coloured_code(shared):
    async with watching(shared, (120, 36)) as pilot:
        await pilot.press("slash")
        await type_in(pilot, "needle")
        await showing(pilot.app, "1 found", "import os needle = 1")
        await pilot.press("enter", "enter")
        await showing(pilot.app, "agent 2", "Turn 2 ·", "needle = 1")
        strips = pilot.app.screen._compositor.render_strips()
        (parts,) = [strip for strip in strips if "import os" in strip.text]
    colours = {part.text: part.style.color for part in parts if part.text in ("import", "os")}
    assert len(set(colours.values())) == 2


@pytest.mark.slow
async def test_a_source_before_a_hand_over_is_found(tmp_path):
    def script(speaker, turn, request):
        return submit(5) if turn == 1 else "words " * 150 + call("forum_list")

    settings = {"task": write_task(tmp_path), "team_size": 2, "agent_turns": 14}
    race = await Race(tmp_path, script, {"context": 2600}, **settings)
    assert race.state.teams[0].agents[0].contexts > 1
    async with watching(race, (120, 36)) as pilot:
        await showing(pilot.app, "The run finished")
        await pilot.press("escape", "b")
        await showing(pilot.app, "best 1 of 1")
        await pilot.press("enter")
        await showing(pilot.app, "Turn 2 ·", "context 1 of", "✓ valid, 5")


@pytest.mark.slow
async def test_agents_in_trouble_stand_out_and_failed_commands_look_failed(tmp_path):
    turns = {
        (1, 1): [call("shell", command="echo no luck; false")] * 3,
        (1, 2): [call("read_file", path=f"absent-{n}") for n in range(3)],
        (1, 3): [call("shell", command="false")] * 3 + [call("shell", command="true")],
        (1, 4): ["I am done."] * 3,
    }
    async with (
        Race(tmp_path, playing(turns), team_size=4) as race,
        watching(race, (100, 40)) as pilot,
    ):
        await showing(pilot.app, "z a4 idle  ↻ a1 stuck  ! a2 failing")
        await showing(pilot.app, "! no luck (it exited with code 1)")


@pytest.mark.slow
async def test_coming_back_says_what_changed(tmp_path):
    is_away = []
    turns = {(1, 1): [submit(1)], (2, 1): [(lambda: is_away, submit(7))]}
    async with Race(tmp_path, playing(turns), task=write_task(tmp_path), teams=2) as race:
        async with watching(race) as pilot:
            await showing(pilot.app, "Team 1 ★ 1")
            assert "last looked" not in shown(pilot.app)
        is_away.append(True)
        await until(lambda: race.state.best_score == 7)
        async with watching(race, (160, 40)) as pilot:
            await showing(pilot.app, "Since you last looked", "from 1 to 7. Team 2 took the lead")


@pytest.mark.slow
async def test_the_end_has_a_readable_score_a_whole_path_and_a_story(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = lambda speaker, *_: submit(speaker.team / 3)  # noqa: E731
    race = await Race(tmp_path, script, task=write_task(tmp_path), teams=2, agent_turns=1)
    path = str(race.folder.path / race.state.best.file)
    async with watching(race, (200, 50)) as pilot:
        await showing(pilot.app, "Best score 0.666667,", path, "Quit")
        await showing(pilot.app, "Every agent has spent its budget.")
        await pilot.press("c")
        assert pilot.app.clipboard == path
        await pilot.press("enter")
        await showing(pilot.app, "team 2 won with 0.666667", "Team 2 is 0.333 ahead of team 1")
        await pilot.press("s")
        await until(lambda: [*tmp_path.glob("story-*.html")])


@pytest.mark.slow
async def test_runs_are_filtered_renamed_and_deleted_in_the_list(tmp_path):
    for name in ("first", "second"):
        race = await Race(tmp_path / name, lambda *_: "", agent_turns=1)
        race.folder.path.rename(tmp_path / name / name)
        type(race.folder)(tmp_path / name / name).enlist()
    async with (app := TeamraceApp()).run_test(size=(120, 30)) as pilot:
        await showing(app, "finished  first", "finished  second")
        await pilot.press("slash", *"fir", "down")
        await until(lambda: "finished  second" not in shown(app))
        await pilot.press("m")
        await type_in(pilot, "firm")
        await pilot.press("enter")
        await showing(app, "finished  firm")
        (mine := tmp_path / "first/firm/events.jsonl").write_text("Mine.")
        await pilot.press("x")
        await showing(app, "Delete this run?")
        await pilot.press("tab", "enter")
        await showing(app, "cannot be undone")
        await pilot.press("shift+tab", "space", "tab", "enter")
        await showing(app, "No run has those words")
    assert list(mine.parent.iterdir()) == [mine]
    assert [path.name for path in tmp_path.glob("*/*") if (path / "events.db").exists()] == [
        "second"
    ]


@pytest.mark.slow
async def test_the_demonstration_explains_itself_and_ends_with_its_story():
    async with (app := TeamraceApp(feed := demo_feed(), is_presented=True)).run_test() as pilot:
        label = feed.whole.config.label
        await showing(app, "The problem", "26 circles", "The idea", feed.provenance.split()[-1])
        assert not feed.playing
        await pilot.press("enter")
        await showing(app, "The best so far", "Each agent starts alone")
        await pilot.press("space", "n")
        await showing(app, "the race's best so far", label)
        feed.seek(feed.whole.raced)
        await showing(app, "4 teams reached 2.635983085", "same score", label)
        assert "(best known: 2.635983085)" in shown(app)
