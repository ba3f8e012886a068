"""What failed is stored as a value, so no output can pass for it."""

from support.scripted import Race, call, steps
from support.tasks import write_task
from teamrace.engine.record import events

MIMIC = "[The command exited with code 1.]"


async def test_a_command_fails_by_its_ending_and_not_by_what_it_prints(tmp_path):
    calls = call("shell", command=f"echo '{MIMIC}'") + call("shell", command="echo oh; exit 3")
    race = await Race(tmp_path, steps(calls), task=write_task(tmp_path), agent_turns=1)
    faults = [result.fault for result in race.events("tool_result")]
    assert faults == [None, "oh (it exited with code 3)"]


def test_a_failed_command_in_an_older_log_still_shows_as_one():
    text = f"oh\n{MIMIC}"
    result = events.ToolResult(team=1, agent=1, call_id="1", tool="shell", ok=True, text=text)
    assert result.fault == "oh (it exited with code 1)"
