"""From a failed command's output, work out what the sandbox refused and which flag grants it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from teamrace.tasks.preparing.built_files import is_compiled
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.secret_files import left_out_notice
from teamrace.verifiers.sandbox.isolation import how_to_enable
from teamrace.verifiers.sandbox.runner import Sandbox

SANDBOX_HINT = (
    "Commands run on a copy, in a sandbox: no paths outside the copy, none of "
    "your variables and no network. See --read-only, --env, --package, --setup and --limit."
)
_REFUSED = re.compile(
    r"not found|no such file|denied|not permitted|cannot (open|find|access)|can't open"
    r"|ENOENT|EACCES|does not exist|read-only file",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"([\w.+-]+)'?: (?:command not found|not found|No such file)")
_VARIABLE = re.compile(r"KeyError: '([A-Z_]\w+)'|\b([A-Z_]\w+)(?::| is) (?:unbound|not set|param)")
_NETWORK = re.compile(
    r"offline|ENOTCACHED|resolve host|name resolution|network is unreachable|GOPROXY=off"
    r"|\bENOTFOUND",
    re.IGNORECASE,
)
_NEEDS_NAMESPACES = re.compile(
    r"SemLock|sem_open|/dev/shm|'/tmp|\.bind\(|socket|listen E|CMakeCache|(?<!em)pty|/proc/self"
)
_UNKNOWN_TO_PYTEST = re.compile(r"(?:pytest|__main__\.py): error: unrecognized arguments: (.*)")
_PYTEST_PLUGINS = {
    "--(no-)?cov": "pytest-cov",
    "(-n|--numprocesses|--dist)": "pytest-xdist",
    "--benchmark": "pytest-benchmark",
    "--timeout": "pytest-timeout",
    "--asyncio": "pytest-asyncio",
}
"""A project's settings often give pytest the options of these."""
_LIMIT = re.compile(r"stopped at the (time|memory|disk|output|limit of \d+ processes)")
_LIMIT_KEYS = {"time": "seconds", "memory": "memory_mb", "disk": "disk_mb", "output": "output_mb"}
_MOST_HINTS = 3


def explain_failure(ready: ReadyTask, output: str) -> str:
    hints = list(dict.fromkeys(_hints(ready, ready.sandbox(), output)))
    return "\n".join(hints[:_MOST_HINTS]) or SANDBOX_HINT


def _hints(ready: ReadyTask, sandbox: Sandbox, output: str) -> Iterator[str]:
    if secrets := ready.secrets:
        yield left_out_notice(secrets)
    for name in ready.unseen_names:
        if Path(name).stem in output:
            yield f"Copies lack {name}, which belongs to --unseen. No other command may need it."
    if limit := _LIMIT.search(output):
        yield f"--limit {_LIMIT_KEYS.get(limit[1], 'processes')}=VALUE raises that limit."
    for name in _PROGRAM.findall(output):
        if (found := shutil.which(name)) and not sandbox.can_read(program := Path(found)):
            root = program.parents[1] if program.parent.name == "bin" else program.parent
            root = program.parent if Path.home().is_relative_to(root) else root
            yield f"The sandbox hides the program {program}. {_grant(root)}"
        elif not found and f"{name}: command not found" in output:
            yield f"{name} is not on your own PATH either. Install it, or make it with --setup."
    for line in filter(_REFUSED.search, output.splitlines()):
        yield from _hidden_paths(ready, sandbox, line)
    for name in ("".join(pair) for pair in _VARIABLE.findall(output)):
        if name in os.environ:
            yield f"Commands do not get your variable {name}. --env {name} passes it on."
    if module := re.search(r"No module named '?(\w[\w.]*)", output):
        yield _missing_module(ready, module[1].rstrip("."))
    yield from _missing_plugins(output)
    if _NETWORK.search(output):
        yield (
            "Commands have no network. Download what they need with --setup, as in "
            '--setup "cargo fetch" or --setup "npm install".'
        )
    if sandbox.confined and not sandbox.isolated and _NEEDS_NAMESPACES.search(output):
        yield (
            "Namespaces are off here, so commands have no /tmp, shared memory, loopback or fixed "
            f"path of their own. {how_to_enable()}"
        )


def _hidden_paths(ready: ReadyTask, sandbox: Sandbox, line: str) -> Iterator[str]:
    inside = f"{sandbox.path_of(ready.folder)}/"
    for word in re.findall(r"""[^\s'"`:,()\[\]]+""", line):
        name = word.removeprefix(inside).rstrip(".")
        if os.path.isabs(name):
            is_virtual = name.startswith(("/proc", "/dev", "/sys")) or len(Path(name).parts) < 3
            if not is_virtual and os.path.exists(name) and not sandbox.can_read(Path(name)):
                yield f"The sandbox hides {name}. {_grant(Path(name))}"
        elif name and (ignored := ready.ignored_part(name)):
            fix = _grant(ignored)
            if is_compiled(ready.task.folder / name):
                fix = f"Give the command that builds {name} with --build."
            yield f"git ignores {ignored}, so copies lack it. {fix}"


def _missing_module(ready: ReadyTask, module: str) -> str:
    package = module.partition(".")[0]
    folders = (ready.task.folder / path for path in ready.grants.imports)
    if not any((f / package).is_dir() or (f / f"{package}.py").exists() for f in folders):
        return _missing_package(package)
    if module != package:
        return f"The repository has no {module}. If it is generated, give that step with --build."
    return (
        f"{package} is imported from each copy through PYTHONPATH, which the command has replaced "
        "or ignored. Add to it, as in PYTHONPATH=tests:$PYTHONPATH, and leave out Python's -I."
    )


def _missing_plugins(output: str) -> Iterator[str]:
    for options in _UNKNOWN_TO_PYTEST.findall(output):
        for option, plugin in _PYTEST_PLUGINS.items():
            if re.search(rf"(?<!\S){option}", options):
                yield _missing_package(plugin)


def _missing_package(package: str) -> str:
    return (
        f"That Python has no {package}. Activate the project's environment first, or give "
        f"--package {package}."
    )


def _grant(path: Path) -> str:
    return f"--read-only {shlex.quote(str(path))} grants it."
