"""A union stands only as long as the answers that it is from, and the fallen give no changes."""

import pytest

from teamrace.engine.scoring.combine_events import Combined, Commit, Level, Measurement
from teamrace.engine.scoring.review import Review
from teamrace.engine.scoring.score_events import VerdictGiven
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.verifiers.comparison import Gain


def verdict(team, number, score, **more):
    fields = {"outcome": "valid", "valid": True, "feedback": "", "scorer": "", "seq": number}
    names = {"file": str(number), "sha256": str(number), "submission": number}
    return VerdictGiven(team=team, agent=1, score=score, **fields | names | more)


def set_aside(board):
    board.take(verdict(2, 2, 7, stage="remeasure", corrects=2, counts=False))


def accuse(board):
    for sha256 in "123":
        board.note_review(sha256, Review(finding="accused" if sha256 == "2" else "clean"))


@pytest.fixture
def board():
    board = Scoreboard(goal="max")
    for team, score in ((1, 8), (2, 7), (3, 6)):
        board.take(verdict(team, team, score))
    level = Level(score=12, low=12, high=12)
    gain = Gain(value=12, low=12, high=12, is_ratio=False, pairs=2)
    union = Combined(
        commits=[Commit(places=[], file="union", sha256="u", gain=gain)],
        left_out=[],
        sources=[each.file for each in board.sources()[:2]],
        score=12,
        measurement=Measurement(before=level, after=level, gain=gain, varies=False),
        over_winner=None,
        is_complete=True,
    )
    board.note_union(union)
    return board


def test_the_union_is_the_result_until_a_later_answer_beats_it(board):
    board.take(verdict(3, 4, 11))
    assert (board.result.score, board.best.score, board.for_team(3).combined) == (12, 11, None)
    board.take(verdict(3, 5, 13))
    assert board.result.score == 13


@pytest.mark.parametrize("fall", [set_aside, accuse])
def test_an_answer_that_falls_takes_the_union_with_it_and_is_no_source(board, fall):
    fall(board)
    assert board.result.score == 8
    assert [each.team for each in board.sources()] == [1, 3]


def test_an_answer_that_the_review_never_reached_is_no_source(board):
    board.note_review("1", Review(finding="clean"))
    assert [each.team for each in board.sources()] == [1]
