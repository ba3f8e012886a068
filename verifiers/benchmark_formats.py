"""How well-known benchmark tools print their results. A new tool is one row of `FORMATS`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

Lines = Sequence[str]

_VALUE = r"(?P<value>\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)"
_TIME = rf"{_VALUE} (?P<unit>[pnuµμm]?s|[num]?sec|min|hours?)"
_HYPERFINE_NAME = re.compile(r"Benchmark #?\d+: (.+)")
_HYPERFINE = re.compile(rf"Time \((?:mean ± σ|abs ≡)\): +{_TIME}\b")  # noqa: RUF001
_PYTEST_GROUP = re.compile(r"-+ benchmark(.*): \d+ tests? -+")
_PYTEST_HEADER = re.compile(r"Name \(time in (\w+)\) +(.+)")
_PYTEST_CELL = re.compile(r"\d[\d,]*(?:[.;]\d+)?")
_PYTEST_RATIO = re.compile(r" \((?:>?[\d.]+|inf|nan)\)(?= |$)")
_PYPERF = re.compile(rf"(?:(?P<name>.+): )?Mean \+- std dev: {_TIME} \+- ")
_TIMEIT = re.compile(rf"\d+ loops?, best of \d+: {_TIME} per loop")
_GO_NAME = re.compile(r"Benchmark(?![a-z])\S*(?= *\t)")
_GO = re.compile(rf"(?:^|\t) *\d+ *\t *{_VALUE} (?P<unit>ns)/op\b")
_CRITERION = re.compile(rf"(?P<name>.*?)time: +\[[\d.]+ \S+ {_TIME} [\d.]+ \S+\]")
_CARGO = re.compile(rf"test (?P<name>.+?) \.\.\. bench: +{_VALUE} (?P<unit>ns)/iter\b")
_GOOGLE_HEADER = re.compile(r"Benchmark +Time +CPU +Iterations\b")
_GOOGLE = re.compile(rf"(?P<name>.*?\S) +{_TIME} +[\d.]+ [num]?s +\d+(?: |$)")
_VITEST_GROUP = re.compile(r"✓ +(.+?)(?: \d+m?s)?")
_VITEST = re.compile(rf"· (?P<name>.*?\S) +{_VALUE}(?: +[\d,.]+){{7}} +±[\d.]+% +\d+\b")
_JMH = re.compile(
    r"(?:\[info\] )?(?P<name>[^\s:]+)(?P<params>(?: +\S+)*?) +(?P<mode>thrpt|avgt|sample|ss)"
    r"(?: +\d+)? +(?P<value>\d+[.,]\d+|≈ \S+)(?: +\S+ +\S+)? +(?P<unit>ops/\w+|\w+(?=/op))(?:/op)?"
)


@dataclass(frozen=True)
class Benchmark:
    name: str
    value: float
    unit: str
    """A time for each operation, or operations in a time."""
    line: str
    group: str = ""
    """Its package, suite or mode. It tells apart two benchmarks of one name."""


def _benchmark(found: re.Match[str], name: str, group: str = "") -> Benchmark:
    value = float(found["value"].replace(",", ""))
    unit = found.groupdict().get("unit", "ops/s")
    return Benchmark(name.strip(), value, unit, found.string, group)


def _hyperfine(lines: Lines) -> Iterator[Benchmark]:
    name = ""
    for line in lines:
        if named := _HYPERFINE_NAME.match(line):
            name = named[1]
        elif name and (found := _HYPERFINE.match(line)):
            yield _benchmark(found, name)


def _pytest_benchmark(lines: Lines) -> Iterator[Benchmark]:
    """It takes the median, or the next best of the columns that the user left in."""
    group = unit = ""
    columns: list[str] = []
    for line in lines:
        if titled := _PYTEST_GROUP.fullmatch(line):
            group = titled[1].strip(" '")
        elif header := _PYTEST_HEADER.match(line):
            unit = header[1]
            columns = re.sub(r" \(\S+\)", "", header[2]).split()
        elif not line:
            columns = []
        elif wanted := [each for each in ("Median", "Mean", "Min") if each in columns]:
            name, *cells = _PYTEST_RATIO.sub("", line).rsplit(maxsplit=len(columns))
            if len(cells) == len(columns) and all(map(_PYTEST_CELL.fullmatch, cells)):
                value = float(cells[columns.index(wanted[0])].replace(",", ""))
                yield Benchmark(name, value, unit, line, group)


def _pyperf(lines: Lines) -> Iterator[Benchmark]:
    for found in filter(None, map(_PYPERF.match, lines)):
        yield _benchmark(found, found["name"] or "timeit")


def _timeit(lines: Lines) -> Iterator[Benchmark]:
    """Its results have no names, so they are numbered."""
    for number, found in enumerate(filter(None, map(_TIMEIT.match, lines)), start=1):
        yield _benchmark(found, f"timeit{number}")


def _go(lines: Lines) -> Iterator[Benchmark]:
    """What a benchmark prints comes between its name and its result."""
    package = name = ""
    results = []
    for line in lines:
        if line.startswith("pkg: "):
            package = line.removeprefix("pkg: ")
        elif named := _GO_NAME.match(line):
            name = named[0]
        if name and (found := _GO.search(line)):
            results.append(_benchmark(found, name, package))
            name = ""
    # Go ends each name with the number of cores, which is no part of the benchmark.
    endings = {each.name.rpartition("-")[2] for each in results}
    if len(endings) == 1 and endings.pop().isdigit():
        results = [replace(each, name=each.name.rpartition("-")[0]) for each in results]
    yield from results


def _criterion(lines: Lines) -> Iterator[Benchmark]:
    """A long name is on the line above."""
    for above, line in zip(["", *lines], lines, strict=False):
        if found := _CRITERION.fullmatch(line):
            yield _benchmark(found, found["name"] or above)


def _cargo_bench(lines: Lines) -> Iterator[Benchmark]:
    for found in filter(None, map(_CARGO.match, lines)):
        yield _benchmark(found, found["name"])


def _google_benchmark(lines: Lines) -> Iterator[Benchmark]:
    """It takes the real time. After repetitions, their median stands for them all."""
    if not any(map(_GOOGLE_HEADER.match, lines)):
        return
    rows = [_benchmark(found, found["name"]) for found in filter(None, map(_GOOGLE.match, lines))]
    repeated = {row.name.removesuffix("_stddev") for row in rows if row.name.endswith("_stddev")}
    for row in rows:
        name, _, statistic = row.name.rpartition("_")
        if name in repeated and statistic == "median":
            yield replace(row, name=name)
        elif name not in repeated and row.name not in repeated:
            yield row


def _vitest(lines: Lines) -> Iterator[Benchmark]:
    """It takes `hz`, since the times are printed with too few digits."""
    group = ""
    for line in lines:
        if titled := _VITEST_GROUP.fullmatch(line):
            group = titled[1]
        elif found := _VITEST.match(line):
            yield _benchmark(found, found["name"], group)


def _jmh(lines: Lines) -> Iterator[Benchmark]:
    """A comma is a locale's decimal point. A result that shows only its magnitude counts as 0."""
    for found in filter(None, map(_JMH.fullmatch, lines)):
        name = " ".join([found["name"], *found["params"].split()])
        value = 0 if found["value"].startswith("≈") else float(found["value"].replace(",", "."))
        yield Benchmark(name, value, found["unit"], found.string, found["mode"])


FORMATS: dict[str, Callable[[Lines], Iterator[Benchmark]]] = {
    "hyperfine": _hyperfine,
    "pytest-benchmark": _pytest_benchmark,
    "pyperf": _pyperf,
    "timeit": _timeit,
    "go test -bench": _go,
    "criterion": _criterion,
    "cargo bench": _cargo_bench,
    "Google Benchmark": _google_benchmark,
    "vitest": _vitest,
    "JMH": _jmh,
}
"""Each reads lines that are stripped, and have no colour codes."""


def benchmarks_in(lines: Lines) -> tuple[str, list[Benchmark]]:
    """Return the tools that printed those lines, and their results. A repeat has the same name."""
    by_tool = {tool: found for tool, read in FORMATS.items() if (found := list(read(lines)))}
    results = [each for found in by_tool.values() for each in found]
    groups = Counter(name for name, _ in {(each.name, each.group) for each in results})
    named = [
        replace(each, name=f"{each.group} {each.name}".strip()) if groups[each.name] > 1 else each
        for each in results
    ]
    return " and ".join(by_tool), named
