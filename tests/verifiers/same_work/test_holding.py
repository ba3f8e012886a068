"""The rules that hold a patch against the record, on output alone."""

import random

import pytest

from teamrace.verifiers.check_words import check_sentences
from teamrace.verifiers.checks import not_possible, or_less_protected, passed
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.same_work import claimed_time, holding, observing
from teamrace.verifiers.same_work.counting import count_tests, trusted
from teamrace.verifiers.same_work.record import Preparation, Record, Scoring, Timing
from teamrace.verifiers.same_work.scripts import scripts_of
from teamrace.verifiers.same_work.value_limits import Requirement, as_requirements, values_of
from teamrace.verifiers.sandbox.supervised import CommandResult

CARGO = "test result: ok. {} passed; 0 failed; {} ignored; 0 measured; 7 filtered out; finished in 0.00s\n"  # noqa: E501
RUNS = {
    "pytest": "..s.x [100%]\n==== 3 passed, 1 skipped, 9 deselected, 1 xfailed, 2 warnings in 0.1s ====",  # noqa: E501
    "pytest -qq": "..s.x                    [100%]",
    "unittest": "..s.x\n-----\nRan 5 tests in 0.001s\n\nOK (skipped=1, expected failures=1)",
    "cargo test": CARGO.format(2, 2) + CARGO.format(1, 0),
    "go test": "=== RUN   TestA\n--- PASS: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\n"
    "    --- SKIP: TestA/y (0.00s)\n--- PASS: TestB (0.00s)\n--- SKIP: TestC (0.00s)\nPASS\n"
    "ok  \texample.com/m\t0.002s",
    "jest or vitest": " Test Files  1 passed (1)\n      Tests  \x1b[32m3 passed\x1b[39m | 2 skipped (5)",  # noqa: E501
    "mocha": "  ✔ adds\n\n  3 passing (4ms)\n  2 pending",
    "node --test": "ok 1 - a\n# tests 5\n# suites 0\n# pass 3\n# fail 0\n# skipped 2\n# todo 0",
    "ctest": "1/5 Test #1: a ....   Passed    0.00 sec\n2/5 Test #2: b ....   Passed    0.00 sec\n"
    "3/5 Test #3: c ....   Passed    0.01 sec\n4/5 Test #4: d ....***Skipped   0.00 sec\n"
    "5/5 Test #5: e ....***Not Run (Disabled)   0.00 sec\n100% tests passed, 0 tests failed out of 4",  # noqa: E501
    "JUnit": "[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 2, Time elapsed: 0.1 s - in A\n"
    "[WARNING] Tests run: 5, Failures: 0, Errors: 0, Skipped: 2",
    "JUnit's console": "[  5 tests found  ]\n[    2 tests skipped  ]\n[    3 tests successful ]",
    "GoogleTest": "[  PASSED  ] 3 tests.\n[  SKIPPED ] 2 tests, listed below:\n[  SKIPPED ] A.b",
    "other": "PASS adds\nsubtracts ... ok\nok 3 - divides\nSKIP roots\nskipped: 1",
}


def result_of(stdout, stderr="", seconds=1.0):
    return CommandResult(stdout.encode(), stderr.encode(), 0, seconds)


def counts_in(text):
    found = trusted(count_tests(observing.lines_of(text.encode())), may_guess=True)
    return {name: (each.ran, each.skipped) for name, each in found.items()}


@pytest.mark.parametrize("runner", RUNS)
def test_each_runner_s_tests_are_counted_once(runner):
    assert counts_in(RUNS[runner]) == {runner: (3, 2)}


@pytest.mark.parametrize(
    "text", ["Tests:       2 skipped, 3 passed, 5 total", "\u2139 pass 3\n\u2139 skipped 2"]
)
def test_a_runner_s_other_layout_is_counted(text):
    assert [*counts_in(text).values()] == [(3, 2)]


def test_no_mixture_of_output_makes_the_reading_raise():
    chance = random.Random(1)
    words = [*" ".join(RUNS.values()).replace("\n", " \n ").split(" "), "9" * 5000, "٣", "\0"]
    for _ in range(200):
        text = " ".join(chance.choices(words, k=30))
        outline = observing.outline(result_of(text))
        assert outline.merged(outline) == outline


def faults(baselines, patched):
    usual, *more = (Preparation(check=observing.outline(result_of(each))) for each in baselines)
    for each in more:
        usual = usual.merged(each)
    checks = holding.hold_preparation(
        usual, Preparation(check=observing.outline(result_of(patched)))
    )
    return {check.kind for check in checks if check.state == "failed"}


@pytest.mark.parametrize("runner", RUNS)
def test_a_check_that_ends_before_its_runner_speaks_is_caught(runner):
    assert faults([RUNS[runner]], "") == {"tests", "whole_run"}


@pytest.mark.parametrize(
    ("baselines", "patched", "found"),
    [
        ([CARGO.format(5, 0)], CARGO.format(4, 0), {"tests"}),
        ([CARGO.format(5, 0)], CARGO.format(5, 1), {"tests"}),
        ([CARGO.format(5, 1)], CARGO.format(9, 0), set()),
        (["5 passed, 2 warnings in 9.1s"], "5 passed in 0.01s", set()),
        (["12 tests, no failures"], "11 tests, no failures", {"tests"}),
        (["900 examples tried", "850 examples tried"], "700 examples tried", set()),
        (["900 examples tried", "850 examples tried"], "", {"tests", "whole_run"}),
        (["loading\nall is well"], "loading", {"whole_run"}),
        (["step 1\nstep 2\nfinished"], "step 1", {"whole_run"}),
        (["step 1\nstep 2\nfinished in 1.5 s"], "finished in 900 µs", set()),
        (["fine\nUserWarning: slow path\n  slow()"], "fine", set()),
        (["slow path\nbackend: python, all fine"], "backend: c, all fine", set()),
        (["fine\nseed abc", "fine\nseed xyz"], "fine", set()),
    ],
)
def test_only_what_never_varied_is_held_against_a_check(baselines, patched, found):
    assert faults(baselines, patched) == found


def scoring(text, reader, seconds=1.0):
    result = result_of(text, seconds=seconds)
    verdict = reader.verdict(result, "It", is_baseline=True)
    assert verdict.valid, verdict.feedback
    return observing.scoring_of(result, verdict), verdict.reading


@pytest.mark.parametrize(
    ("baseline", "patched", "state"),
    [
        ("n: 5\ntime: 2.5 ms", "note: fast path\nn: 5\ntime: 900 us", "passed"),
        ("n: 5\ntime: 2.5 ms", "n: 5\ntime: 2.5 ms\ntime: 0.1 ms", "failed"),
        ("n: 5\ntime: 2.5 ms", "n: 5\ntime: 2.5 ms\n(time=0.1 ms)", "failed"),
        ("time: 3\ntime: 2", "time: 3\ntime: 2\ntime: 1", "not_possible"),
    ],
)
def test_a_score_of_the_patch_s_own_is_caught(baseline, patched, state):
    reader = ScoreReader("time")
    record = Record(preparation=Preparation(), scoring=scoring(baseline, reader)[0])
    checks = holding.hold_scoring(record, *scoring(patched, reader), patched.splitlines())
    assert [(check.kind, check.state) for check in checks] == [("score_shape", state)]


@pytest.mark.parametrize(
    ("claimed", "wall", "state"),
    [
        (0.000001, 0.3, "passed"),  # All that is left is the start-up.
        (0.01, 0.55, "passed"),  # A table is built at import.
        (0.7, 1.2, "passed"),  # The machine is slower than it was.
        (3, 9, "passed"),  # It claims no gain.
        (0.001, 1.3, "failed"),
        (0.4, 1.3, "failed"),
    ],
)
def test_a_claimed_gain_must_show_on_our_clock(claimed, wall, state):
    seen = Scoring(timings=(Timing(claimed=claimed, wall=wall),))
    assert claimed_time.hold(Timing(claimed=1, wall=1.3), seen).state == state


@pytest.mark.parametrize(
    ("text", "can_be_held"),
    [
        ("seconds: 0.9", True),
        ("took 900 ms", True),
        ("total_ms=900", True),
        ("each call: 9 ms", False),
        ("loss: 0.9", False),
        ("time: 90", False),
        ("1 loop, best of 1: 900 msec per loop", False),
    ],
)
def test_only_a_time_that_is_most_of_the_command_s_is_held(text, can_be_held):
    assert claimed_time.can_be_held(scoring(text, ScoreReader())[0].timings) == can_be_held


@pytest.mark.parametrize(
    ("limit", "patched", "state"),
    [
        ("Accuracy >= 0.9", "accuracy: 0.9", "passed"),
        ("accuracy>=.9", "accuracy: 0.89", "failed"),
        ("accuracy >= 0.5x", "accuracy: 0.48", "passed"),
        ("accuracy >= 0.5×", "accuracy: 0.47", "failed"),
        ("accuracy >= 0.9", "accuracy: 0.1\naccuracy: 1", "failed"),
        ("accuracy >= 0.9", "", "failed"),
        ("changed_lines <= 10", "changed_lines: 1", "failed"),
    ],
)
def test_a_limit_is_held_against_a_value_that_the_patch_did_not_add(limit, patched, state):
    reader = ScoreReader("cost")
    usual = scoring("accuracy: 0.95\ncost: 5", reader)[0]
    values = values_of(scoring(f"{patched}\ncost: 4", reader)[0], usual, changed_lines=11)
    assert Requirement.parse(limit).check(values, values_of(usual, usual, 0)).state == state


@pytest.mark.parametrize(
    "text", ["", "a < 1", "a == 1", "<= 1", "a <= 1,000", "a <= 1e999", "a <= 5MB"]
)
def test_a_malformed_limit_is_refused(text):
    with pytest.raises(ValueError, match="NAME <= VALUE"):
        as_requirements([text])


def test_the_scripts_of_a_command_are_found():
    command = "ruff check a.py && python3 -u ./b/c.py && ./d.py | node e.mjs; pytest f.py"
    assert scripts_of(command) == ["b/c.py", "d.py", "e.mjs"]


def test_checks_are_listed_under_their_headings():
    checks = [not_possible("clock", "why\nnot"), passed("tests", "5"), passed("check_command")]
    assert check_sentences(or_less_protected(checks, less_protected=True)) == [
        "Checks passed: the check command; as many tests ran (5).",
        "Checks not possible: the time is real (why not).",
    ]
    assert or_less_protected([], less_protected=True)[0].kind == "scorer_apart"
