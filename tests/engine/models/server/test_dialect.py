"""Whole runs on servers with the habits of real services. The wording follows public reports."""

import itertools
import json
import time

import pytest

from support.mock_server import error, mock_server, stream, tool_call
from support.server_race import of, race
from teamrace.engine.config.config_file import build_config
from teamrace.verifiers.common.errors import UserError

ECHO = tool_call("shell", command="echo same")


def call(name, **arguments):
    return {"function": {"name": name, "arguments": json.dumps(arguments)}}


def own(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def forbidding(field):
    detail = [{"type": "extra_forbidden", "loc": ["body", field], "input": {"top_p": 1}}]
    return 422, "application/json", json.dumps({"detail": detail})


async def finished(tmp_path, script, turns=3, **settings):
    with mock_server(script) as server:
        state, events = await race(tmp_path, server, agent_turns=turns, **settings)
    assert state.status == "finished", state.reason
    assert not of(events, "agent_crashed"), state.reason
    return server.bodies, events


@pytest.mark.slow
async def test_refused_fields_are_renamed_or_left_out_and_each_change_is_told_once(tmp_path):
    def script(body):
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return error(400, "Unsupported value: it does not support 0.5.", param="temperature")
        return next((forbidding(f) for f in ("seed", "stream_options") if f in body), ECHO)

    sampling = {"temperature": 0.5, "top_p": 0.9}
    bodies, events = await finished(tmp_path, script, team_size=5, sampling=sampling)
    assert set(bodies[-1]) - {"tool_choice"} == {
        *("model", "messages", "tools", "stream", "top_p", "max_completion_tokens", "random_seed")
    }
    assert len(of(events, "notice")) == 4
    assert len(of(events, "turn")) == 15


async def test_a_limit_on_replies_is_learnt_from_the_refusal(tmp_path):
    refusal = error(400, "max_tokens is too large: 16384. It supports at most 4096.", code=400)
    bodies, _ = await finished(tmp_path, lambda b: refusal if b["max_tokens"] > 4096 else ECHO)
    assert [body["max_tokens"] for body in bodies[1:]] == [4096] * 3


async def test_the_limit_on_replies_is_never_left_out(tmp_path):
    def script(body):
        return forbidding("max_tokens" if "max_tokens" in body else "max_completion_tokens")

    with mock_server(script) as server:
        state, _ = await race(tmp_path, server, agent_turns=1)
    assert (state.status, len(server.bodies)) == ("failed", 2)
    assert "[request]" in state.reason


@pytest.mark.slow
async def test_a_field_that_was_accepted_is_not_blamed_later(tmp_path):
    script = [ECHO, error(400, "A bad seed of doubt."), ECHO]
    with mock_server(script) as server:
        await race(tmp_path, server, agent_turns=2)
    assert all("seed" in body for body in server.bodies)


async def test_an_assistant_message_goes_back_as_it_came(tmp_path):
    signed = call("shell", command="true") | {"id": "a", "extra_content": {"signature": "c2ln"}}
    details = [{"reasoning_details": [{"text": word}]} for word in "xy"]
    bodies, _ = await finished(tmp_path, lambda _: stream(*details, {"tool_calls": [signed]}))
    for message in own(bodies[-1]):
        assert message["reasoning_details"] == [{"text": "x"}, {"text": "y"}]
        assert message["tool_calls"][0]["extra_content"] == {"signature": "c2ln"}


async def test_a_server_that_refuses_its_own_fields_back_stops_getting_them(tmp_path):
    def script(body):
        if any("reasoning_content" in message for message in own(body)):
            return forbidding("reasoning_content")
        parts = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"text": "Yes."}]
        return stream({"content": parts})

    _, events = await finished(tmp_path, script)
    assert {(t.reply.thinking, t.reply.text) for t in of(events, "turn")} == {("Hm.", "Yes.")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "marks", [[{}, {}], [{"id": "a"}, {"id": "b"}], [{"index": 0, "id": x} for x in "ab"]]
)
async def test_calls_that_are_not_numbered_both_run(tmp_path, marks):
    calls = [call("shell", command=f"echo {n}") | mark for n, mark in enumerate(marks)]
    reply = stream(*({"tool_calls": [each]} for each in calls))
    _, events = await finished(tmp_path, [reply], turns=1)
    assert [result.text for result in of(events, "tool_result")] == ["0", "1"]


async def test_a_reminder_reaches_a_server_that_takes_no_user_after_a_tool(tmp_path):
    def script(body):
        roles = itertools.pairwise(message["role"] for message in body["messages"])
        refusal = error(400, "Unexpected role 'user' after role 'tool'")
        return refusal if ("tool", "user") in roles else ECHO

    bodies, _ = await finished(tmp_path, script, turns=5)
    assert "repeating yourself" in bodies[-1]["messages"][-1]["content"]


async def test_comments_are_not_progress(tmp_path):
    stalling = (time.sleep(0.05) or ": waiting\n\n" for _ in itertools.count())
    script = [(200, "text/event-stream", stalling), ECHO]
    await finished(tmp_path, script, turns=1, server_timeout=0.5)


async def test_a_stream_that_never_ends_is_cut(tmp_path):
    endless = itertools.repeat(stream({"content": "word " * 1000}, finish=None)[2])
    _, events = await finished(tmp_path, [(200, "text/event-stream", endless)], 1, context=2048)
    assert of(events, "turn")[0].reply.cut == "reply"


async def test_the_same_call_300_times_is_made_once(tmp_path):
    post = call("forum_post", title="hello", body="again")
    loop = stream(*({"tool_calls": [post | {"index": n}]} for n in range(300)), finish="length")
    bodies, events = await finished(
        tmp_path, lambda b: ECHO if own(b) else loop, turns=2, team_size=2
    )
    assert len(of(events, "post")) == 2
    assert len(own(bodies[-1])[0]["tool_calls"]) == 1
    assert "kept repeating" in bodies[-1]["messages"][-1]["content"]


async def test_a_call_that_was_cut_off_writes_nothing(tmp_path):
    cut = stream({"tool_calls": [call("write_file", path="a", content="ha")]}, finish="length")
    _, events = await finished(tmp_path, [cut], turns=1)
    assert "cut off" in of(events, "tool_result")[0].text
    assert not [*tmp_path.glob("**/agents/1/a")]


async def test_a_call_at_the_end_of_the_reasoning_runs(tmp_path):
    thinking = '<tool_call>{"name": "shell", "arguments": {"command": "echo 7"}}</tool_call>'
    _, events = await finished(tmp_path, [stream({"reasoning_content": f"So: {thinking}"})], 1)
    assert of(events, "tool_result")[0].text == "7"


async def test_a_query_and_the_request_table_reach_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMRACE_API_KEY", "a-long-secret-key")
    (file := tmp_path / "race.toml").write_text(
        '[request]\nremove = ["seed", "authorization"]\nfields = {Top-A = {onOff = true}}\n'
        'headers = {api-key = "$TEAMRACE_API_KEY"}'
    )
    changes = build_config({"task": "labs"}, str, file).request
    with mock_server([ECHO]) as server:
        server.url += "?api-version=1"
        await race(tmp_path, server, agent_turns=1, model="m", request=changes, thinking_tokens=0)
    ((path, headers),), (body,) = server.requests, server.bodies
    assert path == "/v1/chat/completions?api-version=1"
    assert "seed" not in body
    assert (headers["api-key"], headers["Authorization"]) == ("a-long-secret-key", None)
    assert body["Top-A"] == {"onOff": True}
    assert body["reasoning_effort"] == "none"
    assert b"a-long-secret" not in (tmp_path / "run/events.db").read_bytes()


@pytest.mark.parametrize(
    "settings",
    [{"server": "http://localhost/v1?key=abc"}, {"request": {"headers": {"x-api-key": "abc"}}}],
)
def test_a_key_that_the_run_would_store_is_refused(settings):
    with pytest.raises(UserError, match="TEAMRACE_API_KEY"):
        build_config({"task": "labs"} | settings, str)


async def test_after_a_reply_with_no_call_a_server_is_told_that_one_is_required(tmp_path):
    def script(body):
        return ECHO if "tool_choice" in body else stream({"content": "I will run it."})

    bodies, _ = await finished(tmp_path, script, turns=4)
    assert [body.get("tool_choice") for body in bodies] == [None, "required", None, "required"]


async def test_a_server_that_refuses_to_require_a_call_is_no_longer_asked_to(tmp_path):
    def script(body):
        return forbidding("tool_choice") if "tool_choice" in body else stream({"content": "No."})

    bodies, _ = await finished(tmp_path, script, turns=3)
    assert ["tool_choice" in body for body in bodies] == [False, True, False, False]


async def test_a_call_in_cut_text_that_may_all_be_thinking_is_not_run(tmp_path):
    considered = json.dumps({"name": "shell", "arguments": {"command": "echo ran"}})
    text = f"I could run\n<tool_call>{considered}</tool_call>\nbut no, because"
    _, events = await finished(tmp_path, lambda _: stream({"content": text}, finish="length"), 1)
    (result,) = of(events, "tool_result")
    assert "cut off" in result.text
