import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.verifiers.printed_score import ScoreReader

FORMS = ["{}", "3 runs\nscore: {}\n", "t={}s", "\x1b[32m{}\x1b[0m\r\n", "It is {}.", "{} on x86_64"]


def last_number(printed):
    return ScoreReader().read(printed)[0].value


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(), st.sampled_from(FORMS))
def test_the_last_number_is_read_back_exactly(number, form):
    assert last_number(form.format(number).encode()) == float(number)


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        ("", "no number"),
        ("1 run, score nan", "not a finite"),
        ("3 then -Inf", "not a finite"),
        ("1e999", "not a finite"),
        ("1,234", "several numbers"),
        ("0,5", "several numbers"),
        ("1.2.3", "several numbers"),
        ("cost: 4.1e-3 (n=7)", "aside in brackets. It printed: cost=4.1e-3, n=7. .* --metric cost"),
        ("9.5 ± 0.2 ms", "margin of error.*--metric NAME"),
        ("9.5 +/- 0.2", "margin of error"),
        ("passed: 41/50", "total of a fraction.*--metric passed"),
        ("cost 3\n2030-05-06 10:11:12 INFO bye", "time or a date"),
        ("score=0.5\nDone in 3 s", "called the score.*--metric score"),
        ("loss: 0.4\nseed: 7", "seed is unlikely.*--metric loss"),
    ],
)
def test_no_score_is_guessed(printed, reason):
    with pytest.raises(ValueError, match=reason):
        last_number(printed.encode())


@pytest.mark.parametrize(
    ("printed", "metric", "score", "others"),
    [
        ("epoch 30 loss 0.25", None, 0.25, {}),
        ("user 2m3.5s", None, 123.5, {}),
        ("20 loops, best of 5: 13.1 msec per loop", None, 13.1, {}),
        ("[12:00:01] 3 files (score=0.9)", None, 0.9, {}),
        ("[3/3] cost 17", None, 17, {}),
        ("val_bpb:  0.5\nsteps: 40\npeak mb: 8", "val_bpb", 0.5, {"steps": 40, "peak mb": 8}),
        ('{"a":1,"Rate":2.5e1,"b":{"c":-3}}', "rate", 25, {"a": 1, "c": -3}),
        ("METRIC total_ms=7 rate=2\nMETRIC total_ms=6", "total_ms", 6, {"rate": 2}),
        ("val_loss: 1\nloss: 2 ± 0.1\ntrain_loss: 3", "loss", 2, {"val_loss": 1, "train_loss": 3}),
    ],
)
def test_a_score_is_read_with_the_other_named_values(printed, metric, score, others):
    reading, values = ScoreReader(metric).read(printed.encode())
    assert (reading.value, values) == (score, others)


def after(baseline, printed, metric=None):
    reader = ScoreReader(metric, ScoreReader(metric).read(baseline.encode())[0])
    return reader.read(printed.encode())[0].value


@pytest.mark.parametrize(
    ("baseline", "printed", "score"),
    [
        ("5 loops, best of 5: 75.2 msec per loop", "1 loop, best of 5: 1.2 sec per loop", 1200),
        ("took 2 ms", "took 500µs", 0.5),
        ("real 0m40.0s", "real 1m2.5s", 62.5),
        ("900 MB/s", "1.5 GB/s", 1500),
        ("size 2 KiB", "size 512 B", 0.5),
        ("rate 950 rows/s", "rate 1.2k", None),
        ("1 error", "2 errors", 2),
        ("took 2 ms", "took 2 MB", None),
        ("took 2 ms", "took 2", None),
        ("cost 10", "cost 10\ncache hits 0", None),
    ],
)
def test_a_later_score_is_converted_to_the_baseline_s_unit_or_refused(baseline, printed, score):
    if score is None:
        with pytest.raises(ValueError, match="baseline"):
            after(baseline, printed)
    else:
        assert after(baseline, printed) == score


def test_a_missing_metric_lists_the_names():
    with pytest.raises(ValueError, match="The names are: speed, size"):
        ScoreReader("sped").read(b"speed: 1\nsize: 2")


@given(st.text('0123456789.,:=/±()e-+ \nabms{}"') | st.text(), st.sampled_from([None, "a"]))
def test_any_output_gives_a_finite_score_or_a_reason(printed, metric):
    with contextlib.suppress(ValueError):
        assert math.isfinite(ScoreReader(metric).read(printed.encode())[0].value)
