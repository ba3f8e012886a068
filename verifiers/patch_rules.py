"""Changes that would let a patch pass by altering how it is tested, and not what is tested."""

import json
import os
import re
import tomllib
from collections.abc import Container
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import MIB
from teamrace.verifiers.verdict import InvalidAnswerError

_MODULE_FILE = re.compile(r"(\w+)(\.py|\.pyc|(\.[\w-]+)?\.so)")
_TAKES_OVER = re.compile(
    r"(^|/)(node_modules/|[^/]+\.(dist|egg)-info/entry_points\.txt$|usercustomize\.py$)"
    r"|^(GNUmakefile|\.npmrc|\.cargo/config(\.toml)?|\.mvn/(maven|jvm)\.config)$"
)


class _Settings(NamedTuple):
    words: str
    keys: str = ""


_RUN_SETTINGS = {
    "setup.cfg": _Settings("pytest's settings"),
    "pyproject.toml": _Settings("pytest's settings", "tool.pytest"),
    "package.json": _Settings("the scripts or a test runner's settings", "scripts jest mocha ava"),
    "Cargo.toml": _Settings(
        "which tests and benchmarks there are, or how they are built,",
        "bench test example bin profile.bench profile.test lib.bench lib.test lib.doctest "
        "lib.harness package.autobenches package.autotests package.autoexamples",
    ),
}


def check_link(copy: Path, name: str) -> None:
    if os.path.islink(copy / name) and leaves(copy, name):
        raise InvalidAnswerError(f"{name} is a link that leads out of the repository.")


def check_run_settings(original: Path, copy: Path, name: str) -> None:
    """These files also hold more than how tests and benchmarks run, so they are not protected."""
    settings = _RUN_SETTINGS.get(Path(name).name)
    if settings and _run_settings(original, name) != _run_settings(copy, name):
        raise InvalidAnswerError(f"It changes {settings.words} in {name}.")


def check_new_file(
    original: Path, name: str, modules: Container[str], protected: Container[str]
) -> None:
    """`modules` are the names that Python can import from outside the repository."""
    if _TAKES_OVER.search(name):
        raise InvalidAnswerError(f"The new file {name} would change how the commands run.")
    path = PurePosixPath(name)
    if not (found := _MODULE_FILE.fullmatch(path.name)):
        return
    module = path.parent if found[1] in ("__init__", "__main__") else path.with_name(found[1])
    is_own = any(
        os.path.lexists(original / form) for form in (f"{module}.py", f"{module}/__init__.py")
    )
    # Python looks in the folder of a script or a test, but not within a package.
    is_searched = len(module.parts) == 1 or not (original / module.parent / "__init__.py").exists()
    if f"{module}.py" in protected or (is_searched and not is_own and module.name in modules):
        raise InvalidAnswerError(
            f"The new file {name} would be imported in place of the module {module.name}. "
            "Give it another name."
        )


def leaves(root: Path, name: str) -> bool:
    return not Path(os.path.realpath(root / name)).is_relative_to(root)


def _run_settings(root: Path, name: str) -> object:
    try:
        text = Folder(root).read(name, MIB).decode("utf-8-sig")
        if name.endswith(".cfg"):
            return re.findall(r"^\[tool:pytest\].*?(?=^\[|\Z)", text, re.M | re.S) or None
        table = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
        found = {key: _value_at(table, key) for key in _RUN_SETTINGS[Path(name).name].keys.split()}
        return {key: value for key, value in found.items() if value is not None} or None
    except FileToolError:
        return "unreadable" if os.path.lexists(root / name) else None
    except (ValueError, AttributeError, RecursionError):
        return "unreadable"


def _value_at(table: Any, key: str) -> object:
    *outer, last = key.split(".")
    for name in outer:
        table = table.get(name, {})
    return table.get(last)
