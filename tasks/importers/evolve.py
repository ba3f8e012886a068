"""Read a task folder of OpenEvolve, ShinkaEvolve or SkyDiscover as it is."""

import ast
import re
from pathlib import Path
from typing import Any

from teamrace.tasks.definition.manifest import Manifest
from teamrace.tasks.definition.task import Origin, Task
from teamrace.tasks.importers.reading import (
    ADAPTERS,
    imports_of,
    listed_in,
    needs_of_a_gpu,
    obstacle_in,
    packages_for,
    read_yaml,
    settings_of,
)
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import read_text
from teamrace.verifiers.sandbox.limits import Limits

_EVALUATORS = ("evaluator.py", "evaluate.py", "evaluator/evaluate.sh")
_OPENEVOLVE_DEFAULTS: dict[str, Any] = {
    "timeout": 300,
    "cascade_evaluation": True,
    "cascade_thresholds": [0.5, 0.75, 0.9],
}
_SHINKA_SECONDS = 600
_BRIEF = (
    "Improve {file}, which is in your folder, and submit it. Keep its interface, since an "
    "evaluator calls it. Any EVOLVE-BLOCK comments mark the part that is meant to change."
)


def initial_program(folder: Path) -> Path | None:
    """None unless an evaluator lies beside it."""
    if not any((folder / name).is_file() for name in _EVALUATORS):
        return None
    named = (path for path in folder.iterdir() if re.match(r"init(ial)?[._]", path.name))
    programs = (path for path in named if path.is_file())
    usual = ("initial_program", "initial")
    return min(programs, key=lambda path: (path.stem not in usual, path.name), default=None)


def read_imported(folder: Path) -> Task | None:
    if not (program := initial_program(folder)):
        return None
    if (folder / "evaluate.py").is_file() and not (folder / "evaluator.py").is_file():
        settings = _config(folder, "*.y*ml").get("evo_config")
        message = settings.get("task_sys_msg") if isinstance(settings, dict) else ""
        message = _system_message(folder / "run_evo.py") or message
        return _task("ShinkaEvolve", program, message, _SHINKA_SECONDS, {})
    config = _config(folder, "config*.y*ml")
    with settings_of(folder / "config.yaml"):
        settings = _OPENEVOLVE_DEFAULTS | (config.get("evaluator") or {})
        message = (config.get("prompt") or {}).get("system_message")
        if not (folder / "evaluator.py").is_file():
            arguments: dict[str, Any] = {"thresholds": [], "script": _EVALUATORS[-1]}
            return _task("SkyDiscover", program, message, float(settings["timeout"]), arguments)
        thresholds = [float(threshold) for threshold in settings["cascade_thresholds"]]
        arguments = {"thresholds": thresholds if settings["cascade_evaluation"] else []}
        if features := (config.get("database") or {}).get("feature_dimensions"):
            arguments["features"] = [str(name) for name in features]
        # Its time limit is for each stage.
        seconds = float(settings["timeout"]) * (1 + min(2, len(arguments["thresholds"])))
        return _task("OpenEvolve", program, message, seconds, arguments)


def _task(
    origin: Origin, program: Path, message: object, seconds: float, arguments: dict[str, Any]
) -> Task:
    folder, has_own_folder = program.parent, origin == "SkyDiscover"
    code = folder / "evaluator" if has_own_folder else folder
    imports = imports_of([program, *code.glob("*.py" if has_own_folder else "evaluat*.py")])
    packages = listed_in(code / "requirements.txt")
    manifest = Manifest(
        summary=f"A task of {origin}: improve {program.name}",
        goal="max",
        floor=0,
        answer="file",
        file=program.name,
        packages=packages_for(imports, packages) if has_own_folder else packages,
        limits=Limits(seconds=seconds, memory_mb=4096),
        **needs_of_a_gpu(imports),
    )
    adapter = "call_shinkaevolve.py" if origin == "ShinkaEvolve" else "call_openevolve.py"
    return Task(
        folder,
        manifest,
        f"{message or ''}\n\n{_BRIEF.format(file=program.name)}".strip(),
        origin=origin,
        adapter=(ADAPTERS / adapter, arguments),
        companions=_companions(program, [folder, code]),
        obstacle=obstacle_in(imports),
        title=f"{folder.parent.name}-{folder.name}" if folder.name.isdecimal() else "",
    )


def _companions(program: Path, places: list[Path]) -> tuple[Path, ...]:
    """The task's own modules that the program imports, directly or not, but never its evaluator."""
    found: dict[str, Path] = {}
    pending = [program]
    while pending:
        names = {name.partition(".")[0] for name in imports_of([pending.pop()])}
        for name in sorted(names - found.keys() - {"evaluator", "evaluate", program.stem}):
            paths = [place / each for place in places for each in (f"{name}.py", name)]
            if module := next((p for p in paths if p.is_file() or any(p.glob("*.py"))), None):
                found[name] = module
                pending += module.rglob("*.py") if module.is_dir() else [module]
    return tuple(found.values())


def _config(folder: Path, pattern: str) -> dict[str, Any]:
    """Of several, `config.yaml`, or else the first by name."""
    files = sorted(folder.glob(pattern), key=lambda path: (path.stem != "config", path.name))
    return read_yaml(files[0]) if files else {}


def _system_message(launcher: Path) -> str:
    """Read from the script's text. Running it would start ShinkaEvolve."""
    try:
        nodes = list(ast.walk(ast.parse(read_text(launcher))))
    except (UserError, SyntaxError, ValueError):
        return ""
    named = [(ast.unparse(n.targets[0]), n.value) for n in nodes if isinstance(n, ast.Assign)]
    named += [(node.arg or "", node.value) for node in nodes if isinstance(node, ast.keyword)]
    messages = (value for name, value in named if "sys_msg" in name.lower())
    return next((str(value.value) for value in messages if isinstance(value, ast.Constant)), "")
