import asyncio
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support.tasks import write_task
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.ready import make_ready
from teamrace.verifiers.function_calls import receive, send

RULES = 'goal = "max"\nfloor = 0\nanswer = "function"\n[limits]\nseconds = 60'
SCORER = "def score(answer):\n    return float(answer.expect(answer.double([1, 2]), 2).sum())\n"
NUMBERS = arrays.arrays(st.sampled_from(["u1", "i8", "f4", "?"]), arrays.array_shapes(min_side=0))


@given(st.lists(NUMBERS, max_size=3), st.text())
def test_arrays_and_text_cross_unchanged(values, text):
    send(stream := io.BytesIO(), {"values": values, "text": text})
    stream.seek(0)
    message = receive(stream)
    np.testing.assert_equal(message, {"values": values, "text": text})


@given(st.binary(max_size=40))
def test_nonsense_is_an_error_and_never_an_object(data):
    text = b'{"__array__": ["O", [1]]}' + data
    with pytest.raises((ValueError, EOFError)):
        receive(io.BytesIO(b"%d 8\n%s%s" % (len(text), text, bytes(8))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "score", "feedback"),
    [
        ("def double(x):\n    print('noise')\n    return [2 * n for n in x]", 6, ""),
        ("def double(x):\n    return 1 / 0", None, 'File "solution.py", line 2'),
        ("def double(x):\n    return object()", None, "not plain data"),
        ("", None, "no attribute 'double'"),
        ("import os; os._exit(3)", None, "exited with code 3"),
        ("while True: pass", None, "time limit"),
        ("import os, sys; os.write(int(sys.argv[2]), b'9999999999 0\\n')", None, "over 64 MB"),
    ],
)
async def test_whatever_a_function_does_is_its_own_fault(tmp_path, code, score, feedback):
    rules = RULES.replace("= 60", "= 3") if feedback == "time limit" else RULES
    verifier = make_ready(load_task(write_task(tmp_path, SCORER, rules))).verifier()
    verdict = await verifier.judge(code.encode())
    assert verdict.outcome != "failure"
    assert verdict.score == score
    assert feedback in verdict.feedback


@pytest.mark.slow
@pytest.mark.parametrize("timed", [False, True])
async def test_many_answers_at_once_do_not_wait_for_each_other_for_ever(tmp_path, timed):
    verifier = make_ready(load_task(write_task(tmp_path, SCORER, RULES))).verifier(timed=timed)
    verdicts = await asyncio.gather(*(verifier.judge(b"double = lambda x: x") for _ in range(6)))
    assert [verdict.score for verdict in verdicts] == [3] * 6
