import re

import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.teams.forum import NEWEST_LISTED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        ('<tool_call>{"name": "shell", </tool_call>', "not valid JSON"),
        ("<tool_call><function=shell><parameter=command>ls</tool_call>", "needs </parameter>"),
        (call("shel", command="ls"), "Did you mean shell"),
        (call("shell", cmd="ls"), "shell(command, seconds?, background?)"),
        (call("shell", command="a\0b"), "NUL"),
        (call("submit"), "exactly one"),
        (call("submit", path="absent.json"), "No such file"),
        (
            '<tool_call>{"name": "submit", "arguments": {"answer": [1, ...]}}\n</tool_call>',
            "at `...]}}`. Give every value in full",
        ),
        (call("submit", answer="[1, ...]"), "column 5. Give every value in full"),
        (call("submit", answer="{"), "Invalid. The answer is not valid JSON"),
        (call("forum_read", id=7), "no post 7"),
        (call("forum_post", title="x" * 121, body=""), "at most 120"),
        (call("read_file", path="/home/user/a.txt"), "no file to read yet. Paths are relative"),
        (call("submit", path="absent.json"), "give submit the `answer` itself"),
        (call("submit", path="absent.json", answer={"sequence": [1] * 40}), "Valid."),
        (
            call("write_file", path="a", content="") + call("submit", path="a", answer=[1]),
            "exactly one",
        ),
        (call("write_file", path="a", content=""), "Nothing is scored until you call submit"),
        (call("submit", answer=[1]), 'must be a JSON object with the key "sequence"'),
        (call("shell", command="echo ran", seconds="None", background=None), "ran"),
        (call("job", id=1), "shell with background starts one"),
        (call("submissions", id=3), "Submit an answer first"),
        (call("forum_post", title="t", body="", files="absent.py"), "No such file"),
        (call("shell", command="sleep 5 &"), "has ended with it"),
        (call("write_file", path="a", content=[1]), "Wrote a."),
        (call("submit", answer="import json"), 'the key "sequence". If this is a program'),
        ("Unlike random.py:\n```python3\nx = 1\n```", "saved as block_1_1.py"),
        ("I am done.", "keep working"),
    ],
)
async def test_a_mistake_goes_back_to_the_agent_as_feedback(tmp_path, reply, feedback):
    race = await Race(tmp_path, steps(reply, ""), team_size=2, agent_turns=2)
    assert race.state.status == "finished"
    assert feedback in race.model.heard()[-1]


async def test_files_are_shared_by_the_tools_and_start_from_the_starter(tmp_path):
    task = write_task(tmp_path, files={"starter/a.py": "x = 1  \r\nprint(x, x)\n"})
    reply = (
        call("edit_file", path="a.py", old="x = 1\nprint", new="x = 2\nprint")
        + call("edit_file", path="a.py", old="x", new="y")
        + call("edit_file", path="a.py", old="print(x; x)", new="")
        + call("shell", command="python a.py > out")
        + call("read_file", path="out")
    )
    edited, ambiguous, absent, _, read = (
        await Race(tmp_path, steps(reply), task=task, agent_turns=1)
    ).results()
    assert (edited, read) == ("Edited a.py.", "2 2\n")
    assert "occurs 3 times" in ambiguous
    assert absent.endswith("nearest is:\nprint(x, x)")


async def test_long_output_is_cut_and_kept_in_a_file(tmp_path):
    script = steps(
        call("shell", command="seq 20000"), call("shell", command="cat .teamrace/output-* | wc")
    )
    cut, counted = (await Race(tmp_path, script, agent_turns=2)).results()
    assert "characters cut" in cut
    assert "20000" in cut
    assert len(cut) < 8000
    assert counted.split()[1] == "20000"


@pytest.mark.slow
async def test_a_failing_scorer_gives_no_score_and_shows_its_traceback_only_to_the_user(tmp_path):
    task = write_task(tmp_path, "def score(answer):\n    raise KeyError('the hidden truth')\n")
    race = await Race(tmp_path, steps(call("submit", answer={})), task=task, agent_turns=1)
    (verdict,) = race.events("verdict")
    assert verdict.outcome == "failure"
    assert "hidden truth" in verdict.feedback
    assert race.state.best is None
    assert "hidden truth" not in race.results()[0]


async def test_a_full_context_is_handed_over_with_a_note_and_the_best(tmp_path):
    def script(speaker, turn, request):
        if "context is nearly full" in request.inputs[-1].text:
            return f"note of turn {turn}"
        return "word" * 200 if turn else call("submit", answer={"value": 5})

    task = write_task(tmp_path)
    race = await Race(tmp_path, script, {"context": 2048}, task=task, agent_turns=30)
    starts = [event.text for event in race.events("message") if event.kind == "start"]
    assert race.state.spent.turns == 30
    assert len(starts) > 3
    assert all("note of turn" in text and "so far is 5.0" in text for text in starts[1:])


async def test_a_small_model_must_submit_first_and_last_and_may_talk_in_between(tmp_path):
    race = await Race(tmp_path, lambda *_: "", {"constrained": True}, team_size=2, agent_turns=3)
    first, second = (
        [[tool.name for tool in request.must_call] for request in race.model.requests[1, agent]]
        for agent in (1, 2)
    )
    assert first == [["submit"], ["forum_post", "forum_list"], ["submit"]]
    assert second == [["submit"], ["submit", "forum_post", "forum_list"], ["submit"]]


async def test_a_long_forum_lists_the_newest_posts_and_the_unread(tmp_path):
    posts = "".join(call("forum_post", title=f"t\n{n}", body="") for n in range(NEWEST_LISTED + 2))
    scripts = [[posts, call("forum_list")], ["", call("forum_read", id=1) + call("forum_list")]]

    async def script(speaker, turn, request):
        await until(lambda: not turn or race.state.teams[0].posts > NEWEST_LISTED + 1)
        return scripts[speaker.agent - 1][turn]

    race = Race(tmp_path, script, team_size=2, agent_turns=2)
    lists = {e.agent: e.text for e in (await race).events("tool_result") if e.tool == "forum_list"}
    assert len(lists[1].splitlines()) == NEWEST_LISTED
    assert "unread" not in lists[1]
    assert lists[2].splitlines()[-1] == "2. [unread] (agent 1, best None) t 1"


@pytest.mark.slow
@pytest.mark.parametrize("calls", [1, 6])
async def test_there_is_always_room_for_the_note(tmp_path, calls):
    """The model fails the agent if a prompt passes the context, and digits are a token each."""

    def script(speaker, turn, request):
        if "context is nearly full" in request.inputs[-1].text:
            assert request.max_tokens == 4096 // 12
            return "note" * 1000
        return "word" * (turn * 97 % 900) + call("read_file", path="digits") * calls

    task = write_task(tmp_path, files={"starter/digits": "7" * 50_000})
    race = await Race(tmp_path, script, {"context": 4096}, task=task, agent_turns=40)
    starts = [event for event in race.events("message") if event.kind == "start"]
    assert race.state.spent.turns == 40
    assert not race.events("agent_crashed")
    assert len(starts) > 8
    assert all(start.note for start in starts[1:-1])


async def test_the_whole_of_a_cut_result_can_be_read_in_parts(tmp_path):
    def script(speaker, turn, request):
        if not turn:
            return call("shell", command="seq 20000")
        file = re.search(r"is in (\S+)", request.inputs[0].text)[1]
        return call("read_file", path=file, first_line=9999, lines=2)

    assert (await Race(tmp_path, script, agent_turns=2)).results()[1] == "9999\n10000\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "is_told"),
    [
        (["I am done."] * 3, True),
        ([call("read_file", path="a")] * 3, True),
        ([call("read_file", path=name) for name in "ababa"], True),
        ([call("read_file", path=name) for name in "abcd"], False),
        ([call("shell", command="echo >> n; wc -l n")] * 3, False),
    ],
)
async def test_an_agent_that_repeats_itself_is_told_so(tmp_path, replies, is_told):
    race = await Race(tmp_path, steps(*replies, ""), agent_turns=len(replies) + 1)
    told = ["repeating yourself" in text for text in race.model.heard()]
    assert (told[-1], any(told[:-1])) == (is_told, False)
