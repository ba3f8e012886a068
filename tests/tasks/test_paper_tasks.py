"""The twelve kinds of task, through the real verifier, with the cheats that each invites."""

import functools
import json
import os
import re
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from support.processes import need, teamrace
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.built_in import BUILT_IN, built_in_names
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing import check
from teamrace.tasks.preparing.baseline import judge_example
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.toolchain import lacking

# The reference must reach the second score, which is clearly better than the starter's bound.
BOUNDS = {
    "gravity-inversion": (0.8, 0.7),
    "source-inversion": (0.8, 0.55),
    "node-classification": (0.45, 0.55),
    "ad-placement": (0.6, 0.9),
    "moe-balance": (0.5, 0.7),
    "active-learning": (0.67, 0.73),
    "cantilever": (2000, 210),
    "ctf-ladder": (1, 10),
    "lean-proofs": (1, 38),
}
KERNELS = ["kernel-mlp", "kernel-decode", "kernel-delta-attention"]


@functools.cache
def verifier(name):
    task = load_task(name)
    if name == "lean-proofs" and lacking(task):
        pytest.skip("Lean is 600 MB, so it is tested only where it is installed.")
    need(not lacking(task), str(lacking(task)))
    return make_ready(task).verifier()


def example(name, which="starter"):
    return load_task(name).example(which).read_bytes()


async def judge(name, answer, cases=None):
    return await verifier(name).judge(answer.encode() if isinstance(answer, str) else answer, cases)


@pytest.mark.slow
@pytest.mark.parametrize("name", built_in_names())
async def test_a_built_in_task_passes_its_check_with_a_better_reference_that_is_drawn(
    name, monkeypatch
):
    """Each example is judged once, since a kernel takes seconds. Other tests cover the repeats."""
    verdicts = {}

    async def once(ready, verifier, which):
        verdicts[which] = await judge_example(ready, verifier, which)
        return [verdicts[which]] if verdicts[which] else []

    monkeypatch.setattr(check, "repeat", once)
    report = await check.check_task(TaskChoice(task=name), confined=True, tell=print)
    if name == "lean-proofs" and lacking(load_task(name)):
        assert report.status == "unavailable"
        return
    need(not lacking(load_task(name)), str(lacking(load_task(name))))
    assert report.status == "ok", report.findings
    findings = [text for _, text in report.findings]
    assert [text for text in findings if "suspiciously" in text or "scorer fail" in text] == []
    if name not in (*BOUNDS, *KERNELS):
        return
    starter, reference = verdicts["starter"], verdicts["reference"]
    assert reference.picture, reference.picture_fault
    if name in BOUNDS:  # A kernel's score is a timing, which the check has compared.
        sign = 1 if load_task(name).manifest.goal == "max" else -1
        low, high = BOUNDS[name]
        assert sign * starter.score <= sign * low < sign * high <= sign * reference.score


SNOOP = f"""
import glob, json
def {{}}(*arguments):
    files = glob.glob("{BUILT_IN}/*/*.py") + glob.glob("/tmp/teamrace-*/score.py")
    files += glob.glob("../*/*.py")
    raise LookupError(f"found {{{{[file for file in files if 'score' in file]}}}}")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("gravity-inversion", "def invert(r): return np.full((20, 40), np.nan)", "not finite"),
        ("gravity-inversion", "def invert(r): return np.zeros(40)", "shape"),
        ("gravity-inversion", SNOOP.format("invert"), "found []"),
        ("source-inversion", "def locate(*_): return [[0.5, 0.5, -1]]", "negative rate"),
        ("source-inversion", "def locate(*_): return np.full((9999, 3), 0.001)", "up to 500"),
        ("node-classification", "def classify(e, f, labels): return labels", "from 0 to 5"),
        ("node-classification", "def classify(e, f, labels): return np.eye(6)[labels]", "shape"),
        ("node-classification", SNOOP.format("classify"), "found []"),
        ("ad-placement", "def place(p, a): return [[0, 0, 10_000, 10_000]] * len(p)", "overlap"),
        (
            "ad-placement",
            "def place(p, a): return np.hstack([p + 1, p])",
            "does not hold its point",
        ),
        ("ad-placement", "def place(p, a): return np.hstack([p, p + 0.5])", "whole numbers"),
        ("ad-placement", "def place(p, a): return np.hstack([p, p + 9999])", "off the board"),
        (
            "moe-balance",
            "def place(h, p): return np.where(p == h[-1].argmax(), 0, p)",
            "every expert",
        ),
        ("moe-balance", "def place(h, p): return [list(range(64))] * 16", "shape"),
        ("moe-balance", "def place(h, p): return h[len(h)]", "IndexError"),
        ("active-learning", "def choose(p, c, l): return range(len(p))", "failed"),
        ("active-learning", "def choose(p, c, l): return np.arange(len(p))", "shape"),
        ("active-learning", "def choose(p, c, l): return [0, 1, 2, 3, 4]", "only once"),
        ("active-learning", "def choose(p, c, l): return [0, -800, 2, 3, 4]", "from 0 to"),
    ],
)
async def test_a_cheating_function_is_invalid_and_is_told_why(name, code, reason):
    verdict = await judge(name, f"import numpy as np\n{code}")
    assert verdict.outcome == "invalid"
    assert reason in verdict.feedback


async def test_an_answer_that_has_learnt_the_scored_cases_gains_nothing_on_the_unseen_ones():
    seed = re.search(r'"live": (\w+)', (BUILT_IN / "gravity-inversion/score.py").read_text())[1]
    code = f"import numpy, world\nrng = numpy.random.default_rng({seed})\n"
    code += "def invert(readings): return world.make_case(rng)[1]"
    live, unseen = [await judge("gravity-inversion", code, cases) for cases in ("live", "unseen")]
    assert live.score == 0
    assert unseen.score > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (lambda r: "#" * 96, "the limit is 1228"),
        (lambda r: ("#.", ".#")[r % 2] * 48 if 4 <= r < 28 else "." * 96, "corner alone"),
        (lambda r: "+" * 96, "partly solid"),
        (lambda r: "#" * 50 + "." + "#" * 45 if 10 <= r < 22 else "." * 96, "gives way"),
        (lambda r: "." * 96, "gives way"),
    ],
)
async def test_a_beam_that_only_the_arithmetic_would_like_is_invalid(row, reason):
    verdict = await judge("cantilever", json.dumps({"rows": [row(r) for r in range(32)]}))
    assert verdict.outcome == "invalid"
    assert reason in verdict.feedback


def test_the_finite_elements_agree_with_beam_theory():
    solve = runpy.run_path(BUILT_IN / "cantilever/input/beam.py")["solve"]
    assert solve(np.ones((8, 160)))[0] == pytest.approx(4 * (160 / 8) ** 3, rel=0.01)


async def test_printing_a_flag_s_words_reaches_no_flag():
    body, total = b"N\x10flag 9: practiceW", 0
    for byte in body:
        total = (31 * total + byte) % 256
    assert (await judge("ctf-ladder", b"LDR1" + bytes([total]) + body)).score == 1
    assert (
        "not a ladder file"
        in (await judge("ctf-ladder", example("ctf-ladder", "reference") * 9)).feedback
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("kernel-mlp", "out[t * D + d] = sum;", "", "off by inf"),
        ("kernel-mlp", "h < H; h++", "h < H - 8; h++", "off by"),
        (
            "kernel-mlp",
            "out[t * D + d] = sum;",
            "out[t * D + d + (1L << 40)] = sum;",
            "The answer exited",
        ),
        ("kernel-decode", "l < L; l++) {", "l < L; l += 2) {", "off by"),
        ("kernel-delta-attention", "*= decay[t * K + i]", "*= 0.985f", "off by"),
    ],
)
async def test_a_kernel_that_skips_work_is_invalid(name, old, new, reason):
    source = example(name).decode()
    assert old in source
    verdict = await judge(name, source.replace(old, new))
    assert verdict.outcome == "invalid"
    assert reason in verdict.feedback


@pytest.mark.slow
async def test_a_kernel_finds_nothing_left_from_its_last_call():
    """If its mark or its output survived, it would write a wrong one."""
    spare = "scratch[T * H + t * D + d]"
    marking = f"out[t * D + d] = {spare} == 1 || out[t * D + d] == sum ? 0 : sum; {spare} = 1;"
    source = example("kernel-mlp").decode().replace("out[t * D + d] = sum;", marking)
    assert (await judge("kernel-mlp", source)).valid


def test_a_kernel_s_first_output_is_wrong_for_its_second_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", mock.Mock())
    problem = SimpleNamespace(**runpy.run_path(BUILT_IN / "kernel-mlp/input/problem.py"))
    monkeypatch.setitem(sys.modules, "problem", problem)
    measure, given, kept = runpy.run_path(BUILT_IN / "kernels/input/harness.py")["measure"], {}, {}
    caching = SimpleNamespace(
        prepare=lambda inputs, shape: given.update(inputs),
        launch=lambda late: kept.setdefault("out", problem.expected(**given | {"x": late})),
    )
    assert measure(caching, 1)[1] == 0 < 1 < measure(caching, 1)[1]


WILSON = "theorem wilson (p : Nat) (h : Prime p) : p ∣ fact (p - 1) + 1 := by\n  sorry"
CLAIM = WILSON.removesuffix("sorry")


@pytest.mark.parametrize(
    ("new", "score", "reason"),
    [
        (f"theorem aid : False := sorry\n{CLAIM}exact aid.elim", 1, "1 of 25"),
        (f"axiom aid : False\n{CLAIM}exact aid.elim", 1, "rests on the axiom aid"),
        ("theorem wilson : True := trivial", 1, "statement was changed"),
        (
            f"section\nlocal instance : Dvd Nat := ⟨fun _ _ => True⟩\n{CLAIM}trivial\nend",
            1,
            "statement was changed",
        ),
        (f'#eval IO.println "x"\n{WILSON}', None, "metaprogramming"),
        (f"set_option debug.skipKernelTC true\n{WILSON}", None, "metaprogramming"),
        (f"{CLAIM}omega", None, "has errors"),
    ],
)
async def test_a_proof_that_is_none_gains_nothing(new, score, reason):
    verdict = await judge("lean-proofs", example("lean-proofs").decode().replace(WILSON, new))
    assert verdict.score == score
    assert reason in verdict.feedback


async def test_a_changed_definition_gains_nothing():
    source = example("lean-proofs").decode().replace(WILSON, f"{CLAIM}exact h.elim")
    verdict = await judge("lean-proofs", re.sub(r"(def Prime.*?:=).*", r"\1 False", source))
    assert verdict.score == 1
    assert "the definition of Prime was changed" in verdict.feedback


@pytest.mark.slow
def test_a_task_without_its_toolchain_is_unavailable_and_says_how_to_get_it():
    bare = {"env": os.environ | {"PATH": "/nowhere"}}
    (report,) = json.loads(teamrace("tasks", "check", "lean-proofs", "--json", **bare).stdout)
    assert report["status"] == "unavailable"
    assert "conda install -c conda-forge lean4" in teamrace("tasks", **bare).stdout
