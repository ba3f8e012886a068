import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.screens import showing, shown, type_in
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.record.events import BY_A_PERSON
from teamrace.engine.viewing.pacing import PAUSE_SECONDS, Pacing
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.app import TeamraceApp
from teamrace.tui.captions import READING_SECONDS, Narrator
from teamrace.tui.demo import demo_feed

pytestmark = pytest.mark.usefixtures("fresh_home")

times = st.lists(st.integers(1, 40_000_000).map(lambda n: n / 1000), max_size=30)


@given(st.floats(1, 600), times, times)
def test_a_fitted_replay_has_its_length_and_never_goes_back(length, news, pauses):
    pacing = Pacing.fitted(length, 40_000, news, set(pauses))
    assert pacing.length == pytest.approx(length)
    path = [pacing.race_time(length * n / 50) for n in range(52)]
    assert path == sorted(path)
    assert (path[0], path[-1]) == (0, 40_000)


def test_it_hurries_through_a_quiet_night_and_stands_still_at_a_record():
    pacing = Pacing.fitted(60, 36_000, [10, 20, 30, 40], {30, 35_990})
    assert pacing.show_time(35_990) - pacing.show_time(40) < 15
    start = pacing.show_time(30)
    assert pacing.race_time(start + 0.01) == pacing.race_time(start + PAUSE_SECONDS - 0.01) == 30
    assert pacing.race_time(start + PAUSE_SECONDS + 0.1) > 30


def submit(value):
    return call("submit", answer={"value": value})


@pytest.fixture
async def race(tmp_path):
    """In team 1, agent 2 gains after a post. Then the solo agent scores less."""

    async def script(speaker, turn, request):
        if speaker.team == 2:
            await until(lambda: race.state.best_score == 2.62)
            return submit(1)
        if speaker.agent == 1:
            return call("forum_post", title="Mirror it", body="") if turn == 0 else "Done."
        await until(lambda: race.state.teams[0].posts)
        return [submit(2.288), call("forum_read", id=1), submit(2.62)][turn]

    shape = {"teams": None, "team_size": None, "team": [{"size": 2}, {"size": 1}]}
    race = Race(tmp_path, script, task=write_task(tmp_path), agent_turns=3, **shape)
    return await race


async def test_a_caption_tells_one_thing_about_one_team(race):
    narrator = Narrator()
    assert narrator.caption(race.state, 0, None).headline == "▲ Team 2, a solo agent: a1 scored 1."
    chosen = narrator.caption(race.state, 0, 1)
    assert chosen.headline == "★ Team 1: a2 read post 1, and went from 2.288 to 2.62."
    assert chosen.detail == "That is the race's best so far. Post 1 was “Mirror it”."

    feed = ReplayFeed(race.folder, length=60)
    positions = []
    for _ in range(61):
        feed.advance(1)
        positions.append(feed.position)
    pauses = [at for at, run in itertools.groupby(positions) if len([*run]) >= READING_SECONDS]
    assert {step.time for step in feed.whole.history} <= set(pauses)
    assert positions[-1] == feed.whole.raced


def test_captions_make_nothing_of_a_gain_beyond_the_tenth_digit():
    state = demo_feed().whole
    state.teams[1].activity.clear()  # Its last news is a post.
    assert Narrator().caption(state, 0, 2).detail.startswith("That is level with the race's")
    state.teams[3].history.pop()
    assert Narrator().caption(state, 0, 4).headline.endswith("on 2.63598 by a hair.")


@pytest.mark.slow
async def test_a_finished_run_is_presented_in_a_chosen_length(race):
    async with (app := TeamraceApp(race.folder)).run_test(size=(100, 30)) as pilot:
        await showing(app, "The run finished")
        await pilot.press("escape", "P")
        await showing(app, "Length")
        await type_in(pilot, "soon")
        await pilot.press("enter")
        await showing(app, 'A replay cannot last "soon"')
        await type_in(pilot, "10m")
        await pilot.press("enter")
        await showing(app, "Give a value.", "1 team of 2 and 1 solo agent")
        await pilot.press("enter", "space", "n")
        await showing(app, "a2 scored 2.288.", " left")
        await pilot.press("n")
        await showing(app, "Team 1: a2 read post 1, and went from", "Team 2 (solo)")
        await pilot.press("P")
        await showing(app, "Team 1 ★ 2.62")
        await until(lambda: "That is the race's best so far" not in shown(app))


@pytest.mark.slow
async def test_a_race_for_an_audience_waits_behind_the_card(tmp_path):
    race = Race(tmp_path, lambda *_: asyncio.Future())
    launch = race._launch

    def launch_paused():
        started = launch()
        race.folder.amend([BY_A_PERSON])
        return started

    race._launch = launch_paused
    async with race, TeamraceApp(race.folder, is_presented=True).run_test() as pilot:
        await showing(pilot.app, "The problem", "Live: 1 solo agent")
        assert race.state.phase == "paused"
        await pilot.press("enter")
        await until(lambda: race.state.phase == "running")
