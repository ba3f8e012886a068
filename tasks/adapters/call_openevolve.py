"""Score a program with the evaluator in the working folder, as OpenEvolve or SkyDiscover would.

Runs in the task Python, without teamrace. The evaluator imports the program, so it gets a process
of its own, which is this file run as a script. Only its metrics come back, as JSON, and the fitness
is worked out where the program has never run.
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
import socket
import statistics
import subprocess
import sys
import tempfile
import traceback
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO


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


def serve(channel: TextIO) -> None:
    """In the evaluator's process: load it, and then answer one request."""
    sys.path[0:1] = [str(Path.cwd()), str(Path.cwd() / "input")]
    for tool, inner in (("openevolve", []), ("skydiscover", ["evaluation"])):
        if not importlib.util.find_spec(tool):  # Evaluators import only this class from it.
            parts = [tool, *inner, "evaluation_result"]
            for name in (".".join(parts[: count + 1]) for count in range(len(parts))):
                sys.modules[name] = types.ModuleType(name)
                vars(sys.modules[name])["EvaluationResult"] = EvaluationResult
    try:
        evaluator = importlib.import_module("evaluator")
        send(channel, {})
        if not (request := channel.readline()):
            return
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            result = run_stages(evaluator, *json.loads(request))
        send(channel, {"result": plain(vars(result)), "printed": printed.getvalue()})
    except (Exception, SystemExit) as error:
        cause = "".join(traceback.format_exception_only(error))
        send(channel, {"raised": cause + "".join(traceback.format_tb(error.__traceback__, -6))})


def plain(value: Any) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (int, str)):
        return value
    return float(value) if isinstance(value, numbers.Real) else str(value)


def send(channel: TextIO, message: object) -> None:
    channel.write(json.dumps(message) + "\n")
    channel.flush()


def receive(channel: TextIO) -> Any:
    if not (line := channel.readline()):
        raise RuntimeError("the evaluator ended before it gave a result")
    if "raised" in (reply := json.loads(line)):
        raise RuntimeError(f"the evaluator raised {reply['raised']}")
    return reply


def start_evaluator() -> TextIO:
    """The sandbox ends that process when this one ends."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-B", __file__, str(theirs.fileno())]
        subprocess.Popen(command, pass_fds=[theirs.fileno()])
    channel = ours.makefile("rw")
    receive(channel)
    return channel


def score(
    answer: Path, thresholds: list[float], script: str = "", features: Sequence[str] = ()
) -> tuple[float, str] | str:
    if script:
        result, printed = run_script(Path(script), answer)
    else:
        send(EVALUATOR, [str(answer), thresholds])
        reply = receive(EVALUATOR)
        result, printed = EvaluationResult(**reply["result"]), reply["printed"]
    print(printed, end="")
    report = result.metrics | result.artifacts
    value = fitness(result.metrics, features)
    feedback = "\n".join(f"{key}: {item}" for key, item in report.items())
    if not value and PRINTED_ERROR.search(printed):
        return f"{feedback}\n{printed[-1500:]}"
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


def run_stages(evaluator: Any, answer: str, thresholds: list[float]) -> EvaluationResult:
    stages = [getattr(evaluator, f"evaluate_stage{number}", None) for number in (1, 2, 3)]
    if not (thresholds and stages[0]):
        stages = [evaluator.evaluate]
    whole = EvaluationResult({})
    for stage, needed in zip(stages, [None, *thresholds], strict=False):
        if not stage or (needed is not None and not fitness(whole.metrics) >= needed):
            break
        if inspect.iscoroutine(result := stage(answer)):
            result = asyncio.run(result)
        whole.metrics |= getattr(result, "metrics", result)
        whole.artifacts |= getattr(result, "artifacts", {})
    return whole


def run_script(script: Path, answer: Path) -> tuple[EvaluationResult, str]:
    """Also return its stderr. SkyDiscover would run it in a container, at /benchmark."""
    folder = shutil.copytree(script.parent, Path(tempfile.mkdtemp(), "benchmark"))
    program = shutil.copy(answer, tempfile.mkdtemp())
    for code in [folder / script.name, *folder.rglob("*.py")]:
        code.chmod(0o700)  # The copy of a read-only file is read-only too.
        code.write_bytes(re.sub(rb"(?<![\w.])/benchmark\b", bytes(folder), code.read_bytes()))
    text = (folder / script.name).read_text()
    command = ["bash", "-c", text, str(folder / script.name), program, "train"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    starts = [found.start() for found in re.finditer(r"(?m)^\{", ran.stdout)]
    if ran.returncode or not starts:
        error = ran.stderr[-2000:] or "It printed no result."
        return EvaluationResult({}, {"error": error}), ran.stderr
    result = json.JSONDecoder().raw_decode(ran.stdout, starts[-1])[0]
    status = result.get("status", "success")
    fault = {} if status == "success" else {"error": f"Its status is {status}."}
    metrics = (result.get("metrics") or {}) | {"combined_score": result["combined_score"]}
    return EvaluationResult(metrics, fault | (result.get("artifacts") or {})), ran.stderr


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


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])).makefile("rw"))
elif Path("evaluator.py").exists():  # It is loaded now, so that its own faults are no answer's.
    EVALUATOR = start_evaluator()
