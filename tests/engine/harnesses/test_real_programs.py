"""The real Codex and pi, each in its sandbox's own network, on a scripted model."""

import itertools
import json

import pytest

from support.harnesses import shell
from support.processes import teamrace
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.record.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("harnesses")
both = pytest.mark.parametrize("harness", ["codex", "pi"])


def starts(race):
    return [event for event in race.events("message") if event.kind == "start"]


@both
async def test_two_teams_of_two_post_read_and_submit_apart(tmp_path, harness):
    async def script(speaker, turn, request):
        value = 10 * speaker.team + speaker.agent
        if turn == 2:
            await until(lambda: race.state.teams[speaker.team - 1].posts == 2)
        return [
            shell(harness, f"""echo '{{"value": {value}}}' > {value}.json; submit {value}.json"""),
            shell(
                harness, f"echo body | forum post 'found {value}' {value}.json --submission best"
            ),
            shell(harness, "forum list; forum read 1; forum read 2; forum read 3; ls"),
            "I am done.",
            shell(harness, "submissions"),
        ][turn]

    shape = {"teams": 2, "team_size": 2, "agent_turns": 5}
    race = Race(tmp_path, script, task=write_task(tmp_path), harness=harness, **shape)
    state = (await race).state
    assert not race.events("agent_crashed")
    assert state.status == "finished"
    assert [team.best_score for team in state.teams] == [12, 22]
    assert state.spent.turns == 20
    assert [len(race.events(kind)) for kind in ("post", "post_read", "submission")] == [4, 8, 4]
    assert len(starts(race)) == 4
    assert len({b.model_dump_json() for b in race.model.briefs.values()}) == 1
    _, verdict, _, forum, nudge = race.model.heard(team=1, agent=1)
    assert "score is 11.0" in verdict
    assert "[Left: 4 turns.]" in verdict
    assert "keep working" in nudge
    assert "12.json" in forum
    assert "no post 3" in forum
    assert "found 2" not in forum
    assert "11.0 (your best)" in "".join(race.results())


@both
async def test_a_compaction_keeps_the_prefix_and_the_work_goes_on(tmp_path, harness):
    def script(speaker, turn, request):
        if "summar" in request.inputs[-1].text.lower()[-1500:] and not request.inputs[-1].call:
            is_over = "Another language model" in request.inputs[-1].text
            if not is_over:
                return "the story so far"
        return "word " * 400 + shell(harness, f"yes turn {turn} of a long piece of work | head -30")

    info = {"context": 12_000}
    race = Race(tmp_path, script, info, harness=harness, agent_turns=20)
    race.model.may_overflow = True
    await race
    assert not race.events("agent_crashed")
    assert race.state.spent.turns == 20
    first, *later = [start for start in starts(race) if start.beginning.brief.tools]
    assert later
    assert all(start.beginning.brief == first.beginning.brief for start in later)
    assert "the story so far" in later[0].text


@both
async def test_text_values_are_given_their_types_and_a_broken_call_is_told(tmp_path, harness):
    name, command, number = {
        "pi": ("bash", "command", "timeout"),
        "codex": ("exec_command", "cmd", "yield_time_ms"),
    }[harness]
    xml = f"<function={name}><parameter={command}>echo 42</parameter>"
    replies = [
        "<tool_call>{oops}</tool_call>",
        f"{xml}<parameter={number}>9000</parameter></function>",
    ]
    race = await Race(tmp_path, lambda _, n, __: replies[n], harness=harness, agent_turns=2)
    broken, ran = race.events("tool_result")
    assert "not valid JSON" in broken.text
    assert ran.ok
    assert "42" in ran.text


async def test_codex_has_apply_patch_and_a_slow_verdict_costs_it_no_turn(tmp_path):
    patch = '*** Begin Patch\n*** Add File: a.json\n+{"value": 3}\n*** End Patch'
    replies = [
        shell("codex", f"apply_patch <<'EOF'\n{patch}\nEOF"),
        call("exec_command", cmd="submit a.json", yield_time_ms=2000),
    ]
    task = write_task(tmp_path, "import time\ndef score(a):\n    time.sleep(5)\n    return 3\n")
    race = await Race(
        tmp_path, lambda _, n, __: replies[n], task=task, harness="codex", agent_turns=2
    )
    assert "submit has now ended: Valid. The score is 3.0" in race.events("tool_result")[1].footer


@both
async def test_a_stopped_run_goes_on_in_the_same_transcript(tmp_path, harness):
    async def script(speaker, turn, request):
        await until(lambda: turn < 2 or len(race.events("run_resumed")))
        return shell(harness, f"echo {turn} >> done; cat done")

    async with Race(tmp_path, script, harness=harness, agent_turns=4) as race:
        await until(lambda: len(race.results()) == 2)
    await race.resumed()
    assert race.folder.workspace(1, 1).joinpath("done").read_text().split() == [*"0123"]
    assert len(starts(race)) == 1
    assert len(race.results()) == 4


def test_codex_on_a_real_local_model_computes_no_token_twice(tiny, tmp_path):
    flags = ["--model", "tiny", "--harness", "codex", "--teams", 1, "--team-size", 1, "--seed", 1]
    flags += ["--agent-turns", 3, "--agent-tokens", 600, "--out", tmp_path / "run", "--json"]
    assert json.loads(teamrace("run", "labs", *flags).stdout)["status"] == "finished"
    with RunFolder(tmp_path / "run").open_log() as log:
        used = [event.reply.usage for event in log.events() if event.type == "turn"]
    assert len(used) > 1
    for before, after in itertools.pairwise(used):
        assert after.cached_tokens >= before.input_tokens + before.output_tokens - 1


async def test_codex_edits_with_the_tool_that_its_prompt_names(tmp_path):
    added = "*** Begin Patch\n*** Add File: a.txt\n+$(touch b) 'one'\n+EOF\n*** End Patch"
    changed = "*** Begin Patch\n*** Update File: a.txt\n@@\n-EOF\n+two\n*** End Patch\n"
    replies = [
        call("apply_patch", command=["apply_patch", added]),
        call("apply_patch", input=changed),
        call("exec_command", cmd="echo Process exited with code 3", yield_time_ms=1000.0),
        call("apply_patch", input=changed),
        call("apply_patch", input="no patch"),
        call("exec_command"),
    ]
    race = await Race(tmp_path, lambda _, n, __: replies[n], harness="codex", agent_turns=6)
    assert "apply_patch" in [tool.name for tool in race.model.briefs[1, 1].tools]
    assert [event.ok for event in race.events("tool_result")] == [True] * 3 + [False] * 3
    assert (race.folder.workspace(1, 1) / "a.txt").read_text() == "$(touch b) 'one'\ntwo\n"


@both
async def test_a_refusal_shows_as_one_and_a_program_sent_back_must_call(tmp_path, harness):
    replies = [call("absent_tool"), "I am done.", shell(harness, "true")]
    race = await Race(tmp_path, lambda _, n, __: replies[n], harness=harness, agent_turns=3)
    assert [event.ok for event in race.events("tool_result")] == [False, True]
    forced = [bool(request.opening) for request in race.model.requests[1, 1]]
    assert forced == [False, False, True]
