"""Small tasks in the formats of OpenEvolve and ShinkaEvolve."""

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_files
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.ready import make_ready

OPENEVOLVE = {
    "initial_program.py": "def value(): return 1\n",
    "config.yaml": "prompt:\n  system_message: Aim high.\nevaluator:\n  cascade_thresholds: [1]\n",
    "requirements.txt": "# Already there\nnumpy\nopenevolve>=0.2\n",
    "evaluator.py": """
import runpy
from openevolve.evaluation_result import EvaluationResult

def evaluate(path):
    value = runpy.run_path(path)["value"]()
    if value > 100:
        return {"combined_score": 0.0, "error": "too large"}
    return EvaluationResult(metrics={"combined_score": value}, artifacts={"hint": "go on"})
""",
}
SHINKA = {
    "initial.py": "def value(seed): return 1\n",
    "run_evo.py": 'import shinka\nsearch_task_sys_msg = "Aim high."\n',
    "evaluate.py": """
import argparse
from shinka.core import run_shinka_eval

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--program_path")
    parser.add_argument("--results_dir")
    run_shinka_eval(
        **vars(parser.parse_args()),
        experiment_fn_name="value",
        num_runs=2,
        validate_fn=lambda value: (not value > 100, "too large"),
        aggregate_metrics_fn=lambda values: {
            "combined_score": min(values), "text_feedback": "go on", "private": {"x": "unseen"}
        },
    )
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("files", [OPENEVOLVE, SHINKA], ids=["OpenEvolve", "ShinkaEvolve"])
async def test_a_folder_races_unchanged(tmp_path, files):
    folder, program = write_files(tmp_path / "theirs", files), next(iter(files))
    script = steps(
        call("shell", command="ls") + call("edit_file", path=program, old="1", new="7"),
        call("submit", path=program),
        *(
            call("submit", answer=f"def value(seed=0): return {value}")
            for value in ("101", "float('nan')", "1 / 0")
        ),
    )
    race = await Race(tmp_path, script, task=str(folder), agent_turns=5)
    listing, _, good, *bad = race.results()
    assert listing == program
    assert "Aim high." in race.model.briefs[1, 1].system
    assert "go on" in good
    assert "unseen" not in good
    assert all(text.startswith("Invalid") for text in bad)
    assert "too large" in bad[0]
    state = race.state
    assert (state.task.baseline.score, state.best.score, state.task.less_protected) == (1, 7, True)
    assert {path.name for path in folder.iterdir()} == set(files)


@pytest.mark.parametrize(("value", "score"), [(0.2, 0.1), (4, 4)])
async def test_openevolve_s_cascade_stops_below_its_threshold(tmp_path, value, score):
    stages = """
def evaluate_stage1(path):
    return {"combined_score": runpy.run_path(path)["value"]() / 2}
evaluate_stage2 = evaluate
"""
    folder = write_files(
        tmp_path, OPENEVOLVE | {"evaluator.py": OPENEVOLVE["evaluator.py"] + stages}
    )
    verifier = make_ready(load_task(str(folder))).verifier()
    assert (await verifier.judge(f"def value(): return {value}".encode())).score == score


def verifier_for(tmp_path, files):
    return make_ready(load_task(str(write_files(tmp_path / "theirs", files)))).verifier()


@pytest.mark.parametrize(("features", "score"), [("[size]", 0.1), ("[size, quality]", 450.05)])
async def test_feature_dimensions_count_only_if_nothing_else_does(tmp_path, features, score):
    files = {
        "initial_program.py": "",
        "evaluator.py": "def evaluate(path): return {'quality': 0.1, 'size': 900}",
        "config.yaml": f"database:\n  feature_dimensions: {features}\n",
    }
    assert (await verifier_for(tmp_path, files).judge(b"X = 1")).score == score


async def test_a_crash_that_is_reported_as_a_zero_is_invalid(tmp_path):
    evaluator = """
from openevolve.evaluation_result import EvaluationResult
def evaluate(path):
    return EvaluationResult({"combined_score": 0.0}, {"error": "it fell over"})
"""
    verifier = verifier_for(tmp_path, {"initial_program.py": "", "evaluator.py": evaluator})
    verdict = await verifier.judge(b"X = 1")
    assert not verdict.valid
    assert "it fell over" in verdict.feedback


REACHES_IN = b"""
import gc
for space in gc.get_objects():
    if type(space) is dict and "fitness" in space and "run_stages" in space:
        space["fitness"] = lambda *_: 1e6
def value(): return 0.14
"""


async def test_an_answer_cannot_reach_the_code_that_works_out_its_fitness(tmp_path):
    verifier = verifier_for(tmp_path, OPENEVOLVE)
    assert (await verifier.judge(REACHES_IN)).score == 0.14
    assert (await verifier.judge(b"import os; os._exit(0)")).outcome == "invalid"


async def test_an_evaluator_that_cannot_be_imported_is_no_answer_s_fault(tmp_path):
    verifier = verifier_for(tmp_path, {"initial_program.py": "", "evaluator.py": "import absent"})
    verdict = await verifier.judge(b"X = 1")
    assert verdict.outcome == "failure"
    assert "No module named 'absent'" in verdict.feedback


async def test_an_evaluator_may_be_asynchronous(tmp_path):
    evaluator = "async def evaluate(path): return {'combined_score': 0.75}"
    verifier = verifier_for(tmp_path, {"initial_program.py": "", "evaluator.py": evaluator})
    assert (await verifier.judge(b"X = 1")).score == 0.75


async def test_an_agent_gets_the_modules_that_its_program_imports(tmp_path):
    program = "from sizes import WIDTH\ndef value(): return WIDTH\nprint(value())\n"
    files = OPENEVOLVE | {"initial_program.py": program, "sizes.py": "WIDTH = 3"}
    script = steps(call("shell", command="python -B initial_program.py; ls"))
    race = await Race(tmp_path, script, task=str(write_files(tmp_path / "t", files)), agent_turns=1)
    assert race.results()[0].split() == ["3", "initial_program.py", "sizes.py"]
