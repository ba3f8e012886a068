"""Score a program with the evaluator in the working folder, as OpenEvolve or SkyDiscover would.

Runs in the task Python, without teamrace.
"""

import asyncio
import contextlib
import importlib.util
import inspect
import io
import json
import math
import numbers
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class EvaluationResult:
    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> "EvaluationResult":
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics


ERROR_KEYS = re.compile("error|exception|traceback|fail|timeout|timed_out", re.IGNORECASE)
SUCCESS_KEYS = re.compile("valid(ity)?|success|\\w+_success(fully)?")
PRINTED_ERROR = re.compile(r"Traceback \(most|Error\b|[Ee]valuation failed")

for tool, inner in (("openevolve", []), ("skydiscover", ["evaluation"])):
    if not importlib.util.find_spec(tool):  # Evaluators import only this class from it.
        parts = [tool, *inner, "evaluation_result"]
        for name in (".".join(parts[: count + 1]) for count in range(len(parts))):
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name])["EvaluationResult"] = EvaluationResult

evaluator: Any = importlib.import_module("evaluator") if Path("evaluator.py").exists() else None


def score(
    answer: Path, thresholds: list[float], script: str = "", features: Sequence[str] = ()
) -> tuple[float, str] | str:
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(printed):
        result = run_script(Path(script), answer) if script else run_stages(answer, thresholds)
    print(printed.getvalue(), end="")
    report = result.metrics | result.artifacts
    value = fitness(result.metrics, features)
    feedback = "\n".join(f"{key}: {item}" for key, item in report.items())
    if not value and PRINTED_ERROR.search(printed.getvalue()):
        return f"{feedback}\n{printed.getvalue()[-1500:]}"
    return feedback if has_failed(report, value) or not math.isfinite(value) else (value, feedback)


def has_failed(report: dict[str, Any], value: float) -> bool:
    """Evaluators report a failure as a zero with an error, which may also be a mere metric."""
    error = report.get("error")
    if (isinstance(error, str) and error) or (error is not None and not value):
        return True
    is_bad = (
        (ERROR_KEYS.search(key) and item and (value == 0 or isinstance(item, str)))
        or (SUCCESS_KEYS.fullmatch(key) and isinstance(item, numbers.Real) and not item)
        for key, item in report.items()
    )
    return value <= 0 and any(is_bad)


def run_stages(answer: Path, thresholds: list[float]) -> EvaluationResult:
    stages = [getattr(evaluator, f"evaluate_stage{number}", None) for number in (1, 2, 3)]
    if not (thresholds and stages[0]):
        stages = [evaluator.evaluate]
    whole = EvaluationResult({})
    for stage, needed in zip(stages, [None, *thresholds], strict=False):
        if not stage or (needed is not None and not fitness(whole.metrics) >= needed):
            break
        if inspect.iscoroutine(result := stage(str(answer))):
            result = asyncio.run(result)
        whole.metrics |= getattr(result, "metrics", result)
        whole.artifacts |= getattr(result, "artifacts", {})
    return whole


def run_script(script: Path, answer: Path) -> EvaluationResult:
    """SkyDiscover would run the script in a container, with its folder at /benchmark."""
    folder = shutil.copytree(script.parent, Path(tempfile.mkdtemp(), "benchmark"))
    program = shutil.copy(answer, tempfile.mkdtemp())
    for code in [folder / script.name, *folder.rglob("*.py")]:
        code.chmod(0o700)  # The copy of a read-only file is read-only too.
        code.write_bytes(re.sub(rb"(?<![\w.])/benchmark\b", bytes(folder), code.read_bytes()))
    text = (folder / script.name).read_text()
    command = ["bash", "-c", text, str(folder / script.name), program, "train"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    print(ran.stderr, end="")
    starts = [found.start() for found in re.finditer(r"(?m)^\{", ran.stdout)]
    if ran.returncode or not starts:
        return EvaluationResult({}, {"error": ran.stderr[-2000:] or "It printed no result."})
    result = json.JSONDecoder().raw_decode(ran.stdout, starts[-1])[0]
    status = result.get("status", "success")
    fault = {} if status == "success" else {"error": f"Its status is {status}."}
    metrics = (result.get("metrics") or {}) | {"combined_score": result["combined_score"]}
    return EvaluationResult(metrics, fault | (result.get("artifacts") or {}))


def fitness(metrics: dict[str, Any], features: Sequence[str] = ()) -> float:
    """`combined_score`, or else the mean of the numbers.

    `features` only place a program on OpenEvolve's map, so they count only if nothing else does.
    """
    if "combined_score" in metrics:
        return float(metrics["combined_score"])
    found = {
        name: float(value)
        for name, value in metrics.items()
        if isinstance(value, numbers.Real) and not isinstance(value, bool)
    }
    values = [value for name, value in found.items() if name not in features] or found.values()
    return statistics.fmean(values) if values else math.nan
