"""What a file's name says of its job."""

import fnmatch
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from teamrace.tasks.preparing.built_files import BUILT_FROM, CODE

TEST_FILES = (
    *("test/**", "tests/**", "__tests__/**", "testdata/**"),
    *("test_*", "test.*", "tests.*", "*_test.*", "*_tests.*", "*.test.*", "*.spec.*"),
    *("conftest.py", "pytest.*", ".pytest.*", "unittest.py", "tox.ini", "sitecustomize.py"),
)
BENCHMARK_FILES = (
    *("bench/**", "benches/**", "benchmark/**", "benchmarks/**", "__benchmarks__/**", "jmh/**"),
    *("bench", "bench.*", "bench[_-]*", "*[_.-]bench.*"),
    *("benchmark", "benchmark.*", "benchmarks.*", "benchmark[_-]*", "*[_.-]benchmark.*"),
    *("*Bench.*", "*Benchmark.*", "*Benchmarks.*"),
)
RUNNER_SETTINGS = (
    *("vitest.config.*", "vitest.workspace.*", "jest.config.*", ".mocharc*", "ava.config.*"),
    *("asv.conf.json", "criterion.toml"),
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_PROJECT_FILES = (
    *("*.lock", "*-lock.*", "*.config.*", "*.mk", "*.cmake", "*.gradle*", "*.properties", ".*"),
    *("package.json", "tsconfig*.json", "jsconfig.json", "pnpm-workspace.yaml", "deno.json*"),
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "MANIFEST.in", "py.typed"),
    *("Cargo.toml", "build.rs", "rust-toolchain*", "go.mod", "go.sum", "go.work*", "pom.xml"),
    *("CMakeLists.txt", "meson.build", "Gemfile", "README*", "LICEN[CS]E*", *MAKEFILES),
)
_SCRIPT = re.compile(r"\.(py|(ba|z)?sh|[cm]?[jt]s|[jt]sx|rb|pl|pm|php|lua|[rR]|jl|exs?|awk)$")
_OTHER_SOURCES = (
    ".hh",
    ".cuh",
    ".cl",
    ".s",
    ".S",
    ".asm",
    ".inc",
    ".pyi",
    ".sql",
    ".lean",
    ".dart",
)
_SCORER = re.compile(
    r"(^|/)examples?/|(^|[/_.-])"
    r"(eval(uate|uator)?|scor(e|er|ing)|measure|grader?|perf|timing|workload)([_.-][^/]*)?$"
)


def pathspecs(patterns: Iterable[str]) -> list[str]:
    """The patterns for git, which then finds them at any depth."""
    return [f":(glob)**/{pattern}" for pattern in patterns]


def is_test(name: str) -> bool:
    return _matches(name, TEST_FILES)


def is_benchmark(name: str) -> bool:
    return _matches(name, BENCHMARK_FILES)


def sounds_like_a_scorer(name: str) -> bool:
    """Such a name marks a benchmark only if the scoring command names the file."""
    return bool(_SCORER.search(name))


def is_project_file(name: str) -> bool:
    """Tools open these whatever they are asked to do, so an opening says nothing of them."""
    return _matches(name, _PROJECT_FILES)


def is_script(name: str) -> bool:
    return bool(_SCRIPT.search(name))


def is_source(name: str) -> bool:
    return is_script(name) or name.endswith((*CODE, *BUILT_FROM, *_OTHER_SOURCES))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    *folders, file = PurePosixPath(name).parts
    return any(
        pattern.removesuffix("/**") in folders
        if pattern.endswith("/**")
        else fnmatch.fnmatchcase(file, pattern)
        for pattern in patterns
    )
