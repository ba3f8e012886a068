"""A person's question for a copy of an agent, and a hint for one agent or for all teams."""

import asyncio
import json

import pytest

import teamrace as api
from support.mock_server import error, mock_server, stream, tool_call
from support.processes import teamrace
from support.scripted import Race, call, until
from support.server_race import race as race_on_server
from support.tasks import write_task
from teamrace.engine.client.interview import Interview
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.slow


async def test_a_live_agent_is_asked_and_the_race_does_not_change(tmp_path):
    async def script(speaker, turn, request):
        if turn:
            return await asyncio.Future()
        return call("submit", answer={"value": 7}) + call("shell", command="sleep 600")

    async def copy(request):
        heard.append([(item.call and item.call.name, item.text) for item in request.inputs])
        await race.tell("break")  # Other commands do not wait for an answer.
        return call("shell", command="touch x") if len(heard) == 1 else f"Answer {len(heard)}."

    heard = []
    async with Race(tmp_path, script, task=write_task(tmp_path)) as race:
        race.model.copy = copy
        await until(lambda: race.events("tool_started"))
        seq = race.state.seq
        interview = Interview(race.folder, 1, 1)
        assert (await interview.ask("Why 7?")).text == "Answer 2."
        assert (await interview.ask("And then?")).text == "Answer 3."
        for team, agent, question in ((2, 1, "Why?"), (1, 0, "Why?"), (1, 1, " ")):
            with pytest.raises(UserError, match=r"no team 2|no agent 0|empty"):
                await Interview(race.folder, team, agent).ask(question)
        since = {event.type for event in race.events()[seq:]}
    assert since <= {"breakpoints_set", "machine_used"}
    assert not race.state.teams[0].helped
    assert not (race.folder.workspace(1, 1) / "x").exists()
    assert [name for name, _ in heard[0]] == ["submit", "shell", None]
    assert heard[0][2][1].endswith("Why 7?")
    assert heard[2] == [(None, "And then?")]
    ((speaker, brief, earlier),) = race.model.copied
    assert (speaker.team, speaker.agent, len(earlier)) == (1, 1, 1)
    assert brief == race.model.briefs[1, 1]


async def test_a_finished_agent_is_asked_with_its_whole_transcript(tmp_path):
    replies = [tool_call("submit", answer={"value": 7})]
    replies += [stream({"content": text}) for text in ("Luck.", "More.", "Shell.")]
    with mock_server([*replies, error(400, "No.")]) as server:
        await race_on_server(tmp_path, server, task=write_task(tmp_path), agent_turns=1)
        run = tmp_path / "run"
        log = list(api.open_run(run).events())
        first = await asyncio.to_thread(api.ask, run, "Why 7?")
        second = await asyncio.to_thread(first.ask, "And then?")
        printed = teamrace("ask", run, "Again?", "--team", 1, "--agent", 1, "--json")
        with pytest.raises(UserError, match="The model did not answer"):
            await asyncio.to_thread(api.ask, run, "Once more?")
    assert (first.text, second.text) == ("Luck.", "More.")
    assert json.loads(printed.stdout)["answer"] == "Shell."
    raced, asked, going_on = (body["messages"] for body in server.bodies[:3])
    assert asked[:2] == raced
    assert [message["role"] for message in asked[2:]] == ["assistant", "tool", "user"]
    assert going_on[:5] == asked
    assert [message["content"] for message in going_on[5:]] == ["Luck.", "And then?"]
    assert list(api.open_run(run).events()) == log


async def test_a_hint_goes_to_one_agent_or_to_all_teams(tmp_path):
    script = lambda speaker, turn, request: call("forum_list")  # noqa: E731
    race = Race(tmp_path, script, task=write_task(tmp_path), teams=2, team_size=2, debug=True)
    async with race:
        await until(lambda: len(race.events("agent_paused")) == 4)
        await race.tell("hint", team=1, agent=2, title="Just you")
        assert [team.helped for team in race.state.teams] == [True, False]
        await race.tell("hint", title="Everyone")
        for wrong in ({"team": 1, "agent": 3}, {"agent": 1}):
            with pytest.raises(UserError, match=r"no agent 3|no team"):
                await race.tell("hint", title="x", **wrong)
        await race.tell("step")
        await until(lambda: len(race.events("tool_result")) == 4)
    lists = {(each.team, each.agent): each.text for each in race.events("tool_result")}
    assert [who for who, text in lists.items() if "Just you" in text] == [(1, 2)]
    assert all("Everyone" in text for text in lists.values())
    told = [each for each in race.events("message") if each.kind == "hint"]
    assert [(each.team, each.agent) for each in told] == [(1, 2)]
