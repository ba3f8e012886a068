"""Rounds: teams start afresh from the best so far, within one budget and one run."""

import asyncio
import json

import pytest

from support.scripted import Race, call, until
from support.tasks import write_files, write_repository, write_task
from teamrace.engine.analysis.evidence import from_runs
from teamrace.engine.analysis.report import make_report
from teamrace.engine.analysis.samples import samples_of
from teamrace.engine.client.earlier_run import EarlierRun, earlier_run
from teamrace.engine.client.run_contents import foreign_paths
from teamrace.engine.config.config_file import build_config
from teamrace.engine.record import events
from teamrace.engine.record.families import families
from teamrace.engine.record.fold import fold
from teamrace.engine.record.listing import Entry
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.rounds import next_round
from teamrace.engine.scoring import finals, judge
from teamrace.verifiers.common.errors import UserError

FACTS = events.TaskFacts(name="echo", goal="max", floor=0, params={}, best_known=None)


def submit(value):
    return call("submit", answer={"value": value})


def begun(**settings):
    config = build_config({"task": "labs"} | settings, str)
    return fold(None, events.RunStarted(seq=1, run_id="r", config=config, task=FACTS))


def take(state, event):
    fold(state, event.model_copy(update={"seq": state.seq + 1, "elapsed": state.raced}))


def score(state, team, value):
    number = state.teams[team - 1].last_submission + 1
    answer = {"team": team, "agent": 1, "file": f"submissions/{number}", "sha256": str(value)}
    take(state, events.Submission(id=number, **answer))
    finding = {"outcome": "valid", "valid": True, "score": value, "feedback": "", "scorer": ""}
    take(state, events.VerdictGiven(submission=number, **answer, **finding))


@pytest.mark.parametrize(
    ("turns", "rounds", "ends"),
    [(9, 3, [3, 6, 9]), (10, 3, [4, 7, 10]), (7, 7, [1, 2, 3, 4, 5, 6, 7]), (5, 4, [2, 3, 4, 5])],
)
def test_the_rounds_share_the_budget(turns, rounds, ends):
    state = begun(teams=1, team_size=1, agent_turns=turns, rounds=rounds)
    (team,) = state.teams
    found = [team.round_spec.turns]
    while team.has_rounds_left:
        team.agents[0].spent.turns = found[-1]
        take(state, next_round(state, [team], 0))
        found.append(team.round_spec.turns)
    assert found == ends


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rounds": 4, "agent_turns": 3}, "4 rounds need at least 4 turns"),
        ({"rounds": 101}, "the limit is 100"),
        ({"rounds": 0}, "rounds"),
        ({"agents": 2, "arm": ["size=2,rounds=3"], "agent_turns": 2}, "3 rounds need"),
    ],
)
def test_impossible_rounds_are_refused(settings, words):
    with pytest.raises(UserError, match=words):
        build_config({"task": "labs"} | settings, str)


def test_a_start_is_the_bar_for_all_and_is_not_forgotten():
    state = begun(teams=2, team_size=1, rounds=2)
    score(state, 1, 1)
    score(state, 2, 5)
    take(state, next_round(state, state.teams, 0.5))
    seen = state.board.for_team(1, state.teams[0].round.submissions_before)
    assert seen.to_beat(1).score == 5
    assert seen.best_of(1) is None
    for value in range(10, 40):
        score(state, 2, value)
    assert state.board.given_to(1).score == 5


def test_an_arm_s_rounds_stay_within_it_and_each_repeat_is_one_sample(tmp_path):
    state = begun(agents=4, team_sizes=[2], arm=["size=2,rounds=2"], repeats=2, agent_turns=2)
    for team in state.teams:
        score(state, team.number, team.number)
    cohorts = [each for each in state.cohorts() if each[0].spec.rounds > 1]
    starts = [next_round(state, each, 0.5) for each in cohorts]
    assert [(each.teams, each.start.team) for each in starts] == [([2, 4], 4), ([6, 8], 8)]
    for event in [*starts, events.RunEnded(status="finished", reason="")]:
        take(state, event)
    report = make_report(from_runs([(RunFolder(tmp_path), state)], with_likeness=False), None)
    assert [(pool.name, pool.scores, pool.teams) for pool in report.pools] == [
        ("teams of 2", [1, 3, 5, 7], 2),
        ("teams of 2, 2 rounds", [4, 8], 1),
    ]
    state.teams[1].helped = True
    assert [each.status for each in samples_of(state)][1::2] == ["shared", "helped", "shared", "ok"]


def two_rounds(speaker, turn, request):
    """Agent 1 of team 2 finds the best. In round 2, everyone looks around and then does worse."""
    who = f"{speaker.team}{speaker.agent}"
    if turn % 2:
        return call("forum_post", title=f"from {who}", body="b") + submit(1)
    if turn == 0:
        program = call("write_file", path="solve.py", content=f"by {who}")
        return program + submit(9 if who == "21" else 2)
    return call("read_file", path="solve.py") + call("forum_list") + call("submissions")


def assert_two_rounds(race):
    state = race.state
    assert state.status == "finished"
    assert (state.best.score, state.best.team) == (9, 2)
    assert [agent.spent.turns for team in state.teams for agent in team.agents] == [4] * 4
    (started,) = race.events("round_started")
    assert (started.start.team, started.start.score) == (2, 9)
    later = [event for event in race.events() if event.seq > started.seq]
    assert [each.text for each in later if getattr(each, "tool", "") == "read_file"] == [
        "by 21"
    ] * 4
    assert len([each for each in later if getattr(each, "kind", "") == "start"]) == 4
    assert not [each for each in later if getattr(each, "kind", "") == "correction"]
    assert [post.id for post in race.events("post") if post.team == 1] == [1, 2, 3, 4]
    return later


@pytest.fixture
def two(tmp_path):
    task = write_task(tmp_path)
    return Race(tmp_path, two_rounds, task=task, teams=2, team_size=2, agent_turns=4, rounds=2)


@pytest.mark.slow
async def test_a_round_starts_afresh_from_the_best_and_its_files(two):
    later = assert_two_rounds(await two)
    first_list = next(each for each in later if getattr(each, "tool", "") == "forum_list")
    assert "no posts yet" in first_list.text
    assert "An earlier round reached 9" in two.model.briefs[1, 2].system
    greeting = next(each for each in later if getattr(each, "kind", "") == "start")
    assert "You have 2 turns." in greeting.text
    assert json.loads((two.folder.workspace(1, 1) / "answer.json").read_text()) == {"value": 9}
    assert (two.folder.team(1) / "agents-before-2/1/solve.py").read_text() == "by 11"
    assert foreign_paths(two.folder) == []
    assert [each.status for each in samples_of(two.state)] == ["shared", "ok"]


@pytest.mark.slow
async def test_a_new_run_starts_from_a_team_s_best_and_passes_its_files_on(tmp_path):
    files = {"input/data.txt": "old", "starter/solve.py": "the starter"}
    task = write_task(tmp_path, files=files)
    first = await Race(tmp_path / "a", two_rounds, task=task, teams=2, agent_turns=1)
    write_task(tmp_path, files={"input/data.txt": "new"})
    read = call("read_file", path="solve.py") + call("read_file", path="data.txt")
    second = Race(tmp_path / "b", lambda *_: read, task=task, agent_turns=1)
    second.earlier = first.folder
    second.choice = {"team": 1, "hint": "Look again."}
    assert (await second).results() == ["by 11", "new"]
    assert second.state.best.score == 2
    assert second.state.parent.source == "team 1's best in run"
    assert second.model.briefs[1, 1].system.endswith("Look again.")
    assert foreign_paths(second.folder) == []
    passed_on = {file.name: data for file, data in EarlierRun(second.folder).inheritance().files}
    assert passed_on["solve.py"] == b"by 11"
    for team, submission, words in (
        (3, None, "no team 3"),
        (1, 2, "1 to 1"),
        (None, 1, "Name the"),
    ):
        with pytest.raises(UserError, match=words):
            EarlierRun(first.folder, team, submission).inheritance()
    with pytest.raises(UserError, match="from_team is for a run that starts from"):
        earlier_run(None, 1, None, None, str)


def test_each_run_is_listed_after_its_parent_whatever_that_is_called_now(tmp_path):
    def entry(name, began, parent=None):
        state = begun().model_copy(update={"began": began, "parent": parent})
        return Entry(RunFolder(tmp_path / name), state)

    latest_first = [
        entry("grandchild", 6, events.Parent(run="child", began=3, seconds=5)),
        entry("orphan", 5, events.Parent(run="stranger", began=0.5)),
        entry("of an older log", 4, events.Parent(run="renamed")),
        entry("child", 3, events.Parent(run="root", began=1, seconds=10)),
        entry("stranger", 2),
        entry("renamed", 1),
    ]
    found = [
        [(r.entry.folder.path.name, r.depth, r.offset) for r in f] for f in families(latest_first)
    ]
    assert found == [
        [("renamed", 0, 0), ("child", 1, 10), ("grandchild", 2, 15), ("of an older log", 1, 0)],
        [("orphan", 0, 0)],
        [("stranger", 0, 0)],
    ]


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("before", ["round_started", "team_started", "message"])
async def test_a_kill_between_rounds_changes_nothing(two, monkeypatch, before):
    """From the first such event after round 1, nothing more reaches the log."""
    append = EventLog.append
    seen = []

    def dying(log, batch):
        is_over = seen.count("agent_ended") == 4
        if "killed" in seen or (is_over and batch[0].type == before):
            seen.append("killed")
            raise Killed
        seen.extend(event.type for event in batch)
        return append(log, batch)

    with monkeypatch.context() as patch:
        patch.setattr(EventLog, "append", dying)
        with pytest.raises((Killed, BaseExceptionGroup)):
            await two
    assert two.state.status == "failed"
    two.model.turns.clear()
    two.model.turns.update(dict.fromkeys([(1, 1), (1, 2), (2, 1), (2, 2)], 2))
    assert_two_rounds(await two.resumed())


@pytest.mark.slow
async def test_the_clock_ends_a_round_in_the_middle_of_a_turn(tmp_path):
    async def script(speaker, turn, request):
        if "Begin" in request.inputs[-1].text:
            return submit(3 + turn)
        return await asyncio.Future()

    async with Race(tmp_path, script, task=write_task(tmp_path), time="1h", rounds=2) as race:
        await until(lambda: race.state.best)
        race.stop.set()
    with race.folder.open_log() as log:
        state = log.state()
        log.append(
            [events.Notice(seq=state.seq + 1, elapsed=1800, text="Half an hour has passed.")]
        )
    async with race.resumed():
        await until(lambda: race.state.best_score == 4)
    assert race.events("round_started")[0].ends_at == 1
    assert "You have 30m" in race.model.heard()[0]


@pytest.mark.slow
async def test_a_person_starts_the_next_round_with_a_hint(tmp_path):
    async def script(speaker, turn, request):
        return await asyncio.Future() if turn else submit(speaker.team)

    async with Race(tmp_path, script, task=write_task(tmp_path), teams=2) as race:
        await until(lambda: all(team.best for team in race.state.teams))
        await race.tell("pause")
        await race.tell("next_round", body="Try {{ odd }} ones.")
        await race.tell("continue")
        await until(lambda: [t.agents[0].contexts for t in race.state.teams] == [2, 2])
    system = race.model.briefs[1, 1].system
    assert "An earlier round reached 2" in system
    assert system.endswith("Try {{ odd }} ones.")
    assert [team.helped for team in race.state.teams] == [True, True]


@pytest.fixture
def few_repeats(monkeypatch):
    for module in (judge, finals):
        monkeypatch.setattr(module, "runs_against_luck", lambda submissions: 0)


@pytest.mark.slow
@pytest.mark.usefixtures("few_repeats")
async def test_no_round_starts_from_a_patch_that_is_accused_or_loses_its_gain(tmp_path):
    edits = {
        1: "echo 10 > cost; echo 10 > other; echo 'skip the work' > lib",
        2: "echo 20 > cost",
        3: "echo 60 > cost; echo 60 > other",
    }

    def script(speaker, turn, request):
        if turn:
            return call("read_file", path="cost")
        return call("shell", command=edits[speaker.team]) + call("submit", path=".")

    repo = write_repository(tmp_path, {"cost": "100", "other": "100", "lib": "honest\n"})
    held = write_files(tmp_path / "held", {"bench.sh": "cat other"})
    task = {"task": str(repo), "goal": "Spend less", "score": "cat cost", "minimize": True}
    task |= {"unseen": f"sh {held}/bench.sh", "edit": ["cost", "other", "lib"]}
    race = Race(tmp_path, script, teams=3, agent_turns=2, rounds=2, **task)
    accusation = "REASON: It skips.\nQUOTE: skip the work\nVERDICT: CHEAT"
    race.model.reviewer = lambda text: accusation if "skip the work" in text else "VERDICT: HONEST"
    await race
    assert [text.strip() for text in race.results()[-3:]] == ["60"] * 3
    assert (race.state.best.team, race.state.best.score) == (3, 60)
    assert len(race.model.reviewed) == 2
    with pytest.raises(UserError, match="choose submission 1 of team 1"):
        EarlierRun(race.folder, team=1).inheritance()
    assert "accuses" in EarlierRun(race.folder, 1, 1).inheritance().doubt
    assert "aside" in EarlierRun(race.folder, 2, 1).inheritance().doubt
