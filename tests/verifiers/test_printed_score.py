import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.verifiers.printed_score import Reading, ScoreReader, UnclearScoreError

FORMS = ["{}", "Done.\nscore: {}\n", "t={}s", "\x1b[32m{}\x1b[0m\r\n", "It is {}.", "{} on x86_64"]


def only_number(printed):
    return ScoreReader().read(printed)[0].value


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(), st.sampled_from(FORMS))
def test_the_only_number_is_read_back_exactly(number, form):
    assert only_number(form.format(number).encode()) == float(number)


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        ("", "no number"),
        ("score nan", "not a finite"),
        ("-Inf", "not a finite"),
        ("1e999", "not a finite"),
        ("1,234", "could mean several numbers"),
        ("0,5", "could mean several numbers"),
        ("1.2.3", "could mean several numbers"),
    ],
)
def test_what_is_no_number_is_refused(printed, reason):
    with pytest.raises(ValueError, match=reason):
        only_number(printed.encode())


@pytest.mark.parametrize(
    ("printed", "offered"),
    [
        ("cost: 4.1e-3 (n=7)", {"cost": 0.0041, "n": 7}),
        ("9.5 ± 0.2 ms", {"-2": 9.5, "ms": 0.2}),
        ("passed: 41/50", {"passed": 41, "last": 50}),
        ("0.52 seconds for 1000 items", {"seconds": 0.52, "for": 1000}),
        ("1 234 567 ops", {"ops": 1234567}),
        ("loss: 0.4\nloss: 0.3\nseed: 7", {"loss": 0.3, "seed": 7}),
        ("step 1\n0.4", {"step": 1, "last": 0.4}),
        ("3\n5\n8", {"-3": 3, "-2": 5, "last": 8}),
    ],
)
def test_no_score_is_guessed_and_each_choice_picks_its_number(printed, offered):
    with pytest.raises(UnclearScoreError) as refusal:
        only_number(printed.encode())
    choices = refusal.value.choices
    assert {each: ScoreReader(each).read(printed.encode())[0].value for each in choices} == offered


@pytest.mark.parametrize("last_line", ["0.75", "score: 0.75", "Score 0.75 s"])
def test_a_task_s_own_scorer_may_end_with_the_score_alone(last_line):
    reader = ScoreReader(is_trusted=True)
    assert reader.read(f"3 of 4 hold\n{last_line}".encode())[0].value == 0.75
    with pytest.raises(UnclearScoreError):
        reader.read(f"{last_line}\nDone in 3 s".encode())


def test_a_run_of_an_earlier_release_keeps_taking_the_only_number():
    stored = Reading(value=10, label="cost", line="3 files cost 10")
    assert ScoreReader(None, stored).read(b"3 files cost 4")[0].value == 4


@pytest.mark.parametrize(
    ("printed", "metric", "score", "others"),
    [
        ("epoch 30 loss 0.25", None, 0.25, {}),
        ("user 2m3.5s", None, 123.5, {}),
        ("20 loops, best of 5: 13.1 msec per loop", None, 13.1, {}),
        ("[12:00:01] 3 files (score=0.9)", "score", 0.9, {}),
        ("[3/3] cost 17", "cost", 17, {}),
        ("4 5 6", "2", 5, {}),
        ("METRIC time=50\nElapsed time: 3 s", "time", 50, {"Elapsed time": 3}),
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
        ("cost 10", "cost 10\ncost 0", None),
    ],
)
def test_a_later_score_is_converted_to_the_baseline_s_unit_or_refused(baseline, printed, score):
    if score is None:
        with pytest.raises(ValueError, match="baseline"):
            after(baseline, printed)
    else:
        assert after(baseline, printed) == score


def test_a_metric_that_is_the_end_of_two_names_is_a_question():
    printed = b"user time: 1\nwall time: 2"
    with pytest.raises(UnclearScoreError, match="--metric 'user time'"):
        ScoreReader("time").read(printed)
    stored = Reading(value=3, label="time", line="wall time: 3")
    assert ScoreReader("time", stored).read(printed)[0].value == 2


def test_a_missing_metric_lists_the_names():
    with pytest.raises(ValueError, match=r"--metric speed: 1 (.|\n)*--metric size: 2"):
        ScoreReader("sped").read(b"speed: 1\nsize: 2")


@given(st.text('0123456789.,:=/±()e-+ \nabms{}"') | st.text(), st.sampled_from([None, "a", "-2"]))
def test_any_output_gives_a_finite_score_or_a_reason(printed, metric):
    with contextlib.suppress(ValueError):
        assert math.isfinite(ScoreReader(metric).read(printed.encode())[0].value)
