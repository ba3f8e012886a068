"""Work out what a task's commands may use, beyond their folder and the system's."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.environments import (
    editable_imports,
    environments_in,
    installed_packages,
    users_environment,
)
from teamrace.tasks.preparing.online_sandbox import install_confined
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.toolchain import find_toolchain
from teamrace.tasks.preparing.user_tools import find_tools
from teamrace.tasks.preparing.wishes import named_tools, own_packages
from teamrace.verifiers.common import api_key
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import Git
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.runner import Grants
from teamrace.verifiers.sandbox.task_python import python_with, run_as_user, venv_needs

_IMPORTS_NUMPY = r"^[[:space:]]*(import|from) (numpy|scipy)"


def grants_of(task: Task, *, confined: bool, tell: Tell) -> tuple[Grants, list[str]]:
    """Return the grants, and the names of the user's own tools among them."""
    manifest = task.manifest
    readable = [task.folder / os.path.expanduser(path) for path in manifest.read_only]
    for path in readable:
        if not os.path.exists(path):
            raise UserError(f"The read-only path {path} does not exist.", "Check the path.")
    toolchain, on_path = find_toolchain(task)
    if choice := task.repository:
        tools = find_tools(task.folder, choice.commands, only_named=False, confined=confined)
    else:
        tools = named_tools(task, confined=confined)
    installer = install_confined if confined and own_packages(task) else run_as_user
    comes_first = task.repository and not manifest.packages and _suits(task, tools.path)
    grants = Grants(
        python=python_with(manifest.packages, tell, installer),
        readable=(*readable, *toolchain, *on_path),
        tools=(*tools.readable, *installed_packages(task)),
        programs=(*on_path, *(tools.path if comes_first else ())),
        later_programs=() if comes_first else tuple(tools.path),
        variables=dict(map(_variable, manifest.env)),
        gpu=manifest.gpu,
        secrets=tuple(tools.secrets),
        home_files={**tools.home_files, **_cache_links(readable)},
        tool_variables=tools.variables,
    )
    return grants, tools.names


def with_environment(grants: Grants, task: Task, folder: Path) -> Grants:
    """Add the first virtual environment of: the set-up's, a read-only path, the user's own."""
    snapshot, shared = Snapshot(folder), folder / "shared"
    candidates = [*(environments_in(shared) if task.repository else ()), *grants.readable]
    if found := users_environment(task):
        candidates.append(found)
    bins = [path / "bin" for path in grants.readable if (path / "bin").is_dir()]
    bins += [path for path in grants.readable if path.name == "bin"]
    grants = replace(grants, programs=(*bins, *grants.programs))
    if task.repository:
        readable = (*grants.readable, shared, snapshot.store / "objects")
        grants = replace(grants, readable=readable, aliases=(snapshot.tree,))
    for environment in candidates:
        if (environment / "bin/python").exists():
            return replace(
                grants,
                readable=(*grants.readable, *venv_needs(environment)),
                programs=(environment / "bin", *grants.programs),
                imports=tuple(editable_imports(environment, [task.folder, snapshot.tree])),
            )
    return grants


def _cache_links(readable: list[Path]) -> dict[str, str]:
    """A granted folder of the user's cache is at the same place in each command's own home."""
    cached = (path for path in readable if Path.home() / ".cache" in path.parents)
    return {str(path.relative_to(Path.home())): str(path) for path in cached}


def _suits(task: Task, path: list[Path]) -> bool:
    """Whether the user's Python will do. It will not if only ours has the numpy that is needed."""
    search = ["grep", "--untracked", "-qE", _IMPORTS_NUMPY, "--", "*.py"]
    python = next(
        filter(os.path.exists, (f / n for f in path for n in ("python", "python3"))), None
    )
    if not python or not Git.of_user(task.folder).succeeds(*search):
        return True
    # In the repository, a numpy.py of its own would be imported, outside the sandbox.
    trial = subprocess.run([python, "-c", "import numpy"], cwd="/", capture_output=True)
    return not trial.returncode


def _variable(setting: str) -> tuple[str, str]:
    name, has_value, value = setting.partition("=")
    if name in (api_key.VARIABLE, "HOME") or not name.isidentifier():
        raise UserError(f"The variable {name} cannot be given to agents.", "Leave it out.")
    if not has_value and name not in os.environ:
        raise UserError(f"The variable {name} is not set.", f"Export it, or write {name}=VALUE.")
    value = value if has_value else os.environ[name]
    if api_key.holds_key(value):
        raise UserError(f"The variable {name} holds the server's key.", "Leave it out.")
    return name, value
