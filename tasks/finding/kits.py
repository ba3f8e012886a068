"""How the projects of each language are usually built, tested and benchmarked. It is only data.

All patterns are regular expressions. Those for files are searched for in a file's whole path.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usual:
    """A command, and the sign that a project has it."""

    command: str
    files: str
    holding: str = ""
    """What such a file must hold. For a benchmark, the pattern's group is a benchmark's name."""


@dataclass(frozen=True)
class Harness(Usual):
    """A way to run benchmarks. Its options keep a run short, since a comparison needs many.

    The command may have {file}, its {folder} or its {stem}. With {name}, each name is a command.
    """

    only: str = ""
    """The command that runs only the benchmarks {names}, if there is one."""
    each: str = "{}"
    joiner: str = "|"
    """With `each`, it makes {names} of the names."""
    can_be_timed: bool = False
    """Whether its own time will do as the score. A tool's says nothing, as it picks its loops."""


@dataclass(frozen=True)
class Kit:
    name: str
    marker: str
    """The file by which a project is known to be of this kind."""
    sources: str
    tests: tuple[Usual, ...]
    """The first that passes is taken."""
    harnesses: tuple[Harness, ...]
    """A file belongs to the first that fits it."""
    builds: tuple[Usual, ...] = ()
    """The first that works is taken. {options} turns on a CMake project's tests and benchmarks."""
    always_builds: bool = False
    """Otherwise it is built only if a command fails without that."""


CMAKE_FOLDER = "build/teamrace"
CMAKE_OPTION = r"(?im)^\s*option\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:BENCH|TEST)\w*)\s"

_SCRIPT = (
    r"(^|/)((bench|benches|benchmarks?|perf)/\w[\w.-]*|bench[\w.-]*|\w[\w-]*[_.-]bench(mark)?)"
)
_MAKE = Harness("make -s {name}", r"^(GNUm|M|m)akefile$", r"(?m)^(bench[\w-]*):", can_be_timed=True)

_PYTHON_TESTS = r"(^|/)(test[^/]*|[^/]*_test)\.py$"
_USES_THE_FIXTURE = r"def (test_\w+)\([^)]*\bbenchmark\b"
_PYTEST_BENCHMARK = (
    "python -m pytest -q {file} --benchmark-enable --benchmark-only --benchmark-max-time=0.2"
    " --benchmark-warmup=on"  # After a slow first call, it would otherwise take very few rounds.
)
_PYTHON = Kit(
    "Python",
    marker=r"^(pyproject\.toml|setup\.cfg|(tests?/)?[^/]+\.py)$",
    sources=r"\.py$",
    tests=(
        Usual("python -m pytest -q --benchmark-disable", _PYTHON_TESTS, _USES_THE_FIXTURE),
        Usual("python -m pytest -q", _PYTHON_TESTS),
        Usual("python -m unittest", _PYTHON_TESTS, r"\bunittest\b"),
        Usual("python -m unittest discover -s tests", r"^tests/test[^/]*\.py$", r"\bunittest\b"),
    ),
    harnesses=(
        Harness(
            _PYTEST_BENCHMARK,
            r"(test|bench).*\.py$",
            _USES_THE_FIXTURE,
            only=_PYTEST_BENCHMARK + " -k {names}",
            joiner=" or ",
        ),
        Harness("python {file} --processes 1 --values 3", _SCRIPT + r"\.py$", r"pyperf\.Runner\("),
        # A file that only defines things is a helper, or is for a runner such as asv.
        Harness(
            "python {file}",
            _SCRIPT + r"\.py$",
            r"(?m)^(?:if __name__|for |while |with |(?!sys\.path)[\w.]+\()",
            can_be_timed=True,
        ),
        _MAKE,
    ),
)

_CARGO_BENCH = "cargo bench --workspace --bench {stem}"
_CRITERION = _CARGO_BENCH + " -- --warm-up-time 0.2 --measurement-time 0.5 --sample-size 10"
_RUST = Kit(
    "Rust",
    marker=r"^Cargo\.toml$",
    sources=r"\.rs$",
    tests=(
        Usual("cargo test --workspace", r"\.rs$", r"#\[(\w+::)?test\b|(?m:^\s*//[/!] ```)"),
        Usual("cargo test", r"\.rs$", r"#\[(\w+::)?test\b"),
    ),
    harnesses=(
        Harness(
            _CRITERION,
            r"(^|/)benches/[^/]+\.rs$",
            r'(?:bench_function|benchmark_group)\(\s*"([\w -]+)"|criterion_main!',
            only=_CRITERION + " {names}",
        ),
        Harness(_CARGO_BENCH, r"(^|/)benches/[^/]+\.rs$", r"#\[bench\]|_main!|divan"),
        Harness(_CARGO_BENCH, r"(^|/)benches/[^/]+\.rs$", r"fn main", can_be_timed=True),
        Harness(
            "cargo run -q --release --example {stem}",
            r"^examples/[\w-]*(bench|perf)[\w-]*\.rs$",
            can_be_timed=True,
        ),
        Harness(
            "cargo run -q --release --bin {stem}",
            r"^src/bin/[\w-]*(bench|perf)[\w-]*\.rs$",
            can_be_timed=True,
        ),
        _MAKE,
    ),
)

_GO = Kit(
    "Go",
    marker=r"^go\.mod$",
    sources=r"\.go$",
    tests=(Usual("go test ./...", r"_test\.go$", r"(?m)^func (Test|Example)"),),
    harnesses=(
        Harness(
            "go test -run '^$' -bench . -benchtime 200ms {folder}",
            r"_test\.go$",
            r"(?m)^func (Benchmark\w*)\(",
            only="go test -run '^$' -bench {names} -benchtime 200ms {folder}",
            each="^{}$",
        ),
        _MAKE,
    ),
)

_PACKAGE = r"^package\.json$"
_JAVASCRIPT = r"\.[cm]?[jt]sx?$"
_NODE = Kit(
    "Node",
    marker=_PACKAGE,
    sources=_JAVASCRIPT,
    builds=(Usual("npm run build", _PACKAGE, r'"build"\s*:\s*"'),),
    # A project's own `test` script often lints too, or needs another package manager.
    tests=(
        Usual("npx vitest run", _PACKAGE, r'"vitest"\s*:'),
        Usual("npm test", _PACKAGE, r'"test"\s*:\s*"(?!echo )'),
        Usual("npx jest", _PACKAGE, r'"jest"\s*:'),
        Usual("npx mocha", _PACKAGE, r'"mocha"\s*:'),
        Usual("npx ava", _PACKAGE, r'"ava"\s*:'),
        Usual("node --test", r"test.*\.[cm]?js$", r"node:test"),
    ),
    harnesses=(
        Harness(
            "npx vitest bench --run {file}",
            r"\.bench(mark)?" + _JAVASCRIPT,
            r"""\bbench\(\s*["']([\w -]+)["']|["']vitest["']""",
        ),
        Harness("node {file}", _SCRIPT + r"\.[cm]?js$", can_be_timed=True),
        Harness(
            "npm run -s {name}",
            _PACKAGE,
            r'"((?:bench|perf)[\w:-]*)"\s*:\s*"(?![\d^~*>]|latest|(?:npx )?vitest|node [\w./-]+")',
            can_be_timed=True,
        ),
    ),
)

_CONFIGURE = f"cmake -S . -B {CMAKE_FOLDER} -DCMAKE_BUILD_TYPE=Release"
_COMPILE = f"cmake --build {CMAKE_FOLDER} -j 4"
_BUILT_BENCHMARK = rf"^{CMAKE_FOLDER}/(.*/)?[\w-]*([Bb]ench|perf)[\w-]*$"
_CMAKE = Kit(
    "CMake",
    marker=r"^CMakeLists\.txt$",
    sources=r"\.(c|cc|cpp|cxx|h|hpp)$",
    builds=(
        Usual(f"{_CONFIGURE}{{options}} && {_COMPILE}", r"^CMakeLists\.txt$", CMAKE_OPTION),
        Usual(f"{_CONFIGURE} && {_COMPILE}", r"^CMakeLists\.txt$"),
    ),
    always_builds=True,
    tests=(
        Usual(
            f"ctest --test-dir {CMAKE_FOLDER} --output-on-failure --no-tests=error",
            r"(^|/)CMakeLists\.txt$",
            r"(?i)add_test|_(discover|add)_tests",
        ),
    ),
    harnesses=(
        Harness("{file} --benchmark_min_time=0.2", _BUILT_BENCHMARK, r"_ZN9benchmark"),
        Harness("{file}", _BUILT_BENCHMARK, can_be_timed=True),
    ),
)

KITS = (_PYTHON, _RUST, _GO, _NODE, _CMAKE)

SETS_ITS_OWN_TIME = (
    r"""["'](tinybench|benchmark|mitata|benny|matcha)["']|\bmatcha |autorange|pyperf|CATCH_CONFIG"""
    r"|nanobench|\bwhile\b.*(time|perf_counter|monotonic|now|elapsed)\w*\("
)
"""A benchmark that holds this repeats its work until a time has passed, however fast that is."""
