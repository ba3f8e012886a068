import json

import httpx
import pytest

from support.mock_server import error, mock_server, stream, tool_call
from support.processes import free_port, listening, teamrace, wait_until
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.protocol import Brief, ContextFullError, Input, Request, Speaker, Usage
from teamrace.engine.models.server import server_model as client
from teamrace.engine.tools.tool_list import free_tools
from teamrace.tasks.loading.catalogue import load_task
from teamrace.verifiers.common.errors import UserError

BRIEF = Brief(system="Work.", tools=free_tools(load_task("labs"), forum=False))


async def converse(server, turns=1, notices=None, **settings):
    async def emit(event):
        notices.append(getattr(event, "text", event.type))

    config = RunConfig(task="labs", server=server.url, **settings)
    replies, inputs = [], [Input(text="Begin.")]
    async with client.open_server(config, emit) as model:
        conversation = model.open(BRIEF, Speaker(team=1, agent=1, team_size=1))
        for _ in range(turns):
            request = Request(inputs=inputs, max_tokens=99, seed=1)
            replies.append(await conversation.reply(request, lambda text: None))
            inputs = [Input(text="result", call=call) for call in replies[-1].calls]
    return replies


async def test_a_streamed_call_is_put_together_and_answered_in_the_next_request():
    with mock_server([tool_call("shell", command="ls"), stream({"content": "a\u2028b"})]) as server:
        first, second = await converse(server, 2, sampling={"top_p": 0.5}, reasoning_effort="low")
    assert (first.calls[0].name, first.calls[0].arguments) == ("shell", {"command": "ls"})
    assert first.usage == Usage(input_tokens=50, cached_tokens=30, output_tokens=7)
    assert second.text == "a\u2028b"
    body = server.bodies[1]
    assert body["messages"][-1] == {"role": "tool", "tool_call_id": "abc", "content": "result"}
    assert (body["top_p"], body["reasoning_effort"], body["model"]) == (0.5, "low", "mock")
    assert "temperature" not in body


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_thinking_is_kept_under_the_server_s_own_name(field):
    with mock_server(lambda body: stream({field: "Hm."}, {"content": "Yes."})) as server:
        reply, _ = await converse(server, 2)
    assert (reply.thinking, reply.text) == ("Hm.", "Yes.")
    assert server.bodies[1]["messages"][2][field] == "Hm."


@pytest.mark.slow
async def test_passing_faults_are_tried_again_and_reported_once():
    faults = [error(429, "slow down"), error(503, "loading"), stream({"content": "a"}, finish=None)]
    notices = []
    with mock_server([*faults, stream({"content": "whole"})]) as server:
        (reply,) = await converse(server, notices=notices)
    assert reply.text == "whole"
    assert sum("Trying again" in text for text in notices) == 1
    assert "429" in notices[0]
    assert "answers again" in notices[-1]


async def test_a_server_that_keeps_failing_is_given_up():
    giving_up = pytest.raises(UserError, match="keeps failing: HTTP 500, boom")
    with mock_server(lambda body: error(500, "boom")) as server, giving_up:
        await converse(server, notices=[], server_patience=0.1)


async def test_a_full_context_is_told_from_other_refusals():
    script = [error(400, "This model's maximum context length is 4096"), error(400, "no tools")]
    with mock_server(script) as server:
        with pytest.raises(ContextFullError):
            await converse(server)
        with pytest.raises(UserError, match="no tools"):
            await converse(server)


async def test_the_key_is_sent_and_never_shown(monkeypatch):
    monkeypatch.setenv("TEAMRACE_API_KEY", "key-123")
    with (
        mock_server([error(401, "key-123 is wrong")]) as server,
        pytest.raises(UserError) as caught,
    ):
        await converse(server)
    assert server.keys == ["Bearer key-123"]
    assert "key-123" not in str(caught.value)


async def test_a_server_with_several_models_needs_one_named():
    with mock_server([], models=["a", "b"]) as server, pytest.raises(UserError, match="a, b"):
        await converse(server)


def test_a_race_on_a_real_llama_server(server_program, tiny, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    command = [server_program, "-m", tiny, "--port", str(port), "-np", "2", "-c", "8192"]
    with listening(command, port):
        wait_until(lambda: httpx.get(f"{url}/models", trust_env=False).is_success)
        shape = ["--teams", 1, "--team-size", 2, "--agent-turns", 3, "--param", "n=10", "--seed", 1]
        run = teamrace("run", "labs", "--server", url, *shape, "--out", tmp_path / "r", "--json")
    summary = json.loads(run.stdout)
    assert summary["status"] == "finished"
    assert summary["best"]["score"] > 0
    assert summary["usage"]["turns"] == 6
    assert summary["usage"]["cached_tokens"] > 0
