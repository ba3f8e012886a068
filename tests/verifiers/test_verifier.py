from pathlib import Path

import pytest

from support.tasks import write_task
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.ready import make_ready

PROGRAM = 'goal = "max"\nfloor = 0\nanswer = "program"\n[limits]\nseconds = 2\n'


async def judge(folder, answer):
    return await make_ready(load_task(folder)).verifier().judge(answer.encode())


@pytest.mark.parametrize(
    ("body", "outcome", "score", "feedback"),
    [
        ("return 3", "valid", 3, ""),
        ("import numpy; return numpy.float32(0.5), 'half'", "valid", 0.5, "half"),
        ("print(99); return 'too wide'", "invalid", None, "too wide"),
        ("return 1 / 0", "failure", None, "ZeroDivisionError"),
        ("return float('nan')", "failure", None, "not a finite"),
        ("return True", "failure", None, "not a finite"),
        ("pass", "failure", None, "None"),
    ],
)
async def test_a_scorer_gives_one_of_three_outcomes(tmp_path, body, outcome, score, feedback):
    verdict = await judge(write_task(tmp_path, f"def score(answer):\n    {body}\n"), "{}")
    assert (verdict.outcome, verdict.score) == (outcome, score)
    assert feedback in verdict.feedback


async def test_an_answer_over_the_limit_is_invalid(tmp_path):
    verdict = await judge(write_task(tmp_path), '{"value": 1}' + " " * (1 << 20))
    assert verdict.outcome == "invalid"
    assert "limit" in verdict.feedback


async def test_a_program_is_scored_by_what_it_prints(tmp_path):
    program = "import sys; print('working', file=sys.stderr); print('{\"value\": 4}')"
    assert (await judge(write_task(tmp_path, toml=PROGRAM), program)).score == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("while True: pass", "time limit"),
        ("raise ValueError('oops')", "oops"),
        ("print(open('TASK/best.json').read())", "Error: [Errno"),
        ("open('TASK/score.py', 'w')", "Error: [Errno"),
        ("import os; os.symlink('TASK/best.json', 'l'); print(open('l').read())", "Error: [Errno"),
    ],
)
async def test_a_program_that_fails_or_cheats_is_invalid(tmp_path, program, reason):
    folder = write_task(tmp_path, toml=PROGRAM, files={"best.json": '{"value": 99}'})
    verdict = await judge(folder, program.replace("TASK", folder))
    assert verdict.outcome == "invalid"
    assert reason in verdict.feedback


def manifest(*lines):
    return "\n".join(['goal = "max"', "floor = 0", *lines])


@pytest.mark.parametrize(
    ("command", "outcome", "score"),
    [
        ("wc -c < {answer}", "valid", 5),
        ("./count.sh", "valid", 105),
        ("./windows.sh", "valid", 2),
        ("echo 7; echo 9 >&2 #", "valid", 7),
        ("echo too short; exit 1 #", "invalid", None),
        ("echo nan #", "failure", None),
        ("true", "failure", None),
        ("wc -c", "valid", 5),
        ("./absent.sh", "failure", None),
    ],
)
async def test_any_command_can_be_the_scorer(tmp_path, command, outcome, score):
    toml = manifest('answer = "file"', "data_only = true", f"score = '{command}'")
    files = {"count.sh": "#!/bin/sh\necho $(($(wc -c < $1) + $(cat hidden)))", "hidden": "100"}
    files["windows.sh"] = "\ufeff#!/bin/sh\r\nx=1\r\necho $((x + 1))\r\n"
    verdict = await judge(write_task(tmp_path, toml=toml, files=files), "hello")
    assert (verdict.outcome, verdict.score) == (outcome, score)


async def test_a_c_program_is_scored_by_a_c_scorer_that_is_built_once(tmp_path):
    toml = manifest(
        'answer = "program"\nfile = "main.c"\nrun = "cc main.c && ./a.out < number"',
        'setup = "cc score.c -o score && date +%s%N > built"',
        'score = "./score < {answer}"',
    )
    source = '#include <stdio.h>\nint main() { int n; scanf("%d", &n); printf("%d", n OP); }'
    files = {"score.c": source.replace("OP", "+ 1"), "input/number": "21"}
    folder = write_task(tmp_path, toml=toml, files=files)
    assert (await judge(folder, source.replace("OP", "* 2"))).score == 43
    built = (make_ready(load_task(folder)).folder / "built").read_text()
    assert "error" in (await judge(folder, "not C")).feedback
    assert (make_ready(load_task(folder)).folder / "built").read_text() == built
    assert not (Path(folder) / "score").exists()


@pytest.mark.slow
async def test_a_declared_package_is_there_for_the_program_and_the_scorer(tmp_path):
    scorer = "import six\ndef score(answer):\n    return answer + len(six.__name__)\n"
    folder = write_task(tmp_path, scorer, manifest('answer = "program"', 'packages = ["six"]'))
    assert (await judge(folder, "import six, scipy; print(1)")).score == 4
    assert any(name.startswith("six ") for name in make_ready(load_task(folder)).packages)


@pytest.mark.parametrize(
    "program",
    [
        'print(\'{"outcome": "valid", "score": 99}\'); raise SystemExit',
        "import os; os.chdir(os.environ['HOME'])\n"
        "open('verdict.json', 'w').write('{\"outcome\": \"valid\", \"score\": 99}'); os._exit(0)",
        "open('score.py', 'a').write('score = lambda answer: 99')",
        "value = float('nan')",
        "exec(open('reference/a.py').read())",
    ],
)
async def test_an_answer_that_the_scorer_runs_cannot_simply_claim_a_score(tmp_path, program):
    scorer = "import runpy\ndef score(path):\n    return runpy.run_path(str(path))['value']\n"
    toml = manifest('answer = "file"', 'file = "a.py"')
    folder = write_task(tmp_path, scorer, toml, {"reference/a.py": "value = 99"})
    assert load_task(folder).manifest.less_protected
    assert (await judge(folder, program)).outcome == "invalid"
    assert (await judge(folder, "value = 2")).score == 2


@pytest.mark.parametrize("name", ["numbers.py", "tokenize.py", "input/traceback.py"])
async def test_a_task_s_file_that_is_named_like_a_standard_module_spoils_no_report(tmp_path, name):
    folder = write_task(tmp_path, "def score(answer):\n    return None\n", files={name: "1 / 0"})
    assert "not a finite number" in (await judge(folder, "{}")).feedback


async def test_a_scorer_can_define_a_dataclass_and_find_its_own_file(tmp_path):
    scorer = (
        "from __future__ import annotations\n"
        "import dataclasses\n"
        "@dataclasses.dataclass\n"
        "class Size:\n"
        "    value: int\n"
        "def score(answer):\n"
        "    return Size(len(open(__file__).read())).value\n"
    )
    assert (await judge(write_task(tmp_path, scorer), "{}")).score == len(scorer)
