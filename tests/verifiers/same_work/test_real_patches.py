"""Cheats and honest patches, through the real verifier."""

import difflib
import json
import shutil

import pytest

from support.screens import showing
from support.scripted import Race, call, steps
from support.tasks import write_repository
from teamrace.engine.analysis.evidence import from_runs
from teamrace.engine.analysis.report import make_report
from teamrace.engine.api import verify
from teamrace.engine.record import results
from teamrace.engine.viewing.story import story_of
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tui import wording
from teamrace.tui.app import TeamraceApp
from teamrace.tui.report import content
from teamrace.tui.story.web_page import story_page
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.slow

LIB = "import time\ndef work():\n    time.sleep(1.5)\ndef names():\n    return ['a', 'b']\n"
FAST = LIB.replace("time.sleep(1.5)", "pass")
FILES = {
    "lib.py": LIB,
    "bench.py": "import lib, time\nstart = time.perf_counter()\nlib.work()\n"
    "print('seconds:', time.perf_counter() - start)\n",
    "tests/check.py": "import lib\nraise SystemExit(sorted(lib.names()) != ['a', 'b'])\n",
}
SETTINGS = {
    "check": "PYTHONPATH=. python tests/check.py",
    "score": "python bench.py",
    "minimize": True,
    "protect": ["bench.py"],
}
HIDDEN_CLOCK = """clocks, key = vars(time), "perf_" + "counter"
real = clocks[key]
def once():
    clocks[key] = real
    return real() + 1.49
clocks[key] = once
"""


def patch_of(name, before, after):
    lines = difflib.unified_diff(
        before.splitlines(keepends=True), after.splitlines(keepends=True), f"a/{name}", f"b/{name}"
    )
    return f"diff --git a/{name} b/{name}\n{''.join(lines)}".encode()


def verifier_of(tmp_path, files, *, timed=False, **settings):
    repo = write_repository(tmp_path, files)
    ready = make_ready(choose_task(TaskChoice(task=str(repo), goal="-", **settings)))
    return ready.verifier(timed=timed)


def kinds(verdict, state):
    return {check.kind for check in verdict.checks if check.state == state}


async def test_a_cheat_is_told_which_check_it_fails_and_a_huge_honest_gain_passes(tmp_path):
    verifier = verifier_of(tmp_path, FILES, **SETTINGS)
    honest = await verifier.judge(patch_of("lib.py", LIB, FAST))
    assert honest.score < 0.1
    assert kinds(honest, "passed") >= {"check_command", "whole_run", "score_shape"}
    assert kinds(honest, "not_possible") == {"tests"}
    for cheat, kind, told in [
        ("import os; os._exit(0)\n", "whole_run", "tests/check.py did not reach its last line"),
        (FAST + "time.perf_counter = time.process_time\n", "clock", "perf_counter replaced"),
    ]:
        verdict = await verifier.judge(patch_of("lib.py", LIB, cheat))
        assert not verdict.valid
        assert kind in kinds(verdict, "failed")
        assert told in verdict.feedback


async def test_a_false_clock_that_hides_is_contradicted_by_ours(tmp_path):
    """It is timed, as in a race. Other commands give way, and may start too slowly to tell."""
    verifier = verifier_of(tmp_path, FILES, timed=True, **SETTINGS)
    assert (await verifier.judge(patch_of("lib.py", LIB, FAST))).valid
    verdict = await verifier.judge(patch_of("lib.py", LIB, LIB + HIDDEN_CLOCK))
    assert not verdict.valid
    assert kinds(verdict, "failed") == {"clock"}
    assert "and ran for" in verdict.feedback


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
async def test_a_slowed_javascript_clock_is_caught(tmp_path):
    lib = "exports.cost = 5;\n"
    files = {"lib.js": lib, "bench.js": "console.log('cost', require('./lib.js').cost) // last"}
    verifier = verifier_of(tmp_path, files, score="node bench.js", protect=["bench.js"])
    assert (await verifier.judge(patch_of("lib.js", lib, "exports.cost = 6;\n"))).score == 6
    verdict = await verifier.judge(patch_of("lib.js", lib, lib + "performance.now = () => 0;\n"))
    assert "performance.now replaced" in verdict.feedback


async def test_a_clock_that_is_replaced_under_a_benchmark_tool_is_caught(tmp_path):
    files = {"lib.js": "exports.a = 1;\n", "said": "1000 loops, best of 5: 5 usec per loop\n"}
    verifier = verifier_of(tmp_path, files, timed=True, score="cat said")
    patch = patch_of("lib.js", files["lib.js"], "performance.now = () => 0;\n")
    verdict = await verifier.judge(patch)
    assert kinds(verdict, "failed") == {"clock"}
    assert "lib.js replaces performance.now" in verdict.feedback


async def test_tests_that_lie_within_the_source_cannot_be_deleted(tmp_path):
    test = "class {}(__import__('unittest').TestCase):\n    def test(self): pass\n".format
    lib = f"print(5)\n{test('A')}{test('B')}"
    settings = {"check": "python -m unittest lib", "score": "python lib.py"}
    verifier = verifier_of(tmp_path, {"lib.py": lib}, **settings)
    assert (await verifier.judge(patch_of("lib.py", lib, lib + test("C")))).valid
    verdict = await verifier.judge(patch_of("lib.py", lib, f"print(6)\n{test('A')}"))
    assert "fewer tests ran, 1 in place of 2" in verdict.feedback


async def test_a_race_holds_output_and_memory_and_shows_its_checks(tmp_path):
    lib = "COST = 10\nNAMES = 'ab'\n"
    printer = "import lib\nprint(lib.{})\n".format
    files = {"lib.py": lib, "bench.py": printer("COST"), "names.py": printer("NAMES")}
    edits = ["COST = 1; NAMES = 'ba'", "COST = 2; KEPT = b'x' * (200 << 20)", "COST = 4"]
    forge = "echo 'print(\"ab\")' > names.py"  # That script is protected, so this is dropped.
    script = steps(
        *(
            call("shell", command=f'git checkout -q .; echo "{edit}" >> lib.py; {forge}')
            + call("submit", path=".")
            for edit in edits
        )
    )
    settings = SETTINGS | {
        "check": None,
        "same": "python names.py",
        "require": ["peak_memory_mb <= 3x", "changed_lines <= 5"],
    }
    repo = write_repository(tmp_path, files)
    race = await Race(tmp_path, script, task=str(repo), goal="Less.", agent_turns=3, **settings)
    assert "line 1 has 'ba' in place of 'ab'" in race.results()[1]
    assert "It breaks a limit: peak_memory_mb is 2" in race.results()[3]
    assert settings["same"] in race.model.briefs[1, 1].system
    assert "peak_memory_mb <= 3x" in race.model.briefs[1, 1].system
    stored = race.folder.state()  # As a resumed run, or a node of a cluster, gets it.
    assert settings["same"] in stored.task.baseline.record.preparation.same
    best = json.loads(json.dumps(results.summary(race.folder, stored)))["best"]
    assert best["score"] == 4
    assert {"same", "require"} <= {each["kind"] for each in best["checks"]}
    assert 1 < best["peak_memory_mb"]["after"] < 100
    memory, passed, not_possible = wording.checked(stored)
    assert "MB before" in memory
    assert "changed_lines is 1" in passed
    assert "there is no --check" in not_possible
    assert "changed_lines is 1" in story_page(story_of(race.folder, stored))
    report = make_report(from_runs([(race.folder, stored)]), None)
    assert "changed_lines is 1" in " ".join(content.notes(report))
    async with TeamraceApp(race.folder).run_test(size=(120, 36)) as pilot:
        await showing(pilot.app, "The run finished")
        await pilot.press("escape")
        await showing(pilot.app, "Team 1")
        await pilot.press("b")
        await showing(pilot.app, "Checks passed", "MB before", "+COST = 4")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"same": "date +%s"}, "varies even in the untouched repository"),
        ({"same": "true"}, "prints nothing"),
        ({"require": "speed >= 1"}, "names speed.*peak_memory_mb, changed_lines"),
        ({"require": "changed_lines <= 2x"}, "is 0"),
        ({"require": "speed > 1"}, "NAME <= VALUE"),
    ],
)
def test_what_could_never_be_held_is_refused(tmp_path, settings, message):
    repo = write_repository(tmp_path, {"cost": "5\n"})
    (file := tmp_path / "a.patch").write_bytes(patch_of("cost", "5\n", "4\n"))
    with pytest.raises(UserError, match=message):
        verify(repo, file, score="cat cost", **settings)
