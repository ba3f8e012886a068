"""Work out what a task's commands may use, beyond their folder and the system's."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.environments import editable_imports
from teamrace.tasks.preparing.online_sandbox import install_confined
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.toolchain import find_toolchain
from teamrace.tasks.preparing.user_tools import Tools
from teamrace.tasks.preparing.wishes import own_packages
from teamrace.verifiers.common import api_key
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.runner import Grants
from teamrace.verifiers.sandbox.task_python import python_with, run_as_user, venv_needs


def grants_of(
    task: Task, tools: Tools, *, confined: bool, tell: Tell, tools_come_first: bool = False
) -> Grants:
    """`tools` are the user's own. On the PATH they come before or after the task's Python."""
    manifest = task.manifest
    readable = [task.folder / os.path.expanduser(path) for path in manifest.read_only]
    for path in readable:
        if not os.path.exists(path):
            raise UserError(f"The read-only path {path} does not exist.", "Check the path.")
    toolchain, on_path = find_toolchain(task)
    installer = install_confined if confined and own_packages(task) else run_as_user
    return Grants(
        python=python_with(manifest.packages, tell, installer),
        readable=(*readable, *toolchain, *on_path),
        tools=tuple(tools.readable),
        programs=(*on_path, *(tools.path if tools_come_first else ())),
        later_programs=() if tools_come_first else tuple(tools.path),
        variables=dict(map(_variable, manifest.env)),
        gpu=manifest.gpu,
        secrets=tuple(tools.secrets),
        home_files={**tools.home_files, **_cache_links(readable)},
        tool_variables=tools.variables,
    )


def with_environment(grants: Grants, candidates: Sequence[Path], roots: Sequence[Path]) -> Grants:
    """Add the programs in read-only paths, and the first candidate that is a virtual environment.

    What that imports from `roots` is imported from a command's own folder instead.
    """
    bins = [path / "bin" for path in grants.readable if (path / "bin").is_dir()]
    bins += [path for path in grants.readable if path.name == "bin"]
    grants = replace(grants, programs=(*bins, *grants.programs))
    for environment in candidates:
        if (environment / "bin/python").exists():
            return replace(
                grants,
                readable=(*grants.readable, *venv_needs(environment)),
                programs=(environment / "bin", *grants.programs),
                imports=tuple(editable_imports(environment, roots)),
            )
    return grants


def _cache_links(readable: list[Path]) -> dict[str, str]:
    """A granted folder of the user's cache is at the same place in each command's own home."""
    cached = (path for path in readable if Path.home() / ".cache" in path.parents)
    return {str(path.relative_to(Path.home())): str(path) for path in cached}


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
