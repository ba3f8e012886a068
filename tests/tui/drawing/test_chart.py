import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.tui.drawing.chart import Chart, Note, Series
from teamrace.tui.drawing.gap_scale import GapScale
from teamrace.tui.wording import aligned


def drawn(scores, landmark=None, width=60, height=10):
    series = Series("1", "red", list(enumerate(scores)))
    chart = Chart([series], [0, len(scores)], str, landmark=landmark and ("best known", landmark))
    return [line.plain for line in chart.render(width, height)]


def marks(lines):
    return [line.partition("┤")[0].strip() for line in lines if "┤" in line]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1.5, 2.5], ["2.5", "2", "1.5"]),
        ([1, 2], ["2", "1"]),
        ([10, 25], ["25", "18", "10"]),
        ([12_345_670, 12_345_678], ["12345678", "12345674", "12345670"]),
        ([2.635981, 2.635983], ["2.635983", "2.635982", "2.635981"]),
    ],
)
def test_close_scores_get_labels_that_differ(scores, expected):
    assert marks(drawn(scores)) == expected


def test_a_near_landmark_is_on_the_scale_and_a_far_one_at_its_edge():
    assert marks(drawn([1, 2], landmark=3))[0] == "3"
    above, below = drawn([1, 2], landmark=70), drawn([1, 2], landmark=-70)
    assert marks(above) == marks(below) == ["2", "1"]
    assert (above[0].strip(), below[-2].strip()) == ("↑ best known 70", "↓ best known -70")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(finite, max_size=4), st.none() | finite, st.integers(30, 90), st.integers(2, 20))
def test_any_scores_fit_the_space(scores, landmark, width, height):
    lines = drawn(scores, landmark or None, width, height)
    assert len(lines) == height
    assert max(map(len, lines)) <= width


def test_labels_keep_the_order_of_their_lines():
    ends = {"top": 10.0, "first": 5.0, "second": 4.99, "last": 0.0}
    series = [Series(label, "", [(0, 0), (1, end)]) for label, end in ends.items()]
    lines = [line.plain for line in Chart(series, [0, 1], str).render(60, 12)]
    assert [line.split()[-1] for line in lines if line.split()[-1] in ends] == [*ends]


def test_each_of_a_few_lines_has_a_label_however_close_they_end():
    series = [Series(f"team{n}", "", [(0, 0), (1, 9 - n / 100)]) for n in range(4)]
    lines = [line.plain for line in Chart(series, [0, 1], str).render(60, 7)]
    assert [line.split()[-1] for line in lines[:4]] == ["team0", "team1", "team2", "team3"]


def test_whole_scores_get_whole_marks_on_the_scale_of_gaps():
    scale = GapScale(40, 1, 1)
    points = [(x, scale.level(score)) for x, score in enumerate([3, 38, 39, 40])]
    chart = Chart([Series("1", "", points)], [0, 4], str, score_at=scale.score)
    found = marks([line.plain for line in chart.render(60, 16)])
    assert len(found) > 3
    assert [*map(int, found)] == sorted({*map(int, found)}, reverse=True)


@pytest.mark.parametrize("x", [0, 1, 5, 10])
@pytest.mark.parametrize("y", [0, 1])
def test_a_note_s_words_are_whole_wherever_it_is(x, y):
    series = Series("1 ★", "", [(0, 0), (10, 1)])
    chart = Chart([series], [0, 10], str, notes=[Note((x, y), "✉", "a2 read post 1", "")])
    text = "\n".join(line.plain for line in chart.render(44, 7))
    assert "a2 read post 1" in text
    assert "✉" in text


@pytest.mark.parametrize("x", [3, 5, 7])
def test_labels_notes_and_rounds_do_not_cover_each_other(x):
    series = [Series(f"T{n}", "", [(0, 0), (x, level)]) for n, level in enumerate((1, 0.8, 0))]
    note = Note((1, 1), "✉", "a2 read post 1", "")
    chart = Chart(series, [0, 10], str, notes=[note], rounds=[(x - 1, 2)])
    text = "\n".join(line.plain for line in chart.render(50, 9))
    for words in ("T0", "T1", "T2", "✉", "round 2"):
        assert words in text
    has_room = x > 3
    assert ("a2 read post 1" in text) == ("a2" in text) == has_room


@pytest.mark.parametrize("sign", [1, -1])
def test_on_the_scale_of_gaps_a_gain_in_the_fifth_digit_shows(sign):
    scores = [sign * each for each in (1.0, 2.6, 2.6351, 2.6352)]
    scale = GapScale(scores[-1], 1e-4, sign)
    levels = [scale.level(each) for each in scores]
    assert (levels[-1] - levels[-2]) / (levels[-1] - levels[0]) > 0.05
    assert [*map(scale.score, levels)] == pytest.approx(scores)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([2.54103, 2.541, None], ["2.54103", "2.54100", "–"]),
        ([2.6359831, 2.6359829], ["2.6359831", "2.6359829"]),
        ([61, 60], ["61", "60"]),
        ([1e-9, 2.5], ["1e-09", "2.5"]),
    ],
)
def test_scores_in_a_column_line_up(scores, expected):
    assert aligned(scores) == expected
