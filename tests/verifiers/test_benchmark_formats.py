"""The files in `benchmark_outputs/` are what the real tools printed."""

import contextlib
import math
import statistics
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teamrace.verifiers.printed_score import ScoreReader

OUTPUTS = {
    file.stem: file.read_text("utf-8")
    for file in Path(__file__).with_name("benchmark_outputs").iterdir()
}
# This one was written by hand, in the layout of JMH's own table.
OUTPUTS["jmh"] = """
Benchmark                     (size)   Mode  Cnt     Score     Error   Units
Lists.copy                        10   avgt    5     0,250 ±   0,011   us/op
Lists.copy:·gc.alloc.rate         10   avgt    5   953,271 ± 151,087  MB/sec
Lists.copy                      1000   avgt          4,000             us/op
Lists.sort                       N/A  thrpt    2   125,000            ops/ms
"""
OUTPUTS["jmh-rate"] = "[info] Lists.sort  thrpt   25  1250.500 ± 12.250  ops/s"
GO = {
    "example.org/lib BenchmarkParse": 12.18,
    "example.org/lib/sub BenchmarkParse": 9.2125,
    "BenchmarkFormat/size=10": 275.85,
    "BenchmarkFormat/size=1000": 1555,
    "BenchmarkNoisy": 61.04,
}
PYTEST = {
    "test_parse": 129.9375,
    "test_join[ccccccccc]": 30267.0014,
    "test_join[a b]": 33864.0002,
    "test_sum": 1814800,
}
VITEST = {
    "a.bench.js > parse small input": 2309574.44,
    "a.bench.js > print small input": 4444180.45,
    "size 1000": 27085.21,
}
GOOGLE = {"BM_Copy/64": 42.7, "BM_Copy/4096": 2610, "BM_Sum<long, int>": 35000}
CRITERION = {"parse 5": 55.346, "a rather long group name/sum/1000": 8591.9}
JMH = {"Lists.copy 10": 0.25, "Lists.copy 1000": 4, "Lists.sort N/A": 8}


def read(printed, metric=None, baseline=None):
    usual = baseline and ScoreReader(metric).read(baseline.encode())[0]
    return ScoreReader(metric, usual).read(printed.encode())


@pytest.mark.parametrize(
    ("output", "tool", "unit", "results"),
    [
        ("hyperfine", "hyperfine", "ms", {"sleep 0.02": 22.2}),
        ("hyperfine-once", "hyperfine", "s", {"sleep 1": 1.002}),
        ("hyperfine-two", "hyperfine", "ms", {"tiny": 21.9, "true": 1.2}),
        ("pytest-benchmark", "pytest-benchmark", "ns", PYTEST),
        ("pytest-benchmark-columns", "pytest-benchmark", "ns", {"test_parse": 139.0451}),
        ("pyperf", "pyperf", "us", {"sort a list": 6.74, "sum": 2170}),
        ("pyperf-timeit", "pyperf", "ns", {"timeit": 805}),
        ("pyperf-command", "pyperf", "us", {"command": 744}),
        ("timeit", "timeit", "nsec", {"timeit1": 856}),
        ("go", "go test -bench", "ns", GO),
        ("criterion", "criterion", "ns", CRITERION),
        ("cargo-bench", "cargo bench", "ns", {"bench_parse": 3.48, "big::bench_sum": 3584.24}),
        ("google", "Google Benchmark", "ns", GOOGLE),
        ("google-repeated", "Google Benchmark", "ms", {"BM_Sum<long, int>": 0.077}),
        ("vitest", "vitest", "ops/s", VITEST),
        ("vitest-1", "vitest", "ops/s", {"camelCase": 2414.83, "kebabCase": 2655.46}),
        ("jmh", "JMH", "us", JMH),
        ("jmh-rate", "JMH", "ops/s", {"Lists.sort": 1250.5}),
    ],
)
def test_a_tool_is_read_with_its_unit_and_direction(output, tool, unit, results):
    coloured = "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in OUTPUTS[output].splitlines())
    for printed in (OUTPUTS[output], coloured):
        reading, values = read(printed)
        assert (reading.format, reading.unit) == (tool, unit)
        assert reading.goal == ("max" if unit == "ops/s" else "min")
        assert reading.value == pytest.approx(statistics.geometric_mean(results.values()))
        assert values == pytest.approx(results if len(results) > 1 else {})
    for name, value in results.items():
        reading, values = read(OUTPUTS[output], name, baseline=OUTPUTS[output])
        assert set(values) == set(results) - {name}
        if output in ("go", "vitest", "hyperfine-two"):  # Each has one unit throughout.
            assert reading.value == pytest.approx(value)


def test_a_later_result_is_in_the_baseline_s_unit():
    slower = OUTPUTS["hyperfine"].replace("22.2 ms", "1.110 s")
    assert read(slower, baseline=OUTPUTS["hyperfine"])[0].value == 1110


def test_go_s_count_of_cores_is_no_part_of_a_name():
    line = "BenchmarkParse{}\t 100\t {} ns/op"
    reading, _ = read(line.format("", 5), "BenchmarkParse-16", baseline=line.format("-2", 10))
    assert reading.value == 5


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("test big::bench_sum", "", "lacks big::bench_sum"),
        ("running 2 tests", "test mine ... bench: 1 ns/iter", "has an extra mine"),
        ("running 2 tests", "test bench_parse ... bench: 1 ns/iter", "has an extra bench_parse"),
        ("3.48", "0.00", "measured nothing for bench_parse"),
        ("bench:", "", "lacks bench_parse, big::bench_sum"),
    ],
)
@pytest.mark.parametrize("metric", [None, "bench_parse"])
def test_a_candidate_must_report_the_baseline_s_benchmarks(old, new, reason, metric):
    with pytest.raises(ValueError, match=reason):
        read(OUTPUTS["cargo-bench"].replace(old, new), metric, baseline=OUTPUTS["cargo-bench"])


def test_a_number_that_a_candidate_adds_is_not_the_score():
    assert read(OUTPUTS["timeit"] + "0.001", baseline=OUTPUTS["timeit"])[0].value == 856


def test_a_script_s_own_score_after_a_tool_s_results_is_a_question():
    printed = OUTPUTS["timeit"] + "score: 7"
    with pytest.raises(ValueError, match=r"--metric geomean(.|\n)*--metric score"):
        read(printed)
    assert read(printed, "geomean")[0].value == 856
    assert read(printed, "score")[0].format == ""


def test_a_wrong_metric_lists_the_benchmarks():
    with pytest.raises(ValueError, match=r"--metric 'sort a list': 6\.74 us"):
        read(OUTPUTS["pyperf"], "sorting")


def test_a_result_of_which_only_the_magnitude_is_shown_is_refused():
    with pytest.raises(ValueError, match="finer unit"):
        read("Lists.copy  avgt    5  ≈ 10⁻⁶            s/op")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(sorted(OUTPUTS)), st.randoms(), st.text("0,.e9 \t\n(", max_size=5))
def test_damaged_output_gives_a_finite_score_or_a_reason(output, chance, noise):
    text = OUTPUTS[output]
    start = chance.randrange(len(text))
    damaged = text[:start] + noise + text[start + chance.randrange(30) :]
    for baseline in (None, text):
        with contextlib.suppress(ValueError):
            assert math.isfinite(read(damaged, baseline=baseline)[0].value)
