"""Whole races in which the best is not simply the highest verdict."""

import asyncio
import errno
import json
from pathlib import Path

import pytest

from support.processes import teamrace
from support.scripted import Race, call, steps, until
from support.tasks import write_files, write_repository, write_task
from teamrace.engine.record import recorder, results
from teamrace.engine.record.log import EventLog
from teamrace.engine.scoring.scoreboard import KEPT
from teamrace.engine.viewing.story import story_of
from teamrace.tui import wording
from teamrace.tui.story.web_page import story_page
from teamrace.verifiers.answer_verifier import AnswerVerifier
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.scorer_files import hash_of_scorer
from teamrace.verifiers.verdict import Verdict, ruling

PROGRAM = 'goal = "max"\nfloor = 0\nanswer = "program"'


def submitting(*values):
    return steps(*(call("submit", answer={"value": value}) for value in values))


@pytest.mark.parametrize("later", [None, 2])
@pytest.mark.parametrize("nines", [1, 3 * KEPT])
async def test_the_steady_5_wins_when_every_9_falls_at_the_end(tmp_path, monkeypatch, nines, later):
    async def judge(verifier, answer, cases=None):
        score = int(answer)
        if score == 9 and race.state.is_grading:
            score = later
        return (
            ruling("invalid", "crash") if score is None else Verdict(outcome="valid", score=score)
        )

    monkeypatch.setattr(AnswerVerifier, "judge", judge)
    answers = [call("submit", answer=text) for text in ["5", *["9"] * nines]]
    task = write_task(tmp_path, toml=PROGRAM)
    race = Race(tmp_path, steps("".join(answers[:2]), *answers[2:]), task=task, agent_turns=nines)
    state = (await race).state
    assert (state.status, state.winner.score) == ("finished", 5)
    assert results.best_answer(race.folder, state) == b"5"
    assert [step.score for step in state.history] == [5]
    assert (state.teams[0].valid, state.board.pending) == (1 + nines, {})
    assert story_of(race.folder, state).finding.text == "5"
    assert ("9 was set aside" in wording.best(state)) == (later is None)


@pytest.mark.slow
async def test_a_head_start_stays_the_best_until_a_team_beats_it(tmp_path):
    task = write_task(tmp_path)
    first = await Race(tmp_path / "first", submitting(40), task=task, agent_turns=1)
    second = Race(tmp_path / "second", submitting(23, 40, 41), task=task, agent_turns=1)
    second.earlier = first.folder
    state = (await second).state
    summary = results.summary(second.folder, state)
    assert (summary["best"]["score"], summary["best"]["team"]) == (40, None)
    assert summary["teams"][0]["best"] == 23
    assert "run_best" not in [line.kind for line in state.teams[0].activity]
    page = story_page(story_of(second.folder, state))
    assert "Team 1 came closest, with 23" in page
    assert "&#34;value&#34;: 40" in page
    assert json.loads(teamrace("export", second.folder.path, "--best").stdout) == {"value": 40}
    teamrace("export", second.folder.path, "--files", tmp_path / "files")
    assert [file.read_text() for file in (tmp_path / "files").iterdir()] == ['{"value": 40}']

    state = (await second.resumed(agent_turns="3")).state
    assert (state.best.team, [step.score for step in state.history]) == (1, [41])


@pytest.mark.slow
async def test_a_verdict_s_line_leaves_out_a_tool_s_banner_which_the_agent_still_gets(tmp_path):
    bench = "echo == banner ==; echo more; expr 0 + $(cat cost)"
    repository = write_repository(tmp_path, {"cost": "100"})
    edits = (call("shell", command=f"echo {cost} > cost") for cost in ("50", "x"))
    script = steps(*(edit + call("submit", path=".") for edit in edits))
    settings = {"score": bench, "minimize": True, "agent_turns": 2}
    race = await Race(tmp_path, script, task=str(repository), goal="g", **settings)
    lines = {line.kind: line.text for line in race.state.teams[0].activity}
    assert lines["run_best"] == "It touches cost (+1 -1)."
    assert lines["invalid"].startswith("The scoring command exited with code 2. ")
    assert "banner" not in lines["invalid"]
    assert all("banner" in verdict.feedback for verdict in race.events("verdict"))


@pytest.mark.slow
async def test_a_timed_race_reports_what_the_benchmark_printed_at_the_end(tmp_path):
    machine = write_files(tmp_path / "machine", {"slowness": "2"})
    bench = f"echo $(( $(cat cost) * $(cat {machine}/slowness) ))"
    repository = write_repository(tmp_path, {"cost": "100"})

    def listener(state, event):
        if state.is_grading:
            (machine / "slowness").write_text("1")

    script = steps(call("shell", command="echo 50 > cost") + call("submit", path="."))
    settings = {"score": bench, "minimize": True, "timed": True, "read_only": [str(machine)]}
    race = Race(tmp_path, script, task=str(repository), goal="g", agent_turns=1, **settings)
    race.listener = listener
    summary = results.summary(race.folder, (await race).state)
    assert (summary["baseline"], summary["best"]["score"]) == pytest.approx((100, 50))
    assert "(baseline: 100)" in wording.best(race.state)


async def test_commands_that_would_be_ignored_are_refused_during_grading(tmp_path, monkeypatch):
    async def judge(verifier, answer, cases=None):
        if race.state.is_grading:
            await has_asked.wait()
        return Verdict(outcome="valid", score=1)

    monkeypatch.setattr(AnswerVerifier, "judge", judge)
    has_asked = asyncio.Event()
    task = write_task(tmp_path, toml=PROGRAM)
    race = Race(tmp_path, steps(call("submit", answer="1")), task=task, agent_turns=1)
    async with race:
        await until(lambda: race.state.is_grading)
        for command, details in [
            ("budget", {"budget": {"agent_turns": "+5"}}),
            ("pause", {}),
            ("rescore", {}),
        ]:
            with pytest.raises(UserError, match="being graded"):
                await race.tell(command, **details)
        assert race.state.phase == "running"
        has_asked.set()
        await race.running
    state = race.state
    assert (state.status, state.is_grading, state.config.agent_turns) == ("finished", False, 1)


async def test_a_pause_while_a_team_is_being_cancelled_holds(tmp_path):
    async def script(speaker, turn, request):
        try:
            await asyncio.Future()
        finally:
            if speaker.agent == 2 and not is_ending.is_set():  # This one is slow to end.
                is_ending.set()
                await has_paused.wait()

    is_ending, has_paused = asyncio.Event(), asyncio.Event()
    async with Race(tmp_path, script, task=write_task(tmp_path), team_size=2) as race:
        await until(lambda: len(race.model.requests) == 2)
        # Scoring again cancels the teams, once the run is no longer paused.
        await race.tell("rescore")
        await race.tell("continue")
        await is_ending.wait()
        try:
            await asyncio.wait_for(race.tell("pause"), 30)
        finally:
            has_paused.set()
        await until(lambda: race.events("scores_cleared") or race.running.done())
        assert race.state.phase == "paused"


async def test_a_breakpoint_holds_though_the_disk_is_full(tmp_path, monkeypatch):
    real = EventLog.append
    refusals = iter(range(3))

    def append(log, batch):
        is_pause = batch[0].type == "paused" and batch[0].cause == "person"
        if is_pause and next(refusals, None) is not None:
            raise OSError(errno.ENOSPC, "full")
        return real(log, batch)

    async def script(speaker, turn, request):
        await until(lambda: race.state.breakpoints)
        return call("submit", answer={"value": turn})

    monkeypatch.setattr(EventLog, "append", append)
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    race = Race(tmp_path, script, task=write_task(tmp_path), agent_turns=3)
    async with race:
        await race.tell("break", breakpoints=["best"])
        await until(lambda: race.events("agent_paused") or race.running.done())
        assert "a new best" in race.state.pauses["person"]
        assert race.state.spent.turns == 1


SCORER = {
    "score.py": '''"""See plot.py and notes.txt."""
import math, subprocess
from helpers import scale  # This is drawn by plot.py.
def score(answer):
    plot = math.log(len(open("data/cases.txt").read()))
    subprocess.run("bash run.sh", shell=True)
    return {"plot": plot}["plot"]
''',
    "helpers.py": "import deep.inner",
    "deep/inner.py": "open('my weights.bin')",
    "my weights.bin": "1",
    "data/cases.txt": "1",
    "run.sh": "python -m tool",
    "tool.py": "",
    "input/given.txt": "1",
}


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        *((name, True) for name in [*SCORER, "data/more.txt"]),
        *((name, False) for name in ("plot.py", "notes.txt", "log", "figures/draw.py")),
    ],
)
def test_only_what_the_scorer_reads_is_part_of_it(tmp_path, file, counts):
    write_files(tmp_path, SCORER)
    before = hash_of_scorer(tmp_path, "", tmp_path / "score.py")
    write_files(tmp_path, {file: SCORER.get(file, "import helpers") + "\n# Edited."})
    assert (hash_of_scorer(tmp_path, "", tmp_path / "score.py") != before) == counts


async def test_saving_another_file_in_the_task_s_folder_does_not_pause_the_run(tmp_path):
    def script(speaker, turn, request):
        Path(task, "plot.py").write_text(f"import score  # {turn}")
        return call("submit", answer={"value": turn})

    task = write_task(tmp_path)
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    assert (race.state.status, race.state.best.score) == ("finished", 1)
    assert not race.events("paused")
