import pytest

from support.scripted import Race, call, steps
from support.tasks import write_task
from teamrace.engine.agents.forum import NEWEST_LISTED, Forum


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        ('<tool_call>{"name": "shell", </tool_call>', "not valid JSON"),
        ("<tool_call><function=shell><parameter=command>ls</tool_call>", "needs </parameter>"),
        (call("shel", command="ls"), "Did you mean shell"),
        (call("shell", cmd="ls"), "shell(command)"),
        (call("shell", command="a\0b"), "NUL"),
        (call("submit"), "exactly one"),
        (call("submit", path="absent.json"), "No such file"),
        (call("submit", answer="{"), "Invalid. The answer is not valid JSON"),
        (call("forum_read", id=7), "no post 7"),
        (call("forum_post", title="x" * 121, body=""), "at most 120"),
        ("I am done.", "keep working"),
    ],
)
async def test_a_mistake_goes_back_to_the_agent_as_feedback(tmp_path, reply, feedback):
    race = await Race(tmp_path, steps(reply, ""), team_size=2, agent_turns=2)
    assert race.state.status == "finished" and feedback in race.model.heard()[1]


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
    assert "occurs 3 times" in ambiguous and absent.endswith("nearest is:\nprint(x, x)")


async def test_long_output_is_cut_and_kept_in_a_file(tmp_path):
    script = steps(
        call("shell", command="seq 20000"), call("shell", command="cat .teamrace/output-* | wc")
    )
    cut, counted = (await Race(tmp_path, script, agent_turns=2)).results()
    assert "characters cut" in cut and "20000" in cut and len(cut) < 8000
    assert counted.split()[1] == "20000"


async def test_a_failing_scorer_gives_no_score_and_shows_its_traceback_only_to_the_user(tmp_path):
    task = write_task(tmp_path, "def score(answer):\n    raise KeyError('the hidden truth')\n")
    race = await Race(tmp_path, steps(call("submit", answer={})), task=task, agent_turns=1)
    (verdict,) = race.events("verdict")
    assert verdict.outcome == "failure" and "hidden truth" in verdict.feedback
    assert race.state.best is None and "hidden truth" not in race.results()[0]


async def test_a_full_context_is_handed_over_with_a_note_and_the_best(tmp_path):
    def script(speaker, turn, request):
        if "context is nearly full" in request.inputs[-1].text:
            return f"note of turn {turn}"
        return "word" * 200 if turn else call("submit", answer={"value": 5})

    task = write_task(tmp_path)
    race = await Race(tmp_path, script, {"context": 2048}, task=task, agent_turns=30)
    starts = [event.text for event in race.events("message") if event.kind == "start"]
    assert race.state.spent.turns == 30 and len(starts) > 3
    assert all("note of turn" in text and "so far is 5.0" in text for text in starts[1:])


async def test_a_small_model_must_submit_first_and_last_and_may_talk_in_between(tmp_path):
    race = await Race(tmp_path, lambda *_: "", {"constrained": True}, team_size=2, agent_turns=3)
    first, second = (
        [[tool.name for tool in request.must_call] for request in race.model.requests[1, agent]]
        for agent in (1, 2)
    )
    assert first == [["submit"], ["forum_post", "forum_list"], ["submit"]]
    assert second == [["submit"], ["submit", "forum_post", "forum_list"], ["submit"]]


async def test_a_long_forum_lists_the_newest_posts_and_the_unread():
    async def emit(event):
        pass

    forum = Forum(1, emit)
    for number in range(NEWEST_LISTED + 2):
        await forum.post(1, f"title\n{number}", "body", None)
    assert (await forum.read(2, 1)).title == "title 0"
    assert [(post.id, unread) for post, unread in forum.listing(2)][-2:] == [(3, True), (2, True)]
    assert [unread for _, unread in forum.listing(1)] == [False] * NEWEST_LISTED
