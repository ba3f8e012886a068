import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.agents.status_line import STALLED_AFTER_TURNS

NOTHING = call("submissions")


async def test_the_first_message_gives_the_folder_and_budget_and_the_prefix_is_shared(tmp_path):
    task = write_task(tmp_path, files={"starter/a.py": "", "starter/data/b": ""})
    race = await Race(
        tmp_path, steps(""), task=task, teams=2, team_size=2, agent_turns=1, time="2h"
    )
    assert "holds a.py, data/." in race.model.heard()[0]
    assert "You have 1 turn, 2h." in race.model.heard()[0]
    assert len({brief.model_dump_json() for brief in race.model.briefs.values()}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("reply", [NOTHING, "No call."])
@pytest.mark.parametrize("budget", [{"agent_turns": 20}, {"agent_tokens": 300}, {"dollars": 0.004}])
async def test_an_agent_is_warned_in_time_for_a_last_submission(tmp_path, reply, budget):
    def script(speaker, turn, request):
        is_warned = any("Submit your best" in item.text for item in request.inputs)
        return call("submit", answer={"value": turn}) if is_warned else reply

    race = await Race(tmp_path, script, task=write_task(tmp_path), **budget)
    assert race.events("verdict")[0].score > race.state.spent.turns / 2
    assert "[Left: " in race.model.heard()[1]


async def test_an_agent_with_no_turn_left_is_not_asked_to_submit(tmp_path):
    race = await Race(tmp_path, steps(NOTHING, NOTHING), task=write_task(tmp_path), agent_turns=2)
    asked = ["Submit your best" in result.footer for result in race.events("tool_result")]
    assert asked == [True, False]


async def test_a_hand_over_with_no_note_still_has_the_record(tmp_path):
    work = [
        call("write_file", path="search.py", content=""),
        call("submit", answer={"value": 5}) + call("submit", answer="{"),
        call("shell", command="sleep 600", background=True) + call("shell", command="echo last"),
    ]

    def script(speaker, turn, request):
        is_full = "nearly full" in request.inputs[-1].text
        return "" if is_full else work[turn] if turn < len(work) else "word" * 500

    race = await Race(
        tmp_path, script, {"context": 4096}, task=write_task(tmp_path), agent_turns=14
    )
    start = [event.text for event in race.events("message") if event.kind == "start"][1]
    for fact in (
        "1. 5.0 (your best)",
        "2. invalid",
        "search.py",
        "Job 1 is running",
        "$ echo last",
    ):
        assert fact in start


@pytest.mark.parametrize("is_on", [False, True])
async def test_posts_and_the_team_s_best_are_pushed_only_on_request(tmp_path, is_on):
    async def script(speaker, turn, request):
        if speaker.agent == 1:
            news = call("submit", answer={"value": 9}) + call("forum_post", title="t", body="")
            return "" if turn else news
        await until(lambda: race.state.teams[0].posts)
        return NOTHING

    task = write_task(tmp_path)
    race = Race(tmp_path, script, task=task, team_size=2, agent_turns=3, notify=is_on)
    told = "".join((await race).model.heard(agent=2))
    assert told.count("1 unread post. Your team's best is 9.0.") == is_on


@pytest.mark.slow
@pytest.mark.parametrize("is_on", [False, True])
async def test_a_stalled_agent_is_asked_to_change_course_only_on_request(tmp_path, is_on):
    def script(speaker, turn, request):
        return call("submit", answer={"value": 1}) if turn == 4 else NOTHING

    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=30, redirect=is_on)
    results = enumerate(race.events("tool_result"))
    told = [turn for turn, result in results if "different approach" in result.footer]
    assert told == [4 + STALLED_AFTER_TURNS] * is_on


async def test_the_form_of_an_answer_is_learnt_from_a_scorer_with_no_schema(tmp_path):
    scorer = "HIDDEN = {'truth': 3}\ndef score(a):\n    return a['guess'] - HIDDEN['truth']\n"
    script = steps(call("submit", answer=[1]) + call("submit", answer={"gues": 1}))
    race = await Race(tmp_path, script, task=write_task(tmp_path, scorer), agent_turns=1)
    assert [verdict.outcome for verdict in race.events("verdict")] == ["invalid", "failure"]
    for text in race.results():
        assert 'a JSON object with the key "guess".' in text
        assert "truth" not in text
