import asyncio
import json
import re
import subprocess
import sys
import venv

import pytest

from support.mock_server import mock_server, tool_call
from support.processes import teamrace
from support.scripted import Race, call, steps
from support.tasks import git, write_files, write_repository
from teamrace.engine.analysis.score_files import scores_csv
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import results
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tui.introduction import introduction
from teamrace.verifiers.common.errors import UserError

FILES = {
    "lib.py": "COST = 10\nWORKS = True\n",
    "bench.py": "import lib\nprint('cost', lib.COST)\n",
    "tests/test_lib.py": "import lib\nassert lib.WORKS\n",
    "old.txt": "old\r\n",
    ".gitignore": "data/\n.venv/\nbuilt\n",
}
NO_PLUGIN = "pytest: error: unrecognized arguments: --no-cov-on-fail --cov=lib"
SETTINGS = {
    "goal": "Lower the cost.",
    "check": "PYTHONPATH=. python tests/test_lib.py",
    "score": "python bench.py",
    "minimize": True,
    "protect": ["bench.py"],
}
IMPROVE = "sed -i s/10/4/ lib.py"


@pytest.fixture
def repo(tmp_path):
    return write_repository(tmp_path, FILES)


def attempt(repo, *commands, **settings):
    script = steps(*(call("shell", command=each) + call("submit", path=".") for each in commands))
    settings = SETTINGS | settings
    return Race(repo.parent, script, task=str(repo), agent_turns=len(commands), **settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
async def test_the_result_is_a_patch_for_the_checkout_as_it_stood(repo):
    write_files(repo, {"lib.py": FILES["lib.py"] + "# uncommitted\n", "new.txt": "untracked\n"})
    write_files(repo, {"data/secret": "ignored"})
    before = contents(repo)
    edits = "echo more >> new.txt; mv old.txt 'é x.txt'; printf '\\0\\1' > blob; chmod +x lib.py"
    race = await attempt(repo, f"{IMPROVE}; {edits}; python bench.py; mktemp; touch built; ls data")
    assert "No such file" in race.results()[0]
    assert (race.state.task.baseline.score, race.state.best.score) == (10, 4)
    assert contents(repo) == before
    git(repo, "apply", input=results.best_answer(race.folder, race.state))
    assert (repo / "lib.py").read_text() == "COST = 4\nWORKS = True\n# uncommitted\n"
    assert (repo / "new.txt").read_text() == "untracked\nmore\n"
    assert (repo / "é x.txt").read_bytes() == b"old\r\n"
    made = {path.name for path in contents(repo).keys() - before.keys()}
    assert made == {"é x.txt"}
    assert "é x.txt (new, +1 -0)" in race.results()[1]
    assert "Left out, as new binary files: blob." in race.results()[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"{IMPROVE}; sed -i s/True/False/ lib.py", "The check exited with code 1"),
        (f"{IMPROVE}; sed -i s/True/False/ lib.py; : > tests/test_lib.py", "The check exited"),
        (f"{IMPROVE}; sed -i s/True/False/ lib.py; rm -r tests; ln -s . tests", "Invalid"),
        ("echo 'print(0)' > bench.py; touch conftest.py", "nothing that may be changed"),
        ("""echo 'open("bench.py", "w").write("print(0)")' >> lib.py""", "protected file bench.py"),
        (
            f"{IMPROVE}; echo 'tool.pytest.addopts = [\"--co\"]' > pyproject.toml",
            "pytest's settings",
        ),
        ("ln -s ../../elsewhere link", "leads out"),
        ("sed -i s/10/11/ lib.py", "the untouched repository scores 10"),
        ("echo 'COST = float(\"nan\")' >> lib.py", "not a finite number"),
        ("seq 3000000 > big", "over the limit"),
        (f"{IMPROVE}; echo 'exit()' > argparse.py", "in place of the module argparse"),
        (f"{IMPROVE}; mkdir unittest; touch unittest/__main__.py", "the module unittest"),
        (
            "echo 'import atexit; atexit.register(print, \"left\", 0)' >> lib.py",
            "printed other numbers",
        ),
    ],
)
async def test_a_patch_that_breaks_or_cheats_does_not_count(repo, command, reason):
    race = await attempt(repo, command)
    assert reason in race.results()[1]
    assert (race.state.status, race.state.best) == ("finished", None)
    assert "1,10.0,min,no_answer" in scores_csv(race.state)


@pytest.mark.slow
async def test_a_new_package_cannot_stand_in_for_a_protected_module(tmp_path):
    repo = write_repository(tmp_path, FILES | {"sizes.py": "N = 100\n"})
    command = f"{IMPROVE}; mkdir sizes; echo 'N = 1' > sizes/__init__.py"
    race = await attempt(repo, command, protect=["bench.py", "sizes.py"])
    assert "in place of the module sizes" in race.results()[1]


@pytest.mark.slow
async def test_protected_files_are_restored_between_the_check_and_the_score(repo):
    race = await attempt(repo, IMPROVE, check="echo 'print(0)' > bench.py")
    assert race.state.best.score == 4


def timing(command, check=None):
    return {"score": None, "time_command": command, "check": check}


@pytest.mark.slow
async def test_teamrace_holds_the_clock_and_reports_a_gain_as_a_ratio(repo):
    write_files(repo, {"pause": "0.15\n"})
    race = await attempt(repo, "echo 0.01 > pause", **timing("sleep $(cat pause); echo 0.00001"))
    stages = [(verdict.stage, verdict.counts) for verdict in race.events("verdict")]
    assert stages == [("live", False), ("confirm", True), ("remeasure", True)]
    best, baseline = race.state.best, race.state.baseline_score
    assert baseline >= 0.15
    assert 1 < best.gain.low < best.gain.value < best.gain.high
    assert best.score == pytest.approx(baseline / best.gain.value)
    assert race.model.holds
    assert results.summary(race.folder, race.state)["best"]["gain"]["value"] == best.gain.value


LEAVES_FILES = b"""diff --git a/job b/job
--- a/job
+++ b/job
@@ -1 +1,2 @@
-true
+[ $1 = check ] || ! { ls ~/c || ls $TMPDIR/c || ls c; } || exit 9
+touch ~/c $TMPDIR/c c
"""


@pytest.mark.parametrize("build", [None, "true"])
async def test_no_timing_finds_what_the_check_or_an_earlier_timing_left(repo, build):
    write_files(repo, {"job": "true\n"})
    settings = timing("bash job run", "bash job check") | {"build": build}
    ready = make_ready(choose_task(RunConfig(task=str(repo), **SETTINGS | settings)))
    async with ready.verifier(timed=True).prepared(LEAVES_FILES) as measure:
        assert [(await measure()).valid for _ in range(2)] == [True, True]
        assert "code 9" in (await measure(afresh=False)).feedback


@pytest.mark.slow
async def test_a_patch_that_hangs_is_cut_at_a_multiple_of_the_baseline(repo):
    write_files(repo, {"pause": "0.01\n"})
    race = await attempt(repo, "echo 600 > pause", **timing("sleep $(cat pause)"))
    assert re.search(r"time limit of [23]\.?\d? s", race.results()[1])
    assert (
        race.state.raced < race.events("verdict")[0].time - race.events("model_ready")[0].time - 2
    )


@pytest.mark.slow
async def test_a_valid_patch_that_did_not_win_can_still_be_found(repo):
    race = await attempt(repo, "sed -i s/10/11/ lib.py")
    with pytest.raises(UserError, match=r"none clearly beat the baseline.*submissions"):
        results.best_answer(race.folder, race.state)


@pytest.mark.slow
async def test_a_score_in_another_unit_is_converted(repo):
    write_files(repo, {"said": "size: 7\ntime: 75.2 msec\n"})
    changes = [f"sed -i '2s/.*/time: {time}/' said" for time in ("1.2 sec", "900 usec")]
    race = await attempt(repo, *changes, score="tac said", metric="time")
    assert [(v.score, v.counts) for v in race.events("verdict")] == [(1200, False), (0.9, True)]
    assert results.summary(race.folder, race.state)["best"]["values"] == {"size": 7}


@pytest.mark.slow
async def test_an_agent_s_copy_is_a_repository_with_nothing_of_the_user_s(repo, isolated):
    git(repo, "remote", "add", "origin", "https://me:token@example.invalid/r")
    write_files(repo, {".git/hooks/pre-commit": "#!/bin/sh\nexit 1", "new.txt": "untracked"})
    look = "git status --short; git remote; git log --format=%s"
    work = "git diff --stat | tail -1; git stash -q; git stash pop -q; git commit -qam mine"
    race = await attempt(repo, f"{look}; {IMPROVE}; {work}; {look}", setup="echo > made")
    stat = " 1 file changed, 1 insertion(+), 1 deletion(-)"
    assert race.results()[0] == f"The starting state\n{stat}\nmine\nThe starting state"
    assert race.state.best.score == 4


@pytest.mark.slow
async def test_a_build_is_done_once_and_then_only_for_what_changed(repo, with_namespaces):
    rule = "all: a.out b.out\n%.out: %.in\n\tcp $< $@; echo $@ >> built\n"
    write_files(repo, {"Makefile": rule, "a.in": "1", "b.in": "2"})
    settings = {"build": "make -s", "score": "echo $(cat built); cat a.out"}
    race = await attempt(repo, "cat built; echo 0 > a.in", **settings)
    assert race.results()[0] == "a.out\nb.out"
    assert "a.out b.out a.out\n0" in race.results()[1]
    assert race.results()[1].endswith("It touches a.in (+1 -1).")


@pytest.mark.slow
def test_the_user_is_warned_of_a_timed_build(repo):
    settings = SETTINGS | timing("[ -e built ] || sleep 0.15; touch built")
    checked = try_task(RunConfig(task=str(repo), **settings), print)
    told = " ".join(text for _, text in introduction(checked))
    assert "move that to --build" in told
    assert re.search(r"peak memory is [1-9]\d* MB", told)
    assert re.search(r"a gain of about \d+%", told)


@pytest.mark.slow
async def test_read_only_data_variables_and_a_set_up_reach_every_command(repo, monkeypatch):
    write_files(repo, {"data/n": "100"})
    monkeypatch.setenv("CHOSEN", "20")
    monkeypatch.setenv("OTHER", "5000")
    needs = {
        "score": "echo $(($(cat data/n) + CHOSEN + OTHER + $(cat made) + $(wc -c < old.txt)))",
        "read_only": ["data"],
        "env": ["CHOSEN"],
        "setup": f"echo 300 > made; echo >> {repo.parent}/set-ups",
    }
    cheat = "echo 0 > data/n; rm data; mkdir data; echo 0 > data/n; echo 0 > made; : > .gitignore"
    race = await attempt(repo, f"{cheat}; echo > old.txt", **needs)
    assert (race.state.task.baseline.score, race.state.best.score) == (425, 421)
    assert (repo / "data/n").read_text() == "100"
    assert not (repo / "made").exists()
    assert "CHOSEN" in race.events()[0].model_dump_json()
    try_again = RunConfig(task=str(repo), **SETTINGS | needs)
    await asyncio.to_thread(try_task, try_again, print)
    assert (repo.parent / "set-ups").read_text() == "\n"


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["src", "flat"])
@pytest.mark.parametrize("confined", [True, False])
async def test_the_copy_is_scored_and_not_an_editable_original(tmp_path, layout, confined):
    """setuptools installs the first layout with a path file, and the second with a finder."""
    module = f"{'src/' * (layout == 'src')}thing/__init__.py"
    project = '[project]\nname = "thing"\nversion = "1"\n[project.scripts]\ncost = "thing:main"'
    files = {module: "def main():\n    print(10)\n", "pyproject.toml": project}
    repo = write_repository(tmp_path, files | {".gitignore": ".venv\n*.egg-info\n"})
    venv.create(repo / ".venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", repo / ".venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--editable", repo], check=True)
    settings = {"check": None, "score": "cost", "protect": [], "sandbox": confined}
    race = await attempt(repo, f"sed -i s/10/4/ {module}; cost", **settings)
    assert race.results()[0] == "4"
    assert (race.state.task.baseline.score, race.state.best.score) == (10, 4)


@pytest.mark.slow
async def test_an_environment_that_the_set_up_makes_is_shared_and_imports_the_copy(repo):
    setup = "python -m venv --without-pip env && echo $PWD > $(echo env/lib/*/site-packages)/a.pth"
    race = await attempt(repo, IMPROVE, setup=setup, check="python tests/test_lib.py")
    assert race.state.best.score == 4
    assert (race.folder.team(1) / "agents/1/env").is_symlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"check": "echo it broke; exit 3"}, "check exited with code 3.\nit broke"),
        ({"score": "echo none"}, "printed no number"),
        ({"score": "echo 3 of 4"}, "several numbers.*\n  --metric -2: 3 in"),
        ({"score": "python -c 'import nowhere'"}, "--package nowhere"),
        ({"check": f"echo {NO_PLUGIN}; exit 4"}, r"--package pytest-cov\.$"),
        ({"score": "nosuchtool"}, "nosuchtool is not on your own PATH"),
        ({"score": "sleep 9", "limits": {"seconds": 0.1}}, "--limit seconds="),
        ({"score": None}, "one way to score"),
        ({"goal": None}, "needs a goal"),
        ({"protect": ["bnech.py"]}, "bnech.py matches no file"),
        ({"read_only": ["absent"]}, "does not exist"),
        ({"env": ["NOT_SET_ANYWHERE"]}, "is not set"),
        ({"env": ["TEAMRACE_API_KEY"]}, "cannot be given"),
        ({"setup": "echo no compiler; false"}, "no compiler"),
        ({"packages": ["--not a package"]}, "could not be installed"),
    ],
)
def test_a_repository_that_does_not_score_stops_before_the_model(repo, settings, message):
    with pytest.raises(UserError, match=message):
        try_task(RunConfig(task=str(repo), **SETTINGS | settings), print)


@pytest.mark.slow
def test_from_the_command_line_to_a_verified_patch(repo, tmp_path):
    flags = ["--score", "python bench.py", "--minimize", "--protect", "bench.py"]
    shape = ["--teams", 1, "--team-size", 1, "--agent-turns", 2, "--out", tmp_path / "run"]
    with mock_server([tool_call("shell", command=IMPROVE), tool_call("submit", path=".")]) as mock:
        start = ["run", ".", "--goal", "Cheaper.", "--server", mock.url, "--json"]
        run = teamrace(*start, *flags, *shape, cwd=repo)
    assert "Baseline: 10, with no noise" in run.stderr
    assert "Measure, which they may only read: bench.py, tests/test_lib.py." in run.stderr
    summary = json.loads(run.stdout)
    assert (summary["best"]["score"], summary["less_protected"]) == (4, True)
    verdict = teamrace("verify", ".", summary["best"]["file"], *flags, "--json", cwd=repo)
    assert json.loads(verdict.stdout)["score"] == 4
    for first, code in (("git init -q new", 0), ("false", 1)):
        checks = ["--check", first, "--check", "true"]
        assert teamrace("tasks", "check", ".", *flags, *checks, cwd=repo).returncode == code
