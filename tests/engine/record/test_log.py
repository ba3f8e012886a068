import contextlib
import functools
import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.protocol import Reply, Usage
from teamrace.engine.record import events
from teamrace.engine.record.fold import MAX_ACTIVITY, fold
from teamrace.engine.record.fold_scores import MAX_HISTORY
from teamrace.engine.record.log import FORMAT, EventLog, Query
from teamrace.verifiers.common.errors import UserError

WHO = {"team": st.integers(1, 3), "agent": st.integers(1, 2)}


def verdict(team, agent, score, stage="live"):
    return events.VerdictGiven(
        **dict.fromkeys(("file", "sha256", "feedback", "scorer"), "x"),
        team=team,
        agent=agent,
        submission=1,
        outcome="invalid" if score is None else "valid",
        valid=score is not None,
        score=score,
        stage=stage,
    )


for model in (Reply, Usage, events.Turn, events.Post, events.Notice):
    model.model_rebuild()  # Until one is first used, Hypothesis cannot see its fields.

SCORES = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0, 1])
REPLIES = st.builds(Reply, text=st.text(), usage=st.builds(Usage, output_tokens=st.integers(0, 99)))
EVENTS = st.one_of(
    st.builds(verdict, **WHO, score=SCORES, stage=st.sampled_from(["live", "unseen"])),
    st.builds(events.Turn, **WHO, reply=REPLIES, dollars=st.floats(0, 1)),
    st.builds(events.Post, **WHO, id=st.just(1), author_best=SCORES),
    st.builds(events.Notice),
)


def numbered(goal, rest):
    facts = events.TaskFacts(name="t", goal=goal, floor=0, params={}, best_known=None)
    config = RunConfig(task="t", teams=3, team_size=2, seed=0)
    whole = [events.RunStarted(run_id="r", config=config, task=facts), *rest]
    return [event.model_copy(update={"seq": seq}) for seq, event in enumerate(whole, start=1)]


@pytest.mark.slow
@given(st.lists(EVENTS, max_size=20), st.integers(1, 21))
def test_events_read_back_whole_and_a_snapshot_changes_nothing(rest, snapshot_at):
    written = numbered("max", rest)
    with tempfile.TemporaryDirectory() as folder:
        EventLog.create(Path(folder, "log"), written[:1])
        with EventLog(Path(folder, "log")) as log:
            log.append(written[1:])
            log.save_snapshot(functools.reduce(fold, written[:snapshot_at], None))
            assert list(log.events()) == written
            assert log.state() == functools.reduce(fold, written, None)


@given(st.sampled_from(["max", "min"]), st.lists(EVENTS, max_size=30))
def test_the_best_is_the_first_of_the_top_live_verdicts(goal, rest):
    written = numbered(goal, rest)
    state = functools.reduce(fold, written, None)
    counted = [e for e in written if e.type == "verdict" and e.valid and e.stage == "live"]
    choose = {"max": max, "min": min}[goal]
    for holder, team in [(state, None), *((team, team.number) for team in state.teams)]:
        own = [event for event in counted if team in (None, event.team)]
        top = choose(own, key=lambda event: event.score, default=None)
        assert (holder.best and holder.best.seq) == (top and top.seq)
    assert state.ranking()[0].best == state.best


def test_the_state_stays_bounded():
    state = functools.reduce(fold, numbered("max", [verdict(1, 1, n) for n in range(999)]), None)
    assert len(state.teams[0].activity) == MAX_ACTIVITY
    assert len(state.history) <= MAX_HISTORY
    assert state.history[-1].score == 998


def test_a_newer_or_damaged_log_is_refused_clearly(tmp_path):
    EventLog.create(tmp_path / "newer", [])
    with contextlib.closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(UserError, match="Upgrade teamrace"):
        EventLog(tmp_path / "newer")
    (tmp_path / "damaged").write_text("not a database" * 100)
    with pytest.raises(UserError, match="cannot be used"):
        EventLog(tmp_path / "damaged")


@pytest.mark.slow
@given(
    st.lists(EVENTS, max_size=20),
    st.builds(
        Query,
        types=st.lists(st.sampled_from(["turn", "post", "verdict"]), max_size=2),
        team=st.none() | WHO["team"],
        agent=st.none() | WHO["agent"],
        after=st.integers(0, 5),
        limit=st.none() | st.integers(1, 3),
        newest=st.booleans(),
    ),
)
def test_a_query_finds_what_a_filter_would(rest, query):
    written = numbered("max", rest)
    wanted = [
        event
        for event in written[query.after :]
        if event.type in (query.types or [event.type])
        and query.team in (None, event.team)
        and query.agent in (None, event.agent)
    ]
    most = query.limit or len(written)
    with tempfile.TemporaryDirectory() as folder:
        EventLog.create(Path(folder, "log"), written)
        with EventLog(Path(folder, "log")) as log:
            assert log.find(query) == (wanted[-most:] if query.newest else wanted[:most])


def test_a_batch_is_stored_whole_or_not_at_all(tmp_path):
    first, second = numbered("max", [events.Notice(text="")])
    EventLog.create(tmp_path / "log", [first])
    with EventLog(tmp_path / "log") as log:
        with pytest.raises(UserError):
            log.append([second, second])
        assert list(log.events()) == [first]
