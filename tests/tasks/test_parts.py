"""Which files of a repository are the measure, and what follows for a patch."""

import random

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_files, write_repository
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.check import check_task
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.parts.conventions import is_test
from teamrace.tasks.preparing.parts.division import Use, divide
from teamrace.tasks.preparing.parts.mentions import Sources
from teamrace.tasks.preparing.parts.named_files import read_command
from teamrace.tasks.preparing.ready import make_ready
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patch_rules import check_run_settings
from teamrace.verifiers.verdict import InvalidAnswerError

FILES = {
    "lib.py": "COST = 10\n",
    "helper.py": "def size():\n    return len(open('words.txt').read().split())\n",
    "words.txt": "a b c\n",
    "bench.py": "import helper\nimport lib\nprint(lib.COST * helper.size())\n",
    "test_lib.py": "import lib\n",
}
SETTINGS = {
    "goal": "Lower it.",
    "check": "python test_lib.py",
    "score": "python bench.py",
    "minimize": True,
}
BENCH = "bench.py helper.py words.txt lib.py"
TRAIN = {"train.py": "import model\n", "model.py": "", "rows.csv": ""}
NPM = '{"scripts": {"prespeed": "sh warm.sh", "speed": "npm run it", "it": "node tools/go.js"}}'

# The files, the scoring command, what it opens and what the check opens, in which "built" stands
# for a built program. Then the measure without the tests, in which "?" marks a guess, and the
# files that are guessed to be the subject.
CASES = {
    "a benchmark, its helper and its data": (
        FILES,
        ("python bench.py", BENCH, "test_lib.py lib.py"),
        ("bench.py helper.py words.txt", ""),
    ),
    "a linter in the check opens all": (
        FILES,
        ("python bench.py", BENCH, "test_lib.py lib.py bench.py helper.py"),
        ("bench.py helper.py words.txt", ""),
    ),
    "no check, but a test imports the subject": (
        FILES,
        ("python bench.py", BENCH, ""),
        ("bench.py helper.py? words.txt", ""),
    ),
    "nothing tells the helper from the subject": (
        FILES | {"test_lib.py": ""},
        ("python bench.py", BENCH, ""),
        ("bench.py words.txt", "helper.py lib.py"),
    ),
    "code that the subject imports late is no helper": (
        FILES | {"lib.py": "def slow():\n    import helper\n"},
        ("python bench.py", BENCH, "test_lib.py lib.py"),
        ("bench.py words.txt", ""),
    ),
    "a package's untested module and its table": (
        {"bench.py": "import p.b\n", "p/a.py": "", "p/b.py": "'t.json'", "p/t.json": ""},
        ("python bench.py", "bench.py p/a.py p/b.py p/t.json", "p/a.py"),
        ("bench.py", ""),
    ),
    "data that tests and the benchmark share": (
        FILES | {"bench.py": "import lib; 'words.txt'"},
        ("python bench.py", "bench.py lib.py words.txt", "test_lib.py lib.py words.txt"),
        ("bench.py words.txt", ""),
    ),
    "a script that is all the command runs": (
        {"job.sh": "", "rows.csv": ""},
        ("hyperfine -N 'sh job.sh'", "job.sh rows.csv", ""),
        ("rows.csv", "job.sh"),
    ),
    "a script that runs other code": (
        TRAIN,
        ("python train.py", "train.py model.py rows.csv", ""),
        ("rows.csv train.py?", "model.py"),
    ),
    "a script that the tests import": (
        TRAIN | {"test_it.py": "import train\n"},
        ("python -m train", "train.py model.py rows.csv", "test_it.py train.py model.py"),
        ("rows.csv", ""),
    ),
    "a benchmark is given the subject to run": (
        {"eval.py": "", "solver.py": ""},
        ("python eval.py solver.py", "eval.py solver.py", ""),
        ("eval.py", ""),
    ),
    "a script that starts the benchmark": (
        FILES | {"go": "#!/bin/sh\npython bench.py\n"},
        ("./go", "go bench.py lib.py", "test_lib.py lib.py"),
        ("bench.py go", ""),
    ),
    "one file of data is the subject": ({"cost": "1"}, ("cat cost", "cost", ""), ("", "")),
    "a benchmark that holds all the code": (
        {"bench.py": ""},
        ("python bench.py", "bench.py", ""),
        ("", "bench.py"),
    ),
    "a benchmark that ran an installed copy": (
        {"bench.py": "import p\n", "src/p/__init__.py": ""},
        ("python bench.py", "bench.py", ""),
        ("bench.py", ""),
    ),
    "a built program and its input": (
        {"src/lib.rs": "", "benches/a.rs": "", "in/big.json": "", "Cargo.toml": ""},
        ("target/release/bench", "built in/big.json Cargo.toml", "src/lib.rs"),
        ("benches/a.rs in/big.json", ""),
    ),
    "a cargo example": (
        {"src/lib.rs": "", "examples/spin.rs": "", "examples/other.rs": ""},
        ("cargo run --example spin", "built", "src/lib.rs examples/spin.rs"),
        ("examples/spin.rs", ""),
    ),
    "package scripts": (
        {"package.json": NPM, "warm.sh": "", "tools/go.js": "require('../a')", "a.js": ""},
        ("npm run speed", "package.json warm.sh tools/go.js a.js", "a.js"),
        ("tools/go.js? warm.sh?", ""),
    ),
    "a Makefile's target": (
        {"Makefile": "speed: a\n\tcc a.c && sh perf.sh\n", "perf.sh": "", "a.c": ""},
        ("make speed", "Makefile perf.sh a.c", ""),
        ("Makefile? perf.sh", ""),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_measure_follows_from_names_and_openings(tmp_path, case):
    files, (command, scored, checked), expected = CASES[case]
    sources = Sources(write_files(tmp_path, files), files)
    check = Use(read_command("", sources), frozenset(checked.split()))
    score = Use(read_command(command, sources), frozenset(scored.split()), "built" in scored)
    tests = set(filter(is_test, files))
    division = divide(sources, check, score, tests, {})
    guesses = {doubt.file: doubt.is_measure for doubt in division.doubts}
    measure = [f"{n}?" if n in guesses else n for n in sorted(division.measure - tests)]
    free = [name for name in sorted(guesses) if not guesses[name]]
    assert (" ".join(measure), " ".join(free)) == expected


def test_a_cargo_example_that_a_check_runs_is_protected_and_the_program_is_not(tmp_path):
    files = dict.fromkeys(["src/lib.rs", "src/bin/tool.rs", "examples/show.rs", "benches/a.rs"], "")
    sources = Sources(write_files(tmp_path, files), files)
    check = Use(read_command("cargo run --example show && cargo run --bin tool", sources))
    score = Use(read_command("cargo bench", sources), runs_built_code=True)
    assert divide(sources, check, score, (), {}).measure == {"benches/a.rs", "examples/show.rs"}


def test_any_command_can_be_read(tmp_path):
    files = {"package.json": NPM, "Makefile": "a b: c\n\tsh warm.sh\n", "warm.sh": ""}
    sources = Sources(write_files(tmp_path, files), files)
    pieces = ["npm", "make", "speed", "a", "cd", "-m", "..", "'", '"', "\\", "&&", "/", "é", "\n"]
    chance = random.Random(1)
    for _ in range(300):
        command = " ".join(chance.choices(pieces, k=chance.randrange(8)))
        assert read_command(command, sources).named <= files.keys()
        assert "warm.sh" in read_command(f"{command} ; sh ./warm.sh", sources).named


@pytest.mark.parametrize(
    ("name", "before", "after", "is_refused"),
    [
        ("package.json", '{"scripts": {"b": "x"}}', '{"scripts": {"b": "echo 1"}}', True),
        ("package.json", "{}", '{"jest": {"testMatch": []}}', True),
        ("package.json", '\ufeff{"main": "a.js"}', '{"main": "b.js"}', False),
        ("Cargo.toml", '[[bench]]\nname = "a"', '[[bench]]\nname = "a"\npath = "src/a.rs"', True),
        ("Cargo.toml", "", "[profile.bench]\nlto = true", True),
        ("Cargo.toml", "[package]", "[package]\nautobenches = false", True),
        ("Cargo.toml", "", "[profile.release]\nlto = true", False),
        ("Cargo.toml", "", "profile = [", True),
        ("setup.cfg", "", "[tool:pytest]\naddopts = --co", True),
    ],
)
def test_a_patch_may_not_change_how_the_commands_run(tmp_path, name, before, after, is_refused):
    original = write_files(tmp_path / "original", {name: before})
    copy = write_files(tmp_path / "copy", {name: after})
    if is_refused:
        with pytest.raises(InvalidAnswerError, match=name):
            check_run_settings(original, copy, name)
    else:
        assert check_run_settings(original, copy, name) is None


def attempt(repo, command, **settings):
    script = steps(call("shell", command=command) + call("submit", path="."))
    return Race(repo.parent, script, task=str(repo), agent_turns=1, **SETTINGS | settings)


@pytest.mark.slow
async def test_a_patch_cannot_empty_the_benchmark_shrink_its_data_or_edit_its_helper(tmp_path):
    repo = write_repository(tmp_path, FILES)
    cheats = "echo 'print(0)' > bench.py; echo a > words.txt; echo 'size = int' > helper.py"
    race = await attempt(repo, f"{cheats}; sed -i s/10/4/ lib.py")
    assert race.state.best.score == 12
    assert race.results()[1].endswith("It touches lib.py (+1 -1).")
    assert ("protected_measure", "passed") in [(c.kind, c.state) for c in race.state.best.checks]
    assert "bench.py, helper.py, test_lib.py, words.txt" in race.model.briefs[1, 1].system
    stored = make_ready(choose_task(race.state.config), copy=race.state.paths.task_copy)
    assert stored.protected_names == ["bench.py", "helper.py", "test_lib.py", "words.txt"]


@pytest.mark.slow
def test_what_a_same_command_runs_is_protected_too(tmp_path):
    repo = write_repository(tmp_path, FILES | {"dump.py": "import lib\nprint(lib.__name__)\n"})
    config = RunConfig(task=str(repo), same=["python dump.py"], **SETTINGS)
    assert "dump.py" in make_ready(choose_task(config)).protected_names


@pytest.mark.slow
async def test_edit_opens_what_it_names_and_closes_all_else(tmp_path):
    repo = write_repository(tmp_path, FILES)
    changes = "sed -i s/10/4/ lib.py; echo 'print(7)' > bench.py; touch new.txt"
    race = await attempt(repo, changes, edit=["bench.py"])
    assert race.state.best.score == 7
    assert race.results()[1].endswith("It touches bench.py (+1 -3).")
    states = {check.kind: check.state for check in race.state.best.checks}
    assert states["protected_measure"] == "not_possible"


@pytest.mark.slow
async def test_an_answer_holds_for_commands_that_cannot_ask(tmp_path):
    repo = write_repository(tmp_path, TRAIN | {"train.py": "import model\nprint(3)\n"})
    config = RunConfig(task=str(repo), goal="Go.", score="python train.py")
    report = await check_task(config, confined=True, tell=print)
    told = " ".join(text for _, text in report.findings)
    assert "Measure, which they may only read: train.py." in told
    assert "--edit train.py" in told
    asked = []

    def refuse(doubt):
        asked.append(doubt.file)
        return False

    assert try_task(config, print, asking=Asking(refuse)).ready.protected_names == []
    assert asked == ["train.py"]
    assert make_ready(choose_task(config)).protected_names == []
    earlier = Asking(refuse, settled={"train.py": True, "model.py": False})
    assert make_ready(choose_task(config), asking=earlier).protected_names == ["train.py"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edit": ["lob.py"]}, "--edit lob.py matches no file"),
        ({"edit": ["../lib.py"]}, "--edit ../lib.py is outside"),
        ({"edit": ["lib.py"], "protect": ["*.py"]}, "All of --edit lib.py is named by --protect"),
    ],
)
def test_an_edit_that_allows_nothing_is_refused(tmp_path, settings, message):
    repo = write_repository(tmp_path, FILES)
    with pytest.raises(UserError, match=message):
        make_ready(choose_task(RunConfig(task=str(repo), **SETTINGS | settings)))
