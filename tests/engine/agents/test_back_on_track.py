"""What the loop does for a model that talks, where it should have made a call."""

from pathlib import Path

from support.scripted import Race, call, steps
from support.tasks import write_task
from teamrace.engine.agents.agent import FOR_A_SUBMISSION
from teamrace.engine.models.protocol import CallOpening, ChatFormat

PROGRAM = 'import json\njson.dump({"value": 7}, open("a.json", "w"))\n'


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


async def test_a_reply_with_no_call_is_followed_by_one_that_must_begin_a_call(tmp_path):
    script = steps("I will.", call("submissions"), "Done.", "Really.", "")
    race = await Race(tmp_path, script, agent_turns=5)
    forced = [bool(request.opening) for request in race.model.requests[1, 1]]
    assert forced == [False, True, False, True, True]


async def test_a_program_in_a_fenced_block_is_saved_and_is_not_run_unasked(tmp_path):
    script = steps(
        f"Here is solve.py:\n{fenced(PROGRAM)}It has made the answer.",
        call("shell", command="ls; python solve.py") + call("submit", path="a.json"),
    )
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=2)
    assert "saved as solve.py. It has not run" in race.model.heard()[1]
    assert race.results()[0] == "solve.py"
    assert race.state.teams[0].best_score == 7


async def test_a_fenced_block_replaces_no_file_and_an_answer_is_offered_for_submitting(tmp_path):
    task = write_task(tmp_path, files={"starter/solve.py": "mine\n"})
    reply = "For solve.py:\n" + fenced(PROGRAM) + fenced('{"value": 1}\n', "json")
    race = await Race(tmp_path, steps(reply, ""), task=task, agent_turns=2)
    folder = race.folder.workspace(1, 1)
    assert (folder / "solve.py").read_text() == "mine\n"
    assert (folder / "block_1_1.py").read_text() == PROGRAM
    assert "block_1_2.json. To get its score, call submit" in race.model.heard()[1]


async def test_a_fenced_block_in_thinking_is_not_saved(tmp_path):
    reply = f"<think>\n{fenced(PROGRAM)}</think>Hm."
    race = await Race(tmp_path, steps(reply, ""), agent_turns=2)
    assert list(race.folder.workspace(1, 1).glob("*.py")) == []


async def test_only_an_agent_with_no_valid_answer_must_submit_on_its_last_turn(tmp_path):
    def script(speaker, turn, request):
        return call("submit", answer={"value": 1} if speaker.team == 1 else "nonsense")

    race = await Race(tmp_path, script, task=write_task(tmp_path), teams=2, agent_turns=2)
    assert [request.opening for request in race.model.requests[1, 1]] == [None, None]
    assert race.model.requests[2, 1][1].opening == CallOpening(tool="submit")


async def test_a_long_reply_leaves_the_tokens_for_a_submission(tmp_path):
    script = steps("word " * 2000, call("submit", answer={"value": 1}), "word " * 2000)
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_tokens=1000)
    first, second, _ = race.model.requests[1, 1]
    assert first.max_tokens == 1000 - FOR_A_SUBMISSION
    assert second.opening == CallOpening(tool="submit")
    assert race.state.spent.output_tokens == 1000


async def test_with_thinking_off_a_local_model_s_first_reply_must_begin_a_call(tmp_path):
    chat = ChatFormat(template="", effort="none", bos="", eos="")
    script = steps(call("submit", answer={"value": 1}), "")
    race = await Race(tmp_path, script, {"chat": chat}, task=write_task(tmp_path), agent_turns=2)
    assert [request.opening for request in race.model.requests[1, 1]] == [CallOpening(), None]


async def test_where_the_answer_is_the_folder_its_small_named_files_are_shown(tmp_path):
    files = {"starter/a.py": "small = 1\n", "starter/b.py": "large = 1\n" * 9999}
    task = write_task(tmp_path, files=files)
    folder = Path(task)
    (folder / "task.toml").write_text('goal = "max"\nfloor = 0\nanswer = "folder"\n')
    (folder / "task.md").write_text("Improve b.py, absent.py and a.py.")
    race = await Race(tmp_path, steps(fenced("x = 1\n"), ""), task=task, agent_turns=2)
    greeting, nudge = race.model.heard()
    assert "This is a.py:\n```\nsmall = 1\n```" in greeting
    assert "large" not in greeting
    assert "saved as .teamrace/block_1_1.py, where it has no effect" in nudge
