import asyncio
import csv
import json
import random
import shutil

import pytest
from textual.widgets import Input

from support.mock_server import mock_server, stream, tool_call
from support.processes import teamrace
from support.screens import form_app, showing
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.analysis.likeness import STRANGERS, likeness_over_time
from teamrace.engine.analysis.score_files import scores_csv
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("fresh_home")


def by_size(body):
    """Teams of two do best."""
    return tool_call(
        "submit", answer={"value": 10 * ("1 teammate " in str(body)) + body["seed"] % 100 / 100}
    )


@pytest.mark.slow
def test_a_comparison_is_reported_exported_resumed_and_used_to_choose_a_size(tmp_path):
    task, run = write_task(tmp_path), tmp_path / "run"
    with mock_server(by_size) as server:
        common = [task, "--server", server.url, "--agent-turns", 1, "--seed", 1]
        guided = teamrace("run", *common, "--agents", 4, "--team-size", "auto")
        summary = teamrace(
            "compare", *common, "--agents", 4, "--repeats", 3, "--out", run, "--json"
        )
        learnt = teamrace("run", *common, "--agents", 6, "--team-size", "auto", "--json")
        resumed = json.loads(teamrace("resume", run, "--agent-turns", "+1", "--json").stdout)
    summary = json.loads(summary.stdout)
    assert [team["size"] for team in summary["teams"]] == [1, 2, 1, 4, 1, 2, 1] * 3
    assert [(size["team_size"], size["samples"]) for size in summary["report"]["sizes"]] == [
        (1, 12),
        (2, 6),
        (4, 3),
    ]
    assert summary["report"]["recommended_team_size"] == 2
    assert resumed["usage"]["turns"] == 72
    assert "paper's guidance" in guided.stderr
    assert "Team size 2, from 2 earlier runs" in learnt.stderr
    assert [team["size"] for team in json.loads(learnt.stdout)["teams"]] == [2, 2, 2]

    (file := tmp_path / "scores.csv").write_text(teamrace("export", run, "--scores").stdout)
    from_file = json.loads(teamrace("report", file, "--agents", 4, "--json").stdout)
    assert [size | {"dollars_a_team": None} for size in resumed["report"]["sizes"]] == from_file[
        "sizes"
    ]
    assert "count twice" in teamrace("report", run, shutil.copytree(run, tmp_path / "copy")).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--agents 12"),
        ("--agents 10 --team-sizes 1,3", "Teams of 3 cannot make 10"),
        ("--agents 10 --team-sizes 1,x", '--team-sizes cannot be "x"'),
        ("--agents 9999 --repeats 99999", "the limit is"),
        ("--agents 4 --arm size=1,manager", "A manager needs"),
        ("--agents 4 --arm size=2,manger", "Did you mean manager"),
        ("--agents 4 --arm size=1,model=big", "equal dollars"),
    ],
)
def test_an_unfair_or_mistyped_comparison_is_refused(flags, message):
    assert message in teamrace("compare", "labs", *flags.split()).stderr


@pytest.mark.slow
def test_another_model_races_at_equal_dollars(tmp_path):
    def brief(body):
        return stream({"content": "Hm."}, written=min(7, body["max_tokens"]))

    with mock_server(brief) as cheap, mock_server(brief, models=["=big"]) as dear:
        arm = f"size=1,count=1,model==big,server={dear.url},input=1,cached=0.1,output=200"
        flags = [
            "--agents",
            4,
            "--team-sizes",
            2,
            "--arm",
            arm,
            "--dollars",
            0.016,
            "--context",
            4096,
        ]
        run = teamrace(
            "compare",
            write_task(tmp_path),
            "--server",
            cheap.url,
            *flags,
            "--out",
            tmp_path / "r",
            "--json",
        )
    state = RunFolder(tmp_path / "r").state()
    assert [team.spec.dollars * team.spec.size for team in state.teams] == pytest.approx(
        [0.004, 0.008, 0.004]
    )
    assert state.teams[1].spent.turns == len(dear.bodies)
    assert 0.004 < state.teams[1].spent.dollars <= 0.008
    (other,) = json.loads(run.stdout)["report"]["other_arms"]
    assert (other["arm"], other["teams"]) == ("=big", 1)
    assert list(csv.reader(scores_csv(state).splitlines()))[2][4] == "'=big"


def test_the_paper_s_price_by_the_hour():
    arms = [{"size": 1, "count": 1, "model": "frontier"}]
    config = RunConfig(
        task="labs", agents=12, team_sizes=[1], arm=arms, time="12h", prices={"gpu_hour": 4 * 4.54}
    )
    ours, theirs = (
        [spec for spec in config.specs if bool(spec.own_model) is own] for own in (False, True)
    )
    assert ours[0].dollars_a_second * config.seconds == pytest.approx(18.16)
    assert theirs[0].dollars == pytest.approx(12 * 18.16)


@pytest.mark.slow
async def test_dollars_by_the_hour_buy_time(tmp_path):
    race = await Race(tmp_path, lambda *_: "", team_size=2, dollars=0.01, prices={"gpu_hour": 36})
    assert race.state.reason == "The time is up."
    assert race.state.spent.dollars == pytest.approx(race.state.raced / 100)


async def test_under_a_manager_workers_cannot_read_each_other(tmp_path):
    async def script(speaker, turn, request):
        await until(lambda: not turn or race.state.teams[0].posts == 3)
        reads = "".join(call("forum_read", id=number) for number in (1, 2, 3))
        return (
            call("forum_list") + reads
            if turn
            else call("forum_post", title=f"by{speaker.agent}", body="")
        )

    groups = [{"size": 3, "manager": True}, {"size": 2, "against_herding": True}, {"size": 2}]
    race = Race(tmp_path, script, teams=None, team_size=None, team=groups, agent_turns=2)
    results = [event for event in (await race).events("tool_result") if event.team == 1]
    seen = [
        {n for n in "123" for e in results if e.agent == agent and f"by{n}" in e.text}
        for agent in (1, 2, 3)
    ]
    assert seen == [{*"123"}, {*"12"}, {*"13"}]
    prompts = [race.model.briefs[team, 1].system for team in (1, 2, 3)]
    assert [("manager" in text, "search wide" in text) for text in prompts] == [
        (True, False),
        (False, True),
        (False, False),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
async def test_culling_gives_the_trailing_teams_budget_to_the_leaders(seed, tmp_path):
    chance = random.Random(seed)

    async def script(speaker, turn, request):
        if turn == 1:  # From here on in step, so that replies arrive while teams are culled.
            await until(lambda: all(team.best for team in race.state.teams))
            await together.wait()
        for _ in range(chance.randrange(3)):
            await asyncio.sleep(0)
        return "" if turn else call("submit", answer={"value": speaker.team})

    task = write_task(tmp_path, toml='goal = "min"\nfloor = 9')
    together = asyncio.Barrier(4)
    race = Race(tmp_path, script, task=task, teams=4, agent_turns=20, cull=True)
    state = (await race).state
    assert [event.teams for event in race.events("culled")] == [[3, 4], [2]]
    assert state.spent.turns == 80
    assert state.teams[0].spent.turns > 45
    assert state.best.score == 1
    assert {row.split(",")[3] for row in scores_csv(state).split()[1:]} == {"culled"}
    assert "4 culled" in teamrace("report", race.folder.path).stderr


@pytest.mark.slow
async def test_likeness_rises_when_teammates_converge(tmp_path):
    async def script(speaker, turn, request):
        await until(lambda: len(race.events("verdict")) >= 4 * turn)
        own = [speaker.team * 100 + speaker.agent * (n >= turn) + n for n in range(4)]
        return call(
            "submit", answer={"value": speaker.team + (turn < 4) * speaker.agent / 9, "own": own}
        )

    race = Race(tmp_path, script, task=write_task(tmp_path), teams=2, team_size=2, agent_turns=5)
    curves = likeness_over_time(race.folder, (await race).state)
    assert list(curves[2, ""].values()) == pytest.approx([0, 1 / 9, 2 / 8, 3 / 7, 1])
    assert set(curves[STRANGERS].values()) == {0}


@pytest.mark.slow
async def test_a_comparison_starts_from_the_form_and_shows_its_arms(tmp_path):
    app = form_app()
    with mock_server(by_size) as server:
        async with app.run_test(size=(120, 36)) as pilot:
            await showing(app, "6 agents")
            values = {
                "own_task": write_task(tmp_path),
                "server": server.url,
                "team_sizes": "1, 2,4",
            }
            for name, value in (values | {"agents": "4", "agent_turns": "1"}).items():
                app.screen.query_one(f"#{name}", Input).value = value
            await showing(app, "12 agents")
            await pilot.press("ctrl+s")
            await showing(app, "The run finished")
            await pilot.press("escape")
            await showing(app, "A solo", "B teams of 2", "C teams of 4", "4 of 4")
            await pilot.press("p")
            await showing(app, "best of K", "2 teams of 2")
