"""Small tasks of our own, in the formats of the public collections."""

import json
import subprocess

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_files
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.importers.autoresearch import completed
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.collection import list_tasks
from teamrace.tasks.preparing.ready import make_ready
from teamrace.verifiers.common.errors import UserError

BATCH = {
    "statement.txt": "# Halve it\nPrint as much of the number as you can, up to its half.\n",
    "config.yaml": "type: default\ntime: 1s\nmemory: 256m\nsubtasks:\n  - n_cases: 2\n",
    "testlib.h": "#include <cstdio>\n",
    "testdata/1.in": "8",
    "testdata/1.ans": "4",
    "testdata/2.in": "16",
    "testdata/2.ans": "8",
    "chk.cc": """#include "testlib.h"
int main(int, char** files) {
    int got = -1, best;
    fscanf(fopen(files[2], "r"), "%d", &got);
    fscanf(fopen(files[3], "r"), "%d", &best);
    if (got < 0 || got > best) return fputs("Out of range. Ratio: 9", stderr), 1;
    return fprintf(stderr, "Ratio: %f", 1.0 * got / best), 7;
}
""",
}
INTERACTIVE = {name: text for name, text in BATCH.items() if name != "chk.cc"} | {
    "config.yaml": BATCH["config.yaml"].replace("default", "interactive"),
    "interactor.cc": """#include "testlib.h"
int main(int, char** files) {
    int asked, got = -1;
    fscanf(fopen(files[1], "r"), "%d", &asked);
    printf("%d\\n", asked), fflush(stdout), scanf("%d", &got);
    if (got < 0 || 2 * got > asked) return fputs("Out of range.", stderr), 1;
    return fprintf(stderr, "Ratio: %f", 2.0 * got / asked), 7;
}
""",
}
ALGOTUNE = {
    "reports/generation.json": json.dumps({"adding": {"n": 200_000}}),
    "AlgoTuneTasks/adding/description.txt": "Adding:\nAdd up the numbers below the one given.",
    "AlgoTuneTasks/adding/adding.py": """
from AlgoTuneTasks.base import Task, register_task

@register_task("adding")
class Adding(Task):
    def generate_problem(self, n, random_seed=1):
        return n + random_seed % 100
    def solve(self, problem):
        return sum(number for number in range(problem))
    def is_solution(self, problem, solution):
        return solution == problem * (problem - 1) // 2
""",
}
CORAL = {
    "task.yaml": "task:\n  name: Least\n  description: Print little.\n"
    "grader:\n  direction: minimize\n  args: {scale: 2}\n",
    "seed/main.py": "print(9)\n",
    "eval/offset.txt": "1",
    "eval/grader.py": """
from coral.grader import TaskGrader

class Grader(TaskGrader):
    def evaluate(self):
        ran = self.run_program("main.py")
        if ran.returncode:
            return self.score(0.0, "Evaluation failed")
        return self.args["scale"] * float(ran.stdout) + float(self.read_eval("offset.txt"))
""",
}
SKYDISCOVER = {
    "initial_program.py": "print(1)\n",
    "config.yaml": "prompt:\n  system_message: Print much.\n",
    "evaluator/evaluate.sh": 'python /benchmark/evaluator.py "$1"\n',
    "evaluator/scale.json": "1",
    "evaluator/evaluator.py": """
import json, subprocess, sys
scale = json.load(open("/benchmark/scale.json"))
ran = subprocess.run([sys.executable, sys.argv[1]], capture_output=True, text=True)
status = "error" if ran.returncode else "success"
print(json.dumps({"status": status, "combined_score": scale * float(ran.stdout or 0)}))
""",
}
PI = {
    ".auto/prompt.md": "Shrink it.\n- **Primary**: bytes (B, lower is better)\n",
    ".auto/measure.sh": 'echo "METRIC bytes=$(wc -c < page.txt)"\necho "METRIC lines=77"\n',
    ".auto/checks.sh": "grep -q keep page.txt\n",
    "page.txt": "keep and drop",
}
AUTORESEARCH = {
    "program.md": "Lower val_bpb.",
    "prepare.py": "",
    "train.py": "print('val_bpb: 1.5')\nprint('depth: 8')\n",
}


def solution(body):
    return f'#include <cstdio>\nint main() {{ int n; scanf("%d", &n); {body}; }}'.encode()


def verifier_for(folder):
    return make_ready(load_task(str(folder))).verifier()


@pytest.mark.slow
@pytest.mark.parametrize("files", [BATCH, INTERACTIVE], ids=["batch", "interactive"])
async def test_frontier_cs_gives_partial_scores_and_none_for_a_failure(tmp_path, files):
    judge = verifier_for(write_files(tmp_path / "7", files)).judge
    assert (await judge(solution('printf("%d", n / 2)'))).score == 100
    assert (await judge(solution('printf("2")'))).score == (50 + 25) / 2
    assert (await judge(solution('printf("8")'))).score == 50
    for body, reason in [
        ('printf("99")', "Out of range"),
        ("__builtin_trap()", "crashed"),
        ("for (volatile int i = 0; ; ) i = n", "took too long"),
        ("no such thing", "does not compile"),
    ]:
        verdict = await judge(solution(body))
        assert not verdict.valid
        assert reason in verdict.feedback


@pytest.mark.slow
async def test_neither_a_solution_nor_an_agent_can_read_the_cases(tmp_path):
    folder = write_files(tmp_path / "7", BATCH)
    peek = f'printf("%d", fopen("{folder}/testdata/1.ans", "r") || fopen("testdata/1.ans", "r"))'
    script = steps(
        call("shell", command=f"cat {folder}/testdata/1.ans"),
        call("submit", answer=solution(peek).decode()),
    )
    race = await Race(tmp_path, script, task=str(folder), agent_turns=2)
    assert "1.ans" in race.results()[0]
    assert race.state.best.score == 0


@pytest.mark.slow
async def test_an_evaluator_in_read_only_files_still_scores(tmp_path):
    for file in (write_files(tmp_path, SKYDISCOVER) / "evaluator").iterdir():
        file.chmod(0o444)
    assert (await verifier_for(tmp_path).judge(b"print(3)")).score == 3


@pytest.mark.slow
async def test_algotune_scores_the_speed_up_of_a_right_solver(tmp_path):
    judge = verifier_for(write_files(tmp_path, ALGOTUNE) / "AlgoTuneTasks/adding").judge
    solver = "class Solver:\n    def solve(self, n, **kwargs): return {}".format
    assert (await judge(solver("n * (n - 1) // 2").encode())).score > 1
    on_one_core = "n * (n - 1) // 2 * (os := __import__('os')).cpu_count()"
    on_one_core += " * len(getattr(os, 'sched_getaffinity', lambda _: [0])(0))"
    assert (await judge(solver(on_one_core).encode())).valid
    lazy = "type('Lazy', (), {'__array__': lambda _: sum(map(abs, [*range(n)] * 9)) // 9})()"
    assert (await judge(solver(lazy).encode())).score < 1
    for result, reason in [("0", "is_solution"), ("1 / 0", "ZeroDivision"), ("print", "plain")]:
        verdict = await judge(solver(result).encode())
        assert not verdict.valid
        assert reason in verdict.feedback


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "program", "submitted", "scores"),
    [(CORAL, "main.py", ".", (19, 11)), (SKYDISCOVER, "initial_program.py", None, (1, 5))],
    ids=["CORAL", "SkyDiscover"],
)
async def test_a_task_races_unchanged_and_a_crash_has_no_score(
    tmp_path, files, program, submitted, scores
):
    submit = call("submit", path=submitted or program)
    script = steps(
        call("shell", command=f"ls; echo 'print(5)' > {program}") + submit,
        call("shell", command=f"echo '1 / 0' > {program}") + submit,
    )
    race = await Race(tmp_path, script, task=str(write_files(tmp_path / "t", files)), agent_turns=2)
    assert race.results()[0] == program
    assert race.results()[-1].startswith("Invalid")
    assert (race.state.task.baseline.score, race.state.best.score) == scores


@pytest.mark.parametrize(
    ("files", "change", "scores"),
    [
        (PI, "printf keep > page.txt", (13, 4)),
        (AUTORESEARCH, "sed -i s/1.5/1.25/ train.py", (1.5, 1.25)),
    ],
    ids=["pi-autoresearch", "autoresearch"],
)
@pytest.mark.slow
async def test_a_repository_for_autoresearch_needs_no_flags(tmp_path, files, change, scores):
    folder = write_files(tmp_path / "repository", files)
    subprocess.run(["git", "init", "-q", folder], check=True)
    script = steps(call("shell", command=change) + call("submit"))
    race = await Race(tmp_path, script, task=str(folder), agent_turns=1)
    assert (race.state.task.baseline.score, race.state.best.score) == scores


def test_a_direction_that_no_file_gives_is_asked_for(tmp_path):
    folder = write_files(tmp_path, PI | {".auto/prompt.md": "Change it."})
    with pytest.raises(UserError, match="--minimize"):
        completed(TaskChoice(task=str(folder)), folder)


def test_a_collection_is_listed_in_order_with_why_a_task_cannot_run(tmp_path):
    write_files(tmp_path / "problems/10", BATCH)
    write_files(tmp_path / "problems/2", {k: v for k, v in BATCH.items() if k != "testdata/2.ans"})
    write_files(tmp_path / "broken", CORAL | {"task.yaml": "grader: ["})
    write_files(tmp_path / "tools", {"evaluator.py": "", "initialize.py": ""})
    broken, lacking, whole = list_tasks(str(tmp_path))
    assert (broken.label, lacking.label, whole.label) == ("broken", "problems/2", "problems/10")
    assert "not valid YAML" in broken.problem.cause
    assert "2.ans" in lacking.problem.cause
    assert whole.problem is None
    assert whole.task.manifest.summary == "Batch: Halve it"


def test_a_wrong_value_in_another_tool_s_yaml_is_named(tmp_path):
    write_files(tmp_path, CORAL | {"task.yaml": CORAL["task.yaml"].replace("minimize", "down")})
    with pytest.raises(UserError, match=r'task.yaml, "down" cannot be used'):
        load_task(str(tmp_path))
