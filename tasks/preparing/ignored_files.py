"""List the ignored files that a repository's commands might need. None is a secret by its name."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path

from teamrace.tasks.preparing.secret_files import has_secret_name
from teamrace.verifiers.git import Git

MOST_BYTES = 256 << 20
MOST_FILES_IN_A_FOLDER = 2000

_NEVER_NEEDED = """
    .git .teamrace node_modules __pycache__ *.pyc .*cache .cache* .hypothesis .benchmarks .tox .nox
    .coverage .coverage.* htmlcov .nyc_output *.tsbuildinfo *.log
    .idea .vscode .DS_Store *.swp *~
"""
_MARKS_OF_A_TOOL_S_FOLDER = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")
_RECORDS = ("*.lock", "package-lock.json", "pnpm-lock.yaml", "*.egg-info/*")


def ignored_files(root: Path) -> dict[str, Path]:
    """Each file by its name. The largest entries are left out, once there is too much."""
    entries = [files_under(root, name) for name in _ignored_entries(root)]
    sizes = [sum((root / name).lstat().st_size for name in files) for files in entries]
    found: dict[str, Path] = {}
    total = 0
    for size, files in sorted(zip(sizes, entries, strict=True)):
        total += size
        if total <= MOST_BYTES:
            found |= {name: root / name for name in files if not has_secret_name(name)}
    return found


def is_record(name: str) -> bool:
    """Whether it only says what is installed, as a lock file does. It is brought with no trial."""
    return any(fnmatch.fnmatchcase(f"/{name}", f"*/{pattern}") for pattern in _RECORDS)


def files_under(root: Path, entry: str) -> list[str]:
    """The plain files at or under `entry`, without caches. A folder of very many gives none."""
    found: list[str] = []
    pending = [entry]
    while pending and len(found) <= MOST_FILES_IN_A_FOLDER:
        name = pending.pop()
        path = root / name
        if os.path.islink(path) or _is_never_needed(path) or not os.access(path, os.R_OK):
            continue
        if os.path.isfile(path):
            found.append(name)
        elif os.path.isdir(path):
            pending += [f"{name}/{inner}" for inner in os.listdir(path)]
    return sorted(found) if len(found) <= MOST_FILES_IN_A_FOLDER else []


def _is_never_needed(path: Path) -> bool:
    if any(fnmatch.fnmatchcase(path.name, pattern) for pattern in _NEVER_NEEDED.split()):
        return True
    return os.path.isdir(path) and any(os.path.exists(path / m) for m in _MARKS_OF_A_TOOL_S_FOLDER)


def _ignored_entries(root: Path) -> Iterator[str]:
    """The outermost ignored files and folders, those of submodules too."""
    git = Git.of_user(root)
    options = (
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignored=matching",
        "--untracked-files=normal",
    )
    yield from (row[3:].rstrip("/") for row in git.records("status", *options) if row[0] == "!")
    for row in git.records("ls-files", "-z", "--stage"):
        name = row.partition("\t")[2]
        if row.startswith("160000") and (root / name / ".git").exists():
            yield from (f"{name}/{inner}" for inner in _ignored_entries(root / name))
