"""Run a task's own set-up or install with the network, but without the user's home or variables."""

import ast
import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.credentials import credential_places, credentials_in
from teamrace.tasks.preparing.task_copies import Tell, private_copy
from teamrace.tasks.preparing.wishes import paths_outside
from teamrace.verifiers.common.api_key import environment_without_key
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.redaction import without_logins
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import cut_middle
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Grants, Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult

_WAY_TO_THE_NETWORK = re.compile(
    r"(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
_PIP_SETTINGS = (
    *("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "constraint"),
    *("proxy", "cert", "timeout", "default-timeout", "retries"),
)
_UNCOPIED = shutil.ignore_patterns("__pycache__")


def set_up_copy(
    task: Task, source: Path, command: str, grants: Grants, confined: bool, tell: Tell
) -> Path:
    """Return a copy of `source` in the cache, in which the command has run once."""

    def make(folder: Path) -> None:
        shutil.copytree(source, folder, dirs_exist_ok=True, ignore=_UNCOPIED)
        folder.chmod(0o700)  # It took the original's mode, which may be read-only or open to all.
        tell(f"Setting up a copy, once: {command}")
        script = ["bash", "-c", 'cd "$0" && exec bash -c "$1"', str(folder), command]
        result = _run_online(script, folder, _for_downloads(grants), confined)
        if not result.ok:
            raise UserError(
                f"The set-up {result.ending}.\n{cut_middle(result.output.strip(), 4000)}\n",
                "A task's set-up has the network, but not your files or variables. --read-only and "
                "--env give it some. --setup COMMAND runs a command as you instead.",
            )

    identity = (command, grants.programs, grants.python.folder, [*_stamps(source)])
    folder = private_copy(identity, make)
    # teamrace follows links as it fills the agents' folders.
    granted = [Path(os.path.realpath(path)) for path in (*grants.readable, *grants.tools)]
    if outside := next(paths_outside([folder], [folder, *granted]), None):
        raise UserError(
            f"The set-up of {task.name} made a link to {outside}, which it may not read.",
            "Take that out of the task.",
        )
    return folder


def install_confined(command: Sequence[str], environment: Path) -> str | None:
    """Run pip in a new virtual environment, and return its output if it fails.

    Building a package runs that package's code.
    """
    settings = _pip_settings(environment / "bin/python")
    grants = Grants(readable=tuple(_paths_in(settings)), variables=settings)
    result = _run_online(command, environment, grants, confined=True)
    return None if result.ok else result.output or f"pip {result.ending}"


def _run_online(
    command: Sequence[str], target: Path, grants: Grants, confined: bool
) -> CommandResult:
    """Its home and temporary files are in a folder apart, so `target` holds only what it made."""
    variables = {
        name: without_logins(value)
        for name, value in environment_without_key().items()
        if _WAY_TO_THE_NETWORK.fullmatch(name)
    }
    grants = replace(
        grants,
        network=True,
        writable=(target.resolve(),),
        readable=(*grants.readable, *_paths_in(variables)),
        variables={**variables, **grants.variables},
    )
    limits = Limits(
        seconds=86_400,
        memory_mb=1 << 20,
        processes=4096,
        disk_mb=1 << 20,
        output_mb=256,
        cores=os.cpu_count() or 1,
    )
    # The caller's thread may have a running loop.
    with scratch() as home, ThreadPoolExecutor() as thread:
        sandbox = Sandbox(confined=confined, hidden=[runs_folder()], grants=grants)
        return thread.submit(asyncio.run, sandbox.run(command, home, limits)).result()


def _for_downloads(grants: Grants) -> Grants:
    """Agents' tools are set to work offline, from caches that they cannot add to."""
    offline = re.compile("offline|GOPROXY|GOMODCACHE|UV_NO_SYNC", re.IGNORECASE)
    return replace(
        grants,
        home_files={n: file for n, file in grants.home_files.items() if n.startswith(".rustup")},
        tool_variables={n: v for n, v in grants.tool_variables.items() if not offline.search(n)},
    )


def _pip_settings(python: Path) -> dict[str, str]:
    """Where the user's pip finds packages, as variables, and without any login."""
    listed = subprocess.run(
        [python, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True
    )
    found = dict(line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line)
    return {
        f"PIP_{name.upper().replace('-', '_')}": without_logins(ast.literal_eval(value))
        for section in ("global", "install", ":env:")  # Each wins over the one before.
        for name in _PIP_SETTINGS
        if (value := found.get(f"{section}.{name}"))
    }


def _paths_in(variables: Mapping[str, str]) -> Iterator[Path]:
    """The certificates and the local stores of packages that these settings name."""
    places = credential_places()
    for value in variables.values():
        for word in {value, *value.split()}:
            path = Path(unquote(word.removeprefix("file://")))
            if path.name == "simple":  # An index's pages link to files beside it.
                path = path if credentials_in(path.parent, places) else path.parent
            if path.is_absolute() and not credentials_in(path, places):
                yield path


def _stamps(folder: Path) -> Iterator[tuple[Path, int, int]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path, path.stat().st_size, path.stat().st_ctime_ns
