import json
import math

import pytest

from support.tasks import BARKER_13
from teamrace.tasks.definition.manifest import beats
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.ready import make_ready

QUARTERS = [[x, y, 0.25] for x in (0.25, 0.75) for y in (0.25, 0.75)]
CORNERS = [[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]]
SORTS_FOUR = [[0, 1], [2, 3], [0, 2], [1, 3], [1, 2]]
BUBBLE_16 = [[i, i + 1] for last in range(15, 0, -1) for i in range(last)]


async def judge(name, n, answer):
    verifier = make_ready(load_task(name, {"n": n})).verifier()
    return await verifier.judge(json.dumps(answer).encode())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "answer", "score"),
    [
        ("labs", 13, {"sequence": BARKER_13}, 169 / 12),
        ("labs", 4, {"sequence": [1, 1, 1, 1], "score": 99}, 16 / 28),
        ("circle-packing", 4, {"circles": QUARTERS}, 1),
        ("circle-packing", 1, {"circles": [[0.5, 0.5, 0.5 + 1e-16]]}, 0.5),
        ("heilbronn", 3, {"points": CORNERS}, 1),
        ("heilbronn", 4, {"points": [*CORNERS, [0.5, math.sqrt(3) / 6]]}, 1 / 3),
        ("heilbronn", 4, {"points": [*CORNERS, [0.5, 0]]}, 0),
        ("sorting-network", 4, {"comparators": SORTS_FOUR}, 5),
        ("sorting-network", 16, {"comparators": BUBBLE_16}, 120),
    ],
)
async def test_an_answer_with_a_known_score_gets_it(name, n, answer, score):
    assert (await judge(name, n, answer)).score == pytest.approx(score, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "answer", "reason"),
    [
        ("labs", 4, {"sequence": [1, 1, 1]}, "exactly 4"),
        ("labs", 2, {"sequence": [1, 0]}, "sequence[1]"),
        ("labs", 2, {"sequence": [1, True]}, "sequence[1]"),
        ("labs", 2, [1, 1], "object"),
        ("circle-packing", 3, {"circles": QUARTERS}, "exactly 3"),
        ("circle-packing", 2, {"circles": [[0.5, 0.5, 0.5], [0.5, 0.5, -0.5]]}, "circles[1]"),
        ("circle-packing", 1, {"circles": [[math.nan, 0.5, 0.5]]}, "finite"),
        ("circle-packing", 1, {"circles": [[0.5, 0.5, 0.5 + 1e-9]]}, "outside"),
        ("circle-packing", 2, {"circles": [QUARTERS[0], [0.75 - 1e-9, 0.25, 0.25]]}, "overlap"),
        ("heilbronn", 3, {"points": [*CORNERS[:2], [0.5, 0.87]]}, "points[2]"),
        ("sorting-network", 4, {"comparators": SORTS_FOUR[:-1]}, "not sorted"),
        ("sorting-network", 16, {"comparators": BUBBLE_16[:-1]}, "not sorted"),
        ("sorting-network", 2, {"comparators": [[-2, 1]]}, "comparators[0]"),
    ],
)
async def test_a_wrong_answer_is_invalid_and_says_why(name, n, answer, reason):
    verdict = await judge(name, n, answer)
    assert verdict.outcome == "invalid"
    assert reason in verdict.feedback


@pytest.mark.parametrize("name", built_in_names())
def test_each_task_is_filled_in(name):
    task = load_task(name)
    assert "{{" not in task.text + json.dumps(task.schema)


@pytest.mark.parametrize("name", ["labs", "circle-packing", "heilbronn", "sorting-network"])
def test_a_record_beats_the_floor_and_holds_for_its_own_size(name):
    task = load_task(name)
    assert beats(task.manifest.goal, task.best_known.score, task.manifest.floor)
    assert load_task(name, {"n": 5}).best_known is None
