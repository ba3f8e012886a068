"""The gateway, as small programs of our own find it."""

import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.harnesses import requirements
from teamrace.engine.harnesses.programs import KNOWN
from teamrace.engine.teams import team
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.usefixtures("with_namespaces")

CLIENT = """
import json, os, subprocess, urllib.request, urllib.error

def post(body, path="/chat/completions", key=os.environ["OPENAI_API_KEY"]):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, data)
    request.add_header("Authorization", "Bearer " + key)
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return error.code

TOOLS = [{"function": {"name": "sh"}}]
messages = [{"role": "user", "content": os.environ["TEAMRACE_MESSAGE"]}]

def turn():
    messages.append(post({"messages": messages, "tools": TOOLS})["choices"][0]["message"])
    for call in messages[-1].get("tool_calls", []):
        output = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return "tool_calls" in messages[-2]
"""
LOOP = "while turn(): pass"


def sh(command):
    return call("sh", command=command)


def race_of(tmp_path, script, program=LOOP, **settings):
    task = write_task(tmp_path, files={"starter/agent.py": CLIENT + program})
    return Race(tmp_path, script, task=task, harness_command="python agent.py", **settings)


async def test_any_chat_program_races_and_is_started_again_with_its_record(tmp_path):
    script = steps(
        sh("mkdir d; cd d; echo '{\"value\": 4}' > a; submit a; forum list"), "Done.", ""
    )
    race = await race_of(tmp_path, script, agent_turns=3)
    assert race.state.best_score == 4
    assert "no forum" in race.results()[0]
    assert "1. 4.0 (your best)" in race.model.heard()[-1]
    assert "Give a value." in race.model.briefs[1, 1].system


async def test_it_reaches_nothing_but_its_own_gateway(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMRACE_API_KEY", "the-real-secret-key")
    look = "env; cat /proc/net/dev; grep ' 0A ' /proc/net/tcp | wc -l"
    race = await race_of(tmp_path, steps(sh(look)), team_size=2, agent_turns=1)
    for text in race.results():
        interfaces = [line.split(":")[0].strip() for line in text.splitlines() if "   0 " in line]
        assert "real-secret" not in text
        assert "eth0" not in interfaces
        assert "lo" in interfaces
        assert text.endswith("\n1")
    keys = {line for text in race.results() for line in text.split() if "API_KEY" in line}
    assert len(keys) == 2


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [True, False])
async def test_bad_requests_are_refused_and_cost_no_turn(tmp_path, sandbox):
    program = """
bad = [b"{", [], {}, {"messages": [7]}, {"messages": []}, {"messages": messages, "tools": [1]}]
codes = [*map(post, bad), post({"messages": messages}, key="x"), post({}, "/other")]
codes.append(post({"words": 3}, "/team")["ok"])
post({"input": str(codes)}, "/responses")
"""
    race = await race_of(tmp_path, steps(""), program, agent_turns=1, sandbox=sandbox)
    assert race.model.heard() == [str([400] * 6 + [401, 404, False])]


async def test_a_rewritten_conversation_begins_a_transcript_with_its_turns(tmp_path):
    program = "turn(); turn(); messages[2]['content'] = 'elided'; turn(); turn()"
    race = await race_of(tmp_path, lambda _, n, __: sh(f"echo {n}"), program, agent_turns=3)
    _, second = [event.beginning for event in race.events("message") if event.kind == "start"]
    assert [exchange.reply for exchange in second.earlier] == [
        t.reply for t in race.events("turn")[:2]
    ]
    assert [second.earlier[1].inputs[0].text, second.inputs[0].text] == ["elided", "1"]
    assert race.results() == ["0", "1", "2"]


async def test_a_pause_holds_its_request_and_a_step_lets_one_through(tmp_path):
    async with race_of(tmp_path, lambda *_: sh("true"), debug=True) as race:
        await until(lambda: race.events("agent_paused"))
        await race.tell("step")
        await until(lambda: len(race.events("agent_paused")) == 2)
        assert race.state.spent.turns == 1


@pytest.mark.slow
async def test_a_program_that_keeps_crashing_is_lost_with_its_last_output(tmp_path, monkeypatch):
    monkeypatch.setattr(team, "FIRST_BACK_OFF", 0.01)
    race = await race_of(tmp_path, steps(), "raise SystemExit('no licence')", agent_turns=3)
    assert race.state.status == "failed"
    assert len(race.events("agent_crashed")) == team.MAX_CRASHES
    assert "exited with code 1" in race.state.reason
    assert "no licence" in race.state.reason


@pytest.mark.slow
async def test_a_command_that_hangs_ends_its_program_and_not_its_agent(tmp_path):
    limits = {"seconds": 5, "job_seconds": 5}
    race = await race_of(tmp_path, steps(sh("sleep 984"), ""), agent_turns=2, limits=limits)
    assert race.state.spent.turns == 2
    assert not race.events("agent_crashed")


def test_what_is_missing_is_named_with_its_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    config = RunConfig(task="labs", agents=2, team_sizes=[2], arm=[{"size": 2, "harness": "Pi"}])
    with pytest.raises(UserError, match="npm install -g @mariozechner/pi-coding-agent@"):
        requirements.require_harnesses(config)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pi").touch(0o755)
    (tmp_path / "package.json").write_text('{"version": "0.1.0"}')
    (warning,) = requirements.require_harnesses(config)
    assert "0.1.0 is untested" in warning
    assert KNOWN["pi"].install in warning
    monkeypatch.setattr(requirements, "namespaces_work", lambda: False)
    with pytest.raises(UserError, match="user namespaces"):
        requirements.require_harnesses(config)
