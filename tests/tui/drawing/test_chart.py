import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.tui.drawing.chart import Chart, Series


def drawn(scores, landmark=None, width=60, height=10):
    series = Series("1", "red", list(enumerate(scores)))
    chart = Chart([series], [0, len(scores)], str, landmark=landmark and ("best known", landmark))
    return [line.plain for line in chart.render(width, height)]


def marks(lines):
    return [line.partition("┤")[0].strip() for line in lines if "┤" in line]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1, 2], ["2", "1.5", "1"]),
        ([12_345_670, 12_345_678], ["12345678", "12345674", "12345670"]),
        ([2.635981, 2.635983], ["2.635983", "2.635982", "2.635981"]),
    ],
)
def test_close_scores_get_labels_that_differ(scores, expected):
    assert marks(drawn(scores)) == expected


def test_a_near_landmark_is_on_the_scale_and_a_far_one_at_its_edge():
    assert marks(drawn([1, 2], landmark=3))[0] == "3"
    above, below = drawn([1, 2], landmark=70), drawn([1, 2], landmark=-70)
    assert marks(above) == marks(below) == ["2", "1.5", "1"]
    assert (above[0].strip(), below[-2].strip()) == ("↑ best known 70", "↓ best known -70")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(finite, max_size=4), st.none() | finite, st.integers(30, 90), st.integers(2, 20))
def test_any_scores_fit_the_space(scores, landmark, width, height):
    lines = drawn(scores, landmark or None, width, height)
    assert len(lines) == height and max(map(len, lines)) <= width
