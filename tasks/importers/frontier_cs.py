"""Turn an algorithmic problem of Frontier-CS, batch or interactive, into a task."""

import json
import re
from pathlib import Path
from typing import Any

from teamrace.tasks.definition.manifest import Manifest
from teamrace.tasks.definition.task import Task
from teamrace.tasks.importers.reading import ADAPTERS, read_yaml, settings_of
from teamrace.verifiers.common.toml_file import read_text
from teamrace.verifiers.sandbox.limits import Limits

_FEW_CASES = 10
_SUFFIXES = {"input": ".in", "output": ".ans"}
_COMPILE = "g++ -O2 -pipe -std=gnu++17"
_BRIEF = (
    "Write your solution in C++17, as solution.cpp. It is compiled with `{compile}`, and run on "
    "{count} hidden cases, with {seconds:g} s of CPU and {memory} MB for each. The score is the "
    "mean over the cases, from 0 to 100."
)


def is_problem(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("statement.txt", "config.yaml"))


def read_problem(folder: Path) -> Task:
    config = read_yaml(folder / "config.yaml")
    is_interactive = config.get("type") == "interactive"
    with settings_of(folder / "config.yaml"):
        cases = _cases(config)
        named = config.get("interactor" if is_interactive else "checker")
        judge = folder / (named or ("interactor.cc" if is_interactive else "chk.cc"))
        limits = {
            "seconds": max(c["seconds"] for c in cases),
            "memory": max(c["mb"] for c in cases),
        }
    places = (folder, folder.parent.parent / "judge/include")
    testlib = next(
        (p / "testlib.h" for p in places if (p / "testlib.h").is_file()), places[1] / "testlib.h"
    )
    data = [folder / "testdata" / case[key] for case in cases for key in ("input", "answer")]
    missing = next((path for path in (judge, testlib, *data) if not path.is_file()), None)
    statement = read_text(folder / "statement.txt").strip()
    manifest = Manifest(
        summary=f"{'Interactive' if is_interactive else 'Batch'}: {_title(statement)}",
        goal="max",
        floor=0,
        answer="function",
        file="solution.cpp",
        module="run_solution.py",
        setup=f"{_COMPILE} judge.cpp -o judge",
        requires=["g++"],
        install="sudo apt install g++",
        timed=False,
        limits=Limits(
            seconds=120 + sum(3 * case["seconds"] + 2 for case in cases),
            memory_mb=limits["memory"] + 2048,
        ),
    )
    plan = {"is_interactive": is_interactive, "compile": _COMPILE, "cases": cases}
    caution = (
        f"Its checkout has only {len(cases)} cases, so a solution is easily tuned to them, and its "
        "score is not that of the full set."
    )
    return Task(
        folder,
        manifest,
        f"{statement}\n\n{_BRIEF.format(compile=_COMPILE, count=len(cases), **limits)}",
        origin="Frontier-CS",
        layout={
            "score.py": ADAPTERS / "judge_frontier_cs.py",
            "input/run_solution.py": ADAPTERS / "run_solution.py",
            "plan.json": json.dumps(plan),
            "judge.cpp": judge,
            "testlib.h": testlib,
            "testdata": folder / "testdata",
        },
        beside=(testlib,),
        obstacle=f"lacks the file {missing.parent.name}/{missing.name}" if missing else "",
        caution=caution if len(cases) < _FEW_CASES else "",
        title=f"frontier-cs-{folder.name}",
    )


def _cases(config: dict[str, Any]) -> list[dict[str, Any]]:
    """A case's limits are its own, or else its subtask's, or else the problem's."""
    cases, numbered = [], 0
    for subtask in config["subtasks"]:
        listed = subtask.get("cases") or []
        if "n_cases" in subtask:
            numbers = range(numbered + 1, (numbered := numbered + int(subtask["n_cases"])) + 1)
            listed = [{side: _file_name(config, side, n) for side in _SUFFIXES} for n in numbers]
        for case in listed:
            tables = (case, subtask, config)
            cases.append(
                {
                    "input": str(case["input"]),
                    "answer": str(case["output"]),
                    "seconds": _amount(tables, "time", "1s", {"": 1, "s": 1, "ms": 0.001}),
                    "mb": round(
                        _amount(tables, "memory", "256m", {"k": 2**-10, "m": 1, "g": 1024})
                    ),
                }
            )
    return cases


def _file_name(config: dict[str, Any], side: str, number: int) -> str:
    prefix, suffix = config.get(f"{side}_prefix", ""), config.get(f"{side}_suffix", _SUFFIXES[side])
    return f"{prefix}{number}{suffix}"


def _amount(tables: tuple[Any, ...], key: str, usual: str, units: dict[str, float]) -> float:
    given = (table.get(f"{key}_limit") or table.get(key) for table in tables)
    text = str(next(filter(None, given), usual)).strip().lower()
    if not (found := re.fullmatch(r"([\d.]+) *([a-z]*?)b?", text)) or found[2] not in units:
        raise ValueError(f'{key} is "{text}", and not like {usual}')
    return float(found[1]) * units[found[2]]


def _title(statement: str) -> str:
    lines = (line.strip("#*=- \t") for line in statement.splitlines())
    return next((line for line in lines if line), "")[:80]
