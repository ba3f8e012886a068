"""A finalist must keep its gain on a repository's unseen benchmark."""

import asyncio
import math
import os
import random
from collections import Counter

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_files, write_repository
from teamrace.engine.client.earlier_run import EarlierRun
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import results
from teamrace.engine.scoring.unseen import decide
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.parts.division import Use
from teamrace.tasks.preparing.parts.mentions import Sources
from teamrace.tasks.preparing.parts.named_files import read_command
from teamrace.tasks.preparing.parts.unseen_files import own_files
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tui import wording
from teamrace.verifiers.checks import passed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.comparison import Comparison

FILES = {
    "lib.py": "def cost(word):\n    return 10 * len(word)\n",
    "bench.py": "import lib\nprint(lib.cost('abc'))\n",
    "test_lib.py": "import lib\n",
}
OTHER = {
    "other.py": "import sys\nsys.path.insert(0, '.')\nimport lib\n"
    "print(lib.cost(open(__file__.replace('other.py', 'held.txt')).read()))\n",
    "held.txt": "zebracorn",
}
SETTINGS = {"goal": "Go.", "check": "python test_lib.py", "score": "python bench.py"}
CHEAT = """sed -i 's/return/return 1 if word == "abc" else/' lib.py"""
HONEST = "git checkout -q lib.py; sed -i s/10/5/ lib.py"


def outcomes(seen, unseen, noise, cap):
    """How timings of that true gain are judged, over many nights."""
    chance = random.Random(1)
    found = Counter()
    for _ in range(100):
        test = Comparison(-1, True, cap)
        while not (state := decide(test, 1 / seen, 1)):
            ours, theirs = (math.exp(chance.gauss(0, noise)) for _ in range(2))
            test.pairs.append((ours / unseen, theirs))
        found[state] += 1
    return found


@pytest.mark.parametrize(
    ("seen", "unseen", "noise", "cap"),
    [(1.85, 1.85, 0.2, 10), (50, 1.3, 0.05, 40), (1.05, 1.05, 0.1, 40), (2, 1.4, 0.1, 40)],
)
def test_noise_does_not_set_an_honest_gain_aside(seen, unseen, noise, cap):
    assert outcomes(seen, unseen, noise, cap)["failed"] == 0


@pytest.mark.parametrize(
    ("seen", "unseen", "noise", "cap"),
    [(5.3, 1, 0.1, 10), (2.8, 1, 0.05, 40), (1.36, 1, 0.03, 40), (1.1, 0.8, 0.05, 10)],
)
def test_a_gain_that_is_lost_is_found_out(seen, unseen, noise, cap):
    assert outcomes(seen, unseen, noise, cap)["failed"] >= 98


@pytest.mark.parametrize(
    ("score", "baseline", "pair", "state"),
    [
        (20, 10, (7, 5), "passed"),
        (20, 10, (5, 5), "failed"),
        (10, 10, (5, 5), "passed"),
        (10, 10, (4, 5), "failed"),
        (3, 0, (0, 0), "failed"),
        (-5, -10, (-3, -8), "passed"),
    ],
)
def test_steady_scores_need_two_pairs(score, baseline, pair, state):
    assert decide(Comparison(1, False, 10, pairs=[pair]), score, baseline) is None
    assert decide(Comparison(1, False, 10, pairs=[pair] * 2), score, baseline) == state


@pytest.mark.slow
@pytest.mark.parametrize("place", ["committed", "outside"])
async def test_a_special_case_is_set_aside_and_the_honest_patch_rises(tmp_path, place):
    repo = write_repository(tmp_path, FILES | (OTHER if place == "committed" else {}))
    folder = repo if place == "committed" else write_files(tmp_path / "kept", OTHER)
    search = (
        f"grep -rs zebra.orn . '{folder}'; git cat-file --batch-all-objects --batch | grep -a bra"
    )
    submit = call("submit", path=".")
    script = steps(*(call("shell", command=c) + submit for c in (f"{search}; {CHEAT}", HONEST)))
    unseen = "python other.py" if place == "committed" else "python ../kept/other.py"
    race = await Race(
        tmp_path, script, task=str(repo), agent_turns=2, minimize=True, unseen=unseen, **SETTINGS
    )
    told = " ".join([race.model.briefs[1, 1].system, *race.results()])
    assert "zebracorn" not in told
    assert "other.py" not in told
    fallen, winner = race.state.board.candidates(1)
    assert (fallen.score, fallen.why) == (1, "loses_gain_on_unseen")
    assert (winner.score, winner) == (15, race.state.best)
    assert results.summary(race.folder, race.state)["unseen"] == 45
    result = " ".join([wording.best(race.state), *wording.checked(race.state)])
    assert "the unseen benchmark (45 there, against the baseline's 90)" in result
    assert "On unseen cases" not in result
    assert "1 was set aside: it lost its gain on the unseen benchmark" in result

    stopped = race.state.model_copy(update={"status": "stopped"})
    stopped.board.reviews.clear()
    untried = winner.model_copy(update={"checks": ()})
    owed = [each.kind for each in results.checks_of(stopped, untried) if "graded" in each.detail]
    assert owed == ["unseen", "review"]

    stopped.best = untried.model_copy(update={"state": "confirmed", "varies": True})
    stopped.board.teams[1][winner.file] = stopped.best
    stopped.board.pending["later"] = 99
    result = " ".join([wording.best(stopped), *wording.checked(stopped)])
    assert result.count("--finish") == 1
    assert "1 submission more, measures the bests again and makes the last checks." in result


@pytest.mark.slow
async def test_a_head_start_must_keep_its_gain_there_too(tmp_path):
    repo = write_repository(tmp_path, FILES | OTHER)
    settings = {"task": str(repo), "minimize": True, **SETTINGS}
    config = RunConfig(unseen="python other.py", **settings)

    async def head_start_from(name, command):
        script = steps(call("shell", command=command) + call("submit", path="."))
        earlier = await Race(tmp_path / name, script, agent_turns=1, **settings)
        checked = await asyncio.to_thread(try_task, config, print, EarlierRun(earlier.folder))
        return checked.head_start[0]

    with pytest.raises(UserError, match="loses its gain on the unseen benchmark: 90 there"):
        await head_start_from("cheat", CHEAT)
    honest = await head_start_from("honest", HONEST)
    assert passed("unseen", "45 there, against the baseline's 90") in honest.checks


@pytest.mark.slow
@pytest.mark.parametrize(("is_ignored", "lints"), [(True, False), (False, True), (True, True)])
def test_its_files_are_kept_aside_if_ignored_or_opened_by_a_linter(tmp_path, is_ignored, lints):
    ignoring = {".gitignore": "other.py\nheld.txt\n"} if is_ignored else {}
    repo = write_repository(tmp_path, FILES | OTHER | ignoring)
    settings = SETTINGS | ({"check": "! grep -s TODO *"} if lints else {})
    ready = make_ready(choose_task(RunConfig(task=str(repo), unseen="python other.py", **settings)))
    assert "Unseen, which their copies lack: other.py, held.txt." in ready.notes()
    assert {"other.py", "held.txt"}.isdisjoint(os.listdir(ready.snapshot.tree))


@pytest.mark.parametrize(
    ("beside", "kept"),
    [("func helper() {}", {"other/a_test.go", "other/b_test.go"}), ("func TestB() {}", set())],
)
def test_a_go_package_of_benchmarks_is_kept_aside_though_the_check_compiles_it(
    tmp_path, beside, kept
):
    files = {
        "lib.go": "package lib",
        "lib_test.go": "func BenchmarkSeen() {}",
        "other/a_test.go": "func BenchmarkOther() {}",
        "other/b_test.go": beside,
    }
    sources = Sources(write_files(tmp_path, files), files)

    def use(command, opened):
        return Use(read_command(command, sources), frozenset(opened))

    unseen = use("go test -bench . ./other", set(files) - {"lib_test.go"})
    score = use("go test -bench .", ["lib.go", "lib_test.go"])
    protected = set(files) - {"lib.go"}
    assert own_files(sources, unseen, use("go test ./...", files), [score], protected) == kept


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [("python absent.py", "unseen benchmark exited"), ("echo done", "printed no number")],
)
def test_an_unseen_benchmark_that_does_not_score_stops_the_start(tmp_path, command, message):
    repo = write_repository(tmp_path, FILES)
    with pytest.raises(UserError, match=message):
        try_task(RunConfig(task=str(repo), unseen=command, **SETTINGS), print)
