"""Whole runs on servers that misbehave. The errors have the form of each server's source."""

import contextlib
import json
import re
import threading
import time

import httpx
import pytest

from support.mock_server import error, mock_server, prompt_tokens, stream
from support.processes import free_port, listening, teamrace, wait_until
from support.server_race import of, race
from teamrace.engine.models.server import servers
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.teams import team

LIMIT = 3000
WHOLE = stream({"content": "whole"})


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(servers, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(team, "FIRST_BACK_OFF", 0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        error(429, "slow down"),
        error(503, "Loading model"),
        error(500, "Context size has been exceeded."),
        (503, "application/json", '{"error": "server busy, please try again."}'),
        (502, "text/html", "<html>Bad Gateway</html>"),
        (200, "text/event-stream", ""),
        (200, "text/event-stream", 'data: {"choices": [{"del'),
        (200, "text/event-stream", 'data: {"error": {"message": "died", "code": 500}}\n\n'),
        stream({"content": "half"}, finish=None),
        stream({"content": "half"}, finish="abort"),
    ],
)
async def test_a_passing_fault_costs_nothing(tmp_path, fault):
    with mock_server([fault, fault, WHOLE]) as server:
        state, events = await race(tmp_path, server, agent_turns=1)
    assert [turn.reply.text for turn in of(events, "turn")] == ["whole"]
    assert (state.status, state.spent.output_tokens) == ("finished", 7)
    assert server.bodies[0]["messages"] == server.bodies[2]["messages"]


@pytest.mark.slow
async def test_retry_after_is_heeded_and_a_silent_server_times_out(tmp_path):
    def script(body):
        times.append(time.monotonic())
        if len(times) == 2:
            released.wait(60)
        return error(429, "wait", {"Retry-After": "1"}) if len(times) == 1 else WHOLE

    times, released = [], threading.Event()
    with mock_server(script) as server:
        state, _ = await race(tmp_path, server, agent_turns=1, server_timeout=1)
        released.set()
    assert state.status == "finished"
    assert len(times) >= 3
    assert times[1] - times[0] >= 1


async def test_an_empty_reply_is_a_turn_and_its_agent_is_told(tmp_path):
    with mock_server([stream({"reasoning": "hm"}, finish="length"), WHOLE]) as server:
        await race(tmp_path, server, agent_turns=2)
    *_, empty, nudge = server.bodies[1]["messages"]
    assert empty["content"]
    assert "length limit" in nudge["content"]


@pytest.mark.slow
async def test_a_server_that_stays_down_stops_the_clock_and_then_the_run(tmp_path):
    with mock_server(lambda body: error(503, "down")) as server:
        state, events = await race(tmp_path, server, server_patience=4, time=3.5)
    assert (state.status, state.spent.turns) == ("failed", 0)
    assert "keeps failing" in state.reason
    assert [pause.cause for pause in of(events, "paused")] == ["server"]


@pytest.mark.parametrize("fault", [error(401, "no"), error(429, "pay", code="insufficient_quota")])
async def test_a_fault_that_waiting_cannot_cure_ends_the_run_at_once(tmp_path, fault):
    with mock_server([WHOLE, fault]) as server:
        state, _ = await race(tmp_path, server)
    assert (state.status, state.spent.turns, len(server.bodies)) == ("failed", 1, 2)


@pytest.mark.slow
@pytest.mark.parametrize("status", [400, 500])
async def test_a_transcript_that_the_server_cannot_take_is_left_behind(tmp_path, status):
    def script(body):
        time.sleep(0.02)
        if "poison" in json.dumps(body):
            return error(status, "Failed to parse tool call arguments")
        is_due = re.search("(?s)agent 1 of 2.*Begin", body["messages"][1]["content"])
        return stream({"content": "poison" if is_due else "fine"})

    with mock_server(script) as server:
        state, events = await race(tmp_path, server, team_size=2, agent_turns=60)
    assert state.spent.turns == 120
    assert len(of(events, "agent_crashed")) == 2


@pytest.mark.slow
async def test_a_busy_server_gets_fewer_requests_at_once(tmp_path):
    def script(body):
        if not slots.acquire(blocking=False):
            return error(500, "Context size has been exceeded.")
        time.sleep(0.05)
        slots.release()
        return WHOLE

    slots = threading.Semaphore(2)
    with mock_server(script) as server:
        state, events = await race(tmp_path, server, team_size=20, agent_turns=3)
    assert state.spent.turns == 60
    assert not of(events, "agent_crashed")
    assert len(server.bodies) < 130


async def test_an_agent_stays_on_its_server_and_moves_if_that_dies(tmp_path):
    def dying(body):
        if len(first.bodies) == 4:
            threading.Thread(target=stack.close).start()
            stack_closed.wait(0.3)
            return stream({"content": "half"}, finish=None)
        return WHOLE

    def agents(server):
        return [body["messages"][1]["content"][:15] for body in server.bodies]

    stack_closed = threading.Event()
    with mock_server(lambda body: WHOLE) as second, contextlib.ExitStack() as stack:
        first = stack.enter_context(mock_server(dying))
        state, _ = await race(tmp_path, first, second, team_size=2, agent_turns=6)
    (mover,) = set(agents(first))
    assert state.spent.turns == 12
    assert agents(second).count(mover) == 3


def llama_server(body):
    if prompt_tokens(body) >= LIMIT:
        message = f"request exceeds the available context size ({LIMIT} tokens), try increasing it"
        return error(400, message, type="exceed_context_size_error", n_ctx=LIMIT)
    return None


def vllm(body):
    if prompt_tokens(body) + body["max_tokens"] > LIMIT:
        return error(400, f"This model's maximum context length is {LIMIT} tokens. However, …")
    return None


def nameless(body):
    return vllm(body) and error(400, "Too long.", code="context_length_exceeded")


def unheard_of(body):
    return llama_server(body) and error(422, "Your essay will not fit on our paper.")


def dropping(body):
    while prompt_tokens(body) > LIMIT:
        del body["messages"][1]
        body["dropped"] = True


@pytest.mark.slow
@pytest.mark.parametrize("kind", [llama_server, vllm, nameless, unheard_of, dropping, "ollama"])
async def test_a_context_of_unknown_size_is_learnt_and_handed_over(tmp_path, kind):
    def script(body):
        if refusal := (dropping if kind == "ollama" else kind)(body):
            return refusal
        is_note = "nearly full" in body["messages"][-1]["content"]
        text = "my note" if is_note else "word" * min(150, body["max_tokens"])
        return stream({"content": text}, read=prompt_tokens(body), written=len(text) // 4)

    loaded = []
    ollama = {
        "/api/ps": lambda: {"models": loaded},
        "/api/generate": lambda: loaded.append({"name": "mock:latest", "context_length": LIMIT}),
    }
    with mock_server(script, pages=ollama if kind == "ollama" else {}) as server:
        state, events = await race(tmp_path, server, agent_turns=60)
    notes = [event.note for event in of(events, "message") if event.kind == "start"]
    notes = notes[3 if kind is unheard_of else 2 :]
    assert state.spent.turns == 60
    assert len(notes) >= 2
    assert set(notes) == {"my note"}
    lossy = sum("dropped" in body for body in server.bodies)
    assert lossy <= (6 if kind is dropping else 0)


async def test_dollars_are_reserved_before_each_request(tmp_path):
    """The server bills the worst that it may: a token a byte, and all that it can write."""

    def script(body):
        read = sum(len(message["content"].encode()) for message in body["messages"])
        return stream({"content": "x" * body["max_tokens"]}, read=read, written=body["max_tokens"])

    with mock_server(script) as server:
        state, _ = await race(tmp_path, server, team_size=8, dollars=0.1, context=8192)
    assert state.status == "finished"
    assert 0.08 < state.spent.dollars <= 0.1


def test_agents_hand_over_on_a_real_llama_server_with_a_shared_cache(
    server_program, tiny, tmp_path
):
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    command = [server_program, "-m", tiny, "--port", str(port), "-np", "2", "-kvu", "-c", "1024"]
    with listening(command, port):
        wait_until(lambda: httpx.get(f"{url}/models", trust_env=False).is_success)
        shape = ["--teams", 2, "--team-size", 1, "--agent-turns", 6, "--param", "n=6", "--seed", 1]
        teamrace("run", "labs", "--server", url, *shape, "--out", tmp_path / "r")
    state = RunFolder(tmp_path / "r").state()
    assert (state.status, state.spent.turns) == ("finished", 12)
    assert all(each.agents[0].contexts > 1 for each in state.teams)
