"""Turn a task of AlgoTune into one of our own: be faster than its reference, and right."""

import json
from collections.abc import Mapping
from pathlib import Path

from teamrace.tasks.definition.manifest import Manifest, Param, Value
from teamrace.tasks.definition.task import Task
from teamrace.tasks.importers.reading import ADAPTERS, imports_of, packages_for, settings_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import read_text
from teamrace.verifiers.sandbox.limits import Limits

_BRIEF = (
    "Make `Solver.solve(problem)` in solver.py as fast as you can, and submit that file. task.py "
    "has the reference `solve`, the check `is_solution`, and `generate_problem`, which is called "
    "with n = {n} and hidden seeds. Every result must pass the check. The score is the "
    "geometric mean speed-up over the reference, on one core. `Solver()` and a first call are "
    "not timed."
)
_STARTER = """import task
from AlgoTuneTasks.base import TASKS


class Solver:
    def __init__(self):
        self.reference = TASKS[0]()

    def solve(self, problem, **kwargs):
        return self.reference.solve(problem)
"""
_CAUTION = (
    "Results are checked apart from the solver, but as in AlgoTune, its clock runs in its own "
    "process. So a solver could fake its time. Read the winner before you trust it."
)


def is_algotune_task(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("description.txt", f"{folder.name}.py"))


def read_algotune_task(folder: Path, given: Mapping[str, Value]) -> Task:
    code, sizes = folder / f"{folder.name}.py", folder.parent.parent / "reports/generation.json"
    with settings_of(sizes):
        known = json.loads(read_text(sizes, 16 << 20)) if sizes.is_file() else {}
        size = int(known.get(folder.name, {}).get("n", 0))
    if not size and "n" not in given:
        raise UserError(f"{sizes} gives no size for {folder.name}.", "Give one with --param n=100.")
    description, imports = read_text(folder / "description.txt").strip(), imports_of([code])
    manifest = Manifest(
        summary=f"Speed up: {description.partition(chr(10))[0].strip(': ')[:80]}",
        goal="max",
        floor=0,
        answer="function",
        file="solver.py",
        module="run_solver.py",
        trusts_answer=True,
        timed=True,
        # Its cvxpy tasks name ECOS, which cvxpy no longer brings.
        packages=packages_for(imports, ["ecos"] if "cvxpy" in imports else []),
        limits=Limits(seconds=300, memory_mb=8192),
        params={"n": Param(default=size, min=1), "problems": Param(default=10, min=1, max=1000)},
    )
    params = manifest.params_with(given, folder.name)
    return Task(
        folder,
        manifest,
        f"{description}\n\n{_BRIEF.format(**params)}",
        params,
        origin="AlgoTune",
        layout={
            "score.py": ADAPTERS / "judge_algotune.py",
            "input/run_solver.py": ADAPTERS / "run_solver.py",
            "input/AlgoTuneTasks/base.py": ADAPTERS / "algotune_base.py",
            "input/task.py": code,
            "starter/solver.py": _STARTER,
        },
        beside=(sizes,) if sizes.is_file() else (),
        caution=_CAUTION,
    )
