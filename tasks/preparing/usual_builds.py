"""The commands that usually build a project of each kind, for a user who gave no `--build`."""

import contextlib
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from teamrace.tasks.preparing.built_files import SCRIPTS, is_extension
from teamrace.verifiers.sandbox.task_python import run_as_user

TOOLS_VARIABLE = "BUILD_TOOLS"
"""It names the folder that holds what a Python project's `[build-system]` requires."""

_WITH_TOOLS = f'PYTHONPATH="${TOOLS_VARIABLE}" PATH="${TOOLS_VARIABLE}/bin:$PATH" python3'
_SETUP = "setup.py -q build_ext --inplace --force"
_PIP = (
    "-m pip install -q --no-index --no-deps --no-build-isolation --upgrade --target $TMPDIR/built ."
)
_CARGO_VALUES = "--bin --example -p --package -F --features --profile --target --manifest-path -j"


def builds_for(tree: Path, files: Sequence[str], get_tools: Callable[[], bool]) -> Iterator[str]:
    """Commands that may make `files`, the likeliest first. Each has to be tried.

    `get_tools` installs the build's requirements, and says whether it could.
    """
    if all(map(is_extension, files)):
        if (tree / "setup.py").exists():
            yield remaking(files, f"python3 {_SETUP}")
            if get_tools():
                yield remaking(files, f"{_WITH_TOOLS} {_SETUP}")
        elif (tree / "pyproject.toml").exists() and get_tools():
            steps = ["rm -rf build/lib.* build/temp.*", f"{_WITH_TOOLS} {_PIP}"]
            for name in files:
                installed = shlex.quote(_import_path(tree, name))
                steps.append(f"cp $TMPDIR/built/{installed} {shlex.quote(name)}")
            yield " && ".join(steps)
    if any(name.endswith((*SCRIPTS, ".node")) for name in files):
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            package = json.loads((tree / "package.json").read_bytes())
            if "build" in package.get("scripts", {}):
                yield "npm run build"
            if "workspaces" in package:
                yield "npm run build --workspaces --if-present"
    if (tree / "Makefile").exists():
        yield "make"


def remaking(extensions: Sequence[str], build: str) -> str:
    """A `setup.py` may succeed though its compiler fails. The old extension must not then run."""
    names = shlex.join(extensions)
    return f"rm -f {names} && ({build}) && ls {names}"


def install_tools(tree: Path, python: Path, target: Path) -> bool:
    """Install the build's requirements for that Python. Wheels alone are taken, so nothing runs."""
    wanted = ["setuptools"]
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        settings = tomllib.loads((tree / "pyproject.toml").read_text("utf-8-sig"))
        wanted = list(map(str, settings["build-system"]["requires"]))
    if any(re.search(r"[@/]|^\s*\.|\.(zip|gz|tar|tgz|bz2|xz)\b", each) for each in wanted):
        return False  # pip would build a package that is named by its place.
    if not (tree / "setup.py").exists():
        wanted.append("pip")
    pip = [sys.executable, "-I", "-m", "pip", "--python", str(python), "install", "--quiet"]
    options = ["--no-input", "--only-binary", ":all:", "--target", str(target)]
    return run_as_user([*pip, *options, "--", *wanted], target) is None


def compiling_step(command: str) -> str | None:
    """The compiling that a plain `cargo` or `go` benchmark begins with, as a command of its own.

    In a checkout it was done long ago. In a copy it would be done, and timed, at each measurement.
    """
    if re.search(r"[;&|<>`\n]|\$[\w({]", re.sub(r"'[^']*'|\"[^\"$`]*\$?\"", "", command)):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    match words:
        case ["cargo", "run", *options]:
            return shlex.join(["cargo", "build", *_cargo_options(options)])
        case ["cargo", "bench", *options]:
            return shlex.join(["cargo", "bench", "--no-run", *options])
        case ["go", "run", *options]:
            return shlex.join(["go", "run", "-exec", "true", *options])
        case ["go", "test", *options] if any(word.startswith("-bench") for word in options):
            return shlex.join(["go", "test", "-exec", "true", *options])
    return None


def _cargo_options(words: list[str]) -> list[str]:
    """The words before the program's own arguments."""
    for index, word in enumerate(words):
        is_value = index > 0 and words[index - 1] in _CARGO_VALUES.split()
        if word == "--" or not (word.startswith("-") or is_value):
            return words[:index]
    return words


def _import_path(tree: Path, name: str) -> str:
    """A module's path from the folder that holds its outermost package."""
    top = Path(name).parent
    while top.parts and (tree / top / "__init__.py").exists():
        top = top.parent
    return str(Path(name).relative_to(top))
