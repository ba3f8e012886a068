"""From a goal alone to a repository's commands."""

import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.goals import BENCH, GOAL, PROJECT
from support.processes import need
from support.tasks import write_files, write_repository
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.finding import saved, search
from teamrace.tasks.finding.chosen_commands import Commands
from teamrace.tasks.finding.command_offers import shell_line
from teamrace.tasks.finding.leads import Project, best_first
from teamrace.verifiers.common.errors import UserError

GO = "func BenchmarkFormat(b *B) {}\nfunc BenchmarkParse(b *B) {}\nfunc TestA(t *T) {}\n"
FIXTURE = "def test_dump(benchmark): ...\ndef test_parser(\n    data, benchmark): ...\n"
CRITERION = 'c.bench_function("parse big", f); c.bench_function("emit", f); criterion_main!(b);'
PACKAGE = '{"scripts": {"test": "tap", "bench": "tsx b.ts"}, "devDependencies": {"perf": "^2"}}'


@pytest.mark.parametrize(
    ("files", "test", "benchmarks"),
    [
        (
            {"go.mod": "", "a b/a_test.go": GO, "vendor/x/x_test.go": GO},
            "go test ./...",
            ["-bench '^BenchmarkParse$' -benchtime 200ms './a b'", "-bench . -benchtime"],
        ),
        (
            {"pyproject.toml": "", "tests/test_speed.py": FIXTURE},
            "python -m pytest -q --benchmark-disable",
            ["-k test_parser", "tests/test_speed.py"],
        ),
        (
            {
                "test.py": "",
                "benchmarks/emit.py": "\ufeffprint(1)\r\n",
                "benchmarks/helper.py": "def f():\n    print(1)\n",
                "benchmarks/reading.py": "lib.parse(1)\n",
                "benchmarks/zparse.py": "runner = pyperf.Runner()\n",
            },
            "python -m pytest -q",
            ["zparse.py --processes 1", "python benchmarks/reading.py", "emit.py"],
        ),
        (
            {"Cargo.toml": "", "benches/b.rs": CRITERION, "examples/perf.rs": "#[test]"},
            "cargo test --workspace",
            ["--sample-size 10 'parse big'", "--bench b --", "--release --example perf"],
        ),
        ({"package.json": PACKAGE}, "npm test", ["npm run -s bench"]),
        (
            {"package.json": '{"vitest": "1"}', "a.bench.ts": 'bench("parse", f)'},
            "npx vitest run",
            ["npx vitest bench --run a.bench.ts"],
        ),
        ({"setup.py": "", "Makefile": "all:\nbench: all\n"}, None, ["make -s bench"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None, []),
    ],
)
def test_a_project_s_files_name_its_commands(tmp_path, files, test, benchmarks):
    project = Project(write_files(tmp_path, files), files)
    [kit] = project.kits()
    assert next(iter(project.commands(kit.tests)), None) == test
    leads = sorted(project.leads(kit, GOAL), key=best_first)
    assert len(leads) == len(benchmarks)
    for lead, part in zip(leads, benchmarks, strict=True):
        assert part in lead.command


@pytest.mark.parametrize(
    ("goal", "is_alike"),
    [
        ("Speed up the parser!", True),
        ("optimise parse()", True),
        ("make formatting faster", False),
        ("make it faster", False),
        ("make parsing use less memory", False),
        ("improve parsing", False),
    ],
)
def test_goals_that_name_the_same_things_share_their_commands(tmp_path, goal, is_alike):
    assert (saved.file_for(tmp_path, goal) == saved.file_for(tmp_path, GOAL)) == is_alike


def test_the_user_s_flags_win_and_a_drafted_benchmark_adds_to_them(tmp_path):
    write_files(tmp_path, {"seen/build.sh": ""})
    commands = Commands(build="theirs", check="theirs", benchmark=str(tmp_path))
    settings = commands.under(TaskChoice(task=".", build="mine # why", same=["mine"]))
    assert settings["check"] == "theirs"
    assert settings["build"] == f"( mine # why\n) && bash {tmp_path}/seen/build.sh"
    assert settings["same"][:2] == ["mine", settings["time_command"]]
    assert settings["read_only"] == [f"{tmp_path}/seen"]


@pytest.mark.usefixtures("fresh_home")
def test_a_saved_file_may_be_edited_and_is_kept_when_replaced(tmp_path):
    file = saved.file_for(tmp_path, GOAL)
    saved.save(file, saved.Saved(goal=GOAL, commands=Commands(score="first")))
    file.write_text("\ufeff" + file.read_text().replace("first", "edited"), newline="\r\n")
    assert saved.recall(file).commands.score == "edited"
    saved.save(file, saved.Saved(goal=GOAL, commands=Commands(score="second")))
    assert "edited" in file.with_suffix(".old").read_text()
    file.write_text("[commands]\nscoer = 'x'")
    with pytest.raises(UserError, match=r"(?s)scoer.*delete that file"):
        saved.recall(file)


def test_a_line_to_copy_means_the_same_to_a_shell():
    words = []

    @given(st.text("'\"$|\\`! a(){}*\n^", max_size=6))
    def collect(word):
        words.append(word)

    collect()
    words += ["-run '^$' -bench '^A$|^B$'", "'$HOME'", "a'$"]
    line = shell_line(["printf", r"%s\0", *words])
    printed = subprocess.run(["bash", "-c", line], capture_output=True, text=True).stdout
    assert printed.split("\0")[:-1] == words


async def propose(folder, goal=GOAL, **settings):
    choice = TaskChoice(task=str(folder), goal=goal, **settings)
    return await search.propose(choice, confined=True, tell=print)


@pytest.mark.slow
async def test_only_what_works_and_can_be_read_is_offered(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "LONGEST_BENCHMARK", 2)
    benchmarks = {
        "bench/parse_broken.py": "print(1 / 0)",
        "bench/parse_endless.py": "import time\ntime.sleep(600)",
        "bench/parse_looping.py": "import time\nwhile time.time() < 0: pass\nprint(1, 2)",
        "bench/result.py": "print('checksum', 7)",
        "bench/timed.py": "import lib\nlib.parse('')\nprint('took 3 ms')",
    }
    proposal = await propose(write_repository(tmp_path, PROJECT | benchmarks), check="true")
    assert [offer.commands for offer in proposal.offers] == [
        Commands(check="true", score="PYTHONPATH=src python bench/timed.py", minimize=True),
        Commands(check="true", time_command="python bench/result.py"),
        Commands(check="true"),
    ]
    assert "parse_broken.py` exited with code 1. ZeroDivisionError" in proposal.text
    assert "parse_endless.py` was stopped at the time limit of 2 s" in proposal.text
    assert "parse_looping.py` works, but nothing says" in proposal.text
    assert not proposal.doubt


@pytest.mark.slow
async def test_the_goal_picks_one_of_a_tool_s_results(tmp_path):
    rows = "".join(
        f"print('{name}: Mean +- std dev: 2 ms +- 1 ms')\n" for name in ("emit", "parse")
    )
    proposal = await propose(write_repository(tmp_path, {"bench.py": rows}))
    assert [offer.commands.metric for offer in proposal.offers] == ["parse", None, None]
    assert "No tests were found" in proposal.text


@pytest.mark.slow
async def test_tests_that_fail_or_are_not_run_stop_the_search(tmp_path):
    files = {"bench.py": BENCH, "test_a.py": "import unittest\ndef test(): assert 0"}
    with pytest.raises(UserError, match="build or tests fail"):
        await propose(write_repository(tmp_path, files))


@pytest.mark.slow
async def test_a_cmake_project_is_built_with_its_tests_and_benchmarks_on(tmp_path):
    need(shutil.which("cmake"), "Install cmake.")
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(p NONE)
        option(P_BUILD_TESTS "" OFF)
        option(P_BUILD_BENCHMARKS "" OFF)
        if(P_BUILD_TESTS)
          enable_testing()
          add_test(NAME t COMMAND true)
        endif()
        if(P_BUILD_BENCHMARKS)
          configure_file(main.sh bin/p_bench COPYONLY)
        endif()
    """
    files = {"CMakeLists.txt": lists, "main.sh": "#!/bin/sh\n"}
    proposal = await propose(write_repository(tmp_path, files), "use less memory")
    commands = proposal.offers[0].commands
    assert "-DP_BUILD_BENCHMARKS=ON" in shlex.split(commands.build)
    assert commands.check.startswith("ctest ")
    assert commands.time_command == "build/teamrace/bin/p_bench"
    assert "measure speed" in proposal.doubt
