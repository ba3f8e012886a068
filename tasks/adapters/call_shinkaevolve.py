"""Score a program with the `evaluate.py` in the working folder, as ShinkaEvolve would.

Runs in the task Python, without teamrace.
"""

import importlib.util
import json
import math
import runpy
import statistics
import sys
import tempfile
import time
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

Metrics = dict[str, Any]


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    *_: object,
    **__: object,
) -> tuple[Metrics, bool, str | None]:
    """Stands in for ShinkaEvolve's helper. Its runs go one by one, and never stop early."""
    spec = importlib.util.spec_from_file_location("program", program_path)
    assert spec
    assert spec.loader
    program = sys.modules["program"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    results, seconds, faults = [], [], []
    for run in range(num_runs):
        arguments = get_experiment_kwargs(run) if get_experiment_kwargs else {"seed": run + 1}
        started = time.perf_counter()
        results.append(getattr(program, experiment_fn_name)(**arguments))
        seconds.append(time.perf_counter() - started)
        is_valid, reason = validate_fn(results[-1]) if validate_fn else (True, None)
        faults += [] if is_valid else [reason or "The result is not valid."]
    metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else {}
    metrics.pop("extra_data", None)
    metrics["execution_time_mean"] = statistics.fmean(seconds)
    error = faults[0] if faults else None
    for name, content in (
        ("metrics", metrics),
        ("correct", {"correct": not faults, "error": error}),
    ):
        Path(results_dir, f"{name}.json").write_text(json.dumps(content, default=str))
    return metrics, not faults, error


def parse_time_to_seconds(text: str) -> int:
    """Stands in for ShinkaEvolve's reader of `HH:MM:SS`."""
    return sum(int(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))


if not importlib.util.find_spec("shinka"):
    for module in ("shinka", "shinka.core", "shinka.utils"):
        sys.modules[module] = types.ModuleType(module)
        vars(sys.modules[module])["run_shinka_eval"] = run_shinka_eval
        vars(sys.modules[module])["parse_time_to_seconds"] = parse_time_to_seconds


def score(answer: Path) -> tuple[float, str] | str:
    results = Path(tempfile.mkdtemp())
    sys.argv = ["evaluate.py", "--program_path", str(answer), "--results_dir", str(results)]
    try:
        runpy.run_path("evaluate.py", run_name="__main__")
    except SystemExit as exiting:
        # Only the evaluator may end early: a program could have written the results itself.
        frames = traceback.extract_tb(exiting.__traceback__)
        if any(frame.filename == str(answer) for frame in frames):
            return "The program exited before it was evaluated."
    ruling = json.loads((results / "correct.json").read_text())
    if not ruling["correct"]:
        return str(ruling.get("error") or "The evaluator found it incorrect.")
    metrics = json.loads((results / "metrics.json").read_text())
    if not math.isfinite(value := float(metrics["combined_score"])):
        return f"The score is {value}."
    shown = [json.dumps(metrics.get("public", {})), str(metrics.get("text_feedback", ""))]
    return value, "\n".join(shown)
