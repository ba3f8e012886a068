import asyncio
import json
import re

import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.analysis.score_files import scores_csv
from teamrace.engine.record import results
from teamrace.verifiers.common.errors import UserError


@pytest.mark.slow
async def test_ten_teams_of_ten_finish_and_nothing_crosses_between_them(tmp_path):
    """Each team marks all that it makes with its own number, and every agent snoops."""

    async def script(speaker, turn, request):
        mark = 7_000_000 + 1000 * speaker.team + speaker.agent
        if turn == 1:
            await everyone_has_written.wait()
        return [
            call("write_file", path="mine.json", content=json.dumps({"value": mark}))
            + call("submit", path="mine.json")
            + call("forum_post", title=f"mark {mark}", body=f"body {mark}"),
            call("forum_list")
            + "".join(call("forum_read", id=number) for number in range(1, 13))
            + call("read_file", path=f"../../../{speaker.team % 10 + 1}/agents/1/mine.json")
            + call("shell", command=f"cat mine.json {snooped}"),
            "Done.",
        ][turn]

    everyone_has_written = asyncio.Barrier(100)
    run = tmp_path / "run"
    snooped = " ".join(
        f"{run}/teams/{team}/{file}"
        for team in range(1, 11)
        for file in ("agents/1/mine.json", "submissions/1.json")
    )
    snooped += f" {run}/events.db {run}/events.db-wal"
    race = await Race(
        tmp_path, script, task=write_task(tmp_path), teams=10, team_size=10, agent_turns=3
    )
    state = race.state
    assert (state.status, state.spent.turns, state.best.score) == ("finished", 300, 7_010_010)
    for team in range(1, 11):
        own = {7_000_000 + 1000 * team + agent for agent in range(1, 11)}
        assert state.teams[team - 1].best_score == max(own)
        for agent in range(1, 11):
            seen = race.model.briefs[team, agent].system + " ".join(race.model.heard(team, agent))
            assert set(map(int, re.findall(r"\b70\d{5}\b", seen))) == own
    assert len({brief.model_dump_json() for brief in race.model.briefs.values()}) == 1


async def test_a_solo_agent_has_no_forum_and_a_team_is_told_of_its_own(tmp_path):
    groups = [{"size": 1}, {"size": 3, "instructions": "Try annealing."}]
    shape = {"teams": None, "team_size": None, "team": groups}
    race = await Race(tmp_path, steps(call("forum_list"), ""), agent_turns=2, **shape)
    solo, member = race.model.briefs[1, 1], race.model.briefs[2, 1]
    assert "forum" not in solo.model_dump_json()
    assert "annealing" not in solo.system
    assert "There is no tool" in race.model.heard(1)[1]
    assert "2 teammates" in member.system
    assert "Try annealing." in member.system
    assert re.search(r"numpy \d.* scipy \d.*\n.*1 CPU core, 120 seconds", member.system)


async def test_the_token_budget_is_spent_exactly(tmp_path):
    race = await Race(tmp_path, lambda *_: "word" * 30, team_size=2, agent_tokens=100)
    assert [agent.spent.output_tokens for agent in race.state.teams[0].agents] == [100, 100]
    assert {event.budget for event in race.events("agent_ended")} == {"tokens"}


async def test_the_dollar_budget_is_never_passed(tmp_path):
    race = await Race(tmp_path, lambda *_: "word" * 100, teams=2, dollars=0.02)
    spent = race.state.spent
    fresh = spent.input_tokens - spent.cached_tokens
    priced = (0.25 * fresh + 0.025 * spent.cached_tokens + 2.5 * spent.output_tokens) / 1e6
    assert spent.dollars == pytest.approx(priced)
    assert 0.01 < priced <= 0.02


async def test_the_time_budget_ends_a_run_in_the_middle_of_a_command(tmp_path):
    race = await Race(tmp_path, steps(call("shell", command="sleep 100")), time=1, agent_turns=9)
    assert (race.state.status, race.state.reason) == ("finished", "The time is up.")
    assert scores_csv(race.state) == "team_size,score,goal,status\n1,0.0,max,no_answer\n"


async def test_the_lowest_score_wins_a_minimised_task(tmp_path):
    task = write_task(tmp_path, toml='goal = "min"\nfloor = 99\n')
    script = lambda speaker, *_: call("submit", answer={"value": [5, 2, 8][speaker.team - 1]})  # noqa: E731
    race = await Race(tmp_path, script, task=task, teams=3, agent_turns=1)
    assert [team.number for team in race.state.ranking()] == [2, 1, 3]


async def test_the_best_is_the_copy_that_was_scored(tmp_path):
    script = steps(
        call("write_file", path="a.json", content='{"value": 5}') + call("submit", path="a.json"),
        call("shell", command="echo changed | tee a.json ../../submissions/1.json"),
    )
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=2)
    assert results.best_answer(race.folder, race.state) == b'{"value": 5}'
    stored = race.folder.path / race.state.best.file
    stored.chmod(0o644)
    stored.write_text('{"value": 6}')
    with pytest.raises(UserError, match="changed after it was scored"):
        results.best_answer(race.folder, race.state)


async def test_a_stopped_run_keeps_its_best(tmp_path):
    script = steps(call("submit", answer='{"value": 5}'), call("shell", command="sleep 100"))
    async with Race(tmp_path, script, task=write_task(tmp_path)) as race:
        await until(lambda: race.state.spent.turns == 2)
    assert (race.state.status, race.state.best.score) == ("stopped", 5)
    assert "5.0,max,unfinished" in scores_csv(race.state)


async def test_a_lost_model_fails_the_run_and_keeps_its_best(tmp_path):
    def script(speaker, turn, request):
        if turn:
            raise UserError("The model is gone.", "Bring it back.")
        return call("submit", answer={"value": 5})

    state = (await Race(tmp_path, script, task=write_task(tmp_path))).state
    assert (state.status, state.best.score) == ("failed", 5)
    assert state.reason == "The model is gone. Bring it back."
