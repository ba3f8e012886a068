"""Run a command in the sandbox."""

import asyncio
import contextlib
import copy
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from teamrace.verifiers.sandbox import landlock, resources, seatbelt, seccomp
from teamrace.verifiers.sandbox.access import (
    DEVICES,
    GPU_PATHS,
    NETWORK_PATHS,
    SYSTEM_PATHS,
    Access,
    gpu_devices,
    gpu_variables,
    listening_sockets,
    readable_except,
)
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.isolation import (
    HOME,
    TEMPORARY,
    WORKSPACE,
    link_from,
    namespaces_work,
    view_of,
)
from teamrace.verifiers.sandbox.isolation import STATE_FOLDER as STATE_FOLDER
from teamrace.verifiers.sandbox.limits import MIB, Limits
from teamrace.verifiers.sandbox.machine_pool import Kind, Pool
from teamrace.verifiers.sandbox.order import Order
from teamrace.verifiers.sandbox.supervised import CommandResult, supervise
from teamrace.verifiers.sandbox.task_python import TaskPython, task_python

DISK_RESERVE, DISK_RESERVE_SHARE = 256 * MIB, 0.1
"""Commands that write are stopped when the disk has less than the smaller of these."""

CHANNEL, _RULESET, _TERMINAL = 3, 4, 5
"""The numbers under which a command's supervisor gets those open files."""

_OWN_FOLDER = Path(__file__).resolve().parents[2]
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_GIT_IDENTITY = b"[user]\n\tname = agent\n\temail = agent@localhost\n"


class MachineFaultError(OSError):
    """A verdict's command failed for want of memory or disk, which says nothing of the answer."""


@dataclass(frozen=True)
class Grants:
    """What a task gives its commands, beyond their folder and the system's."""

    python: TaskPython = field(default_factory=task_python)
    readable: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    """Folders that go first on the PATH."""
    imports: tuple[Path, ...] = ()
    """The PYTHONPATH, relative to the command's folder."""
    variables: Mapping[str, str] = field(default_factory=dict)
    gpu: bool = False
    tools: tuple[Path, ...] = ()
    """The user's toolchains and package caches, which are readable too."""
    secrets: tuple[Path, ...] = ()
    """Credential files within those, which stay hidden."""
    later_programs: tuple[Path, ...] = ()
    """Folders that go on the PATH after the task's Python."""
    home_files: Mapping[str, bytes | str] = field(default_factory=dict)
    """Settings for tools, by their paths in the command's home. Text stands for a link."""
    tool_variables: Mapping[str, str] = field(default_factory=dict)
    """In these, `{home}` and `{tmp}` stand for the command's own folders."""
    aliases: tuple[Path, ...] = ()
    """Paths that a set-up may have recorded. With namespaces, they lead to the command's folder."""
    network: bool = False
    """Only a set-up or an install gets it."""
    writable: tuple[Path, ...] = ()
    """The folder that a set-up or an install fills. It is at its real path, which they record."""


@dataclass(frozen=True)
class Descriptors:
    """The open files that a command is given."""

    terminal: int | None = None
    """It takes the place of the command's input and output."""
    channel: int | None = None
    """The command inherits it under the number CHANNEL."""


NO_DESCRIPTORS = Descriptors()


class Sandbox:
    """With `confined` off, commands keep their limits but reach whatever the user can."""

    def __init__(
        self,
        *,
        confined: bool = True,
        hidden: Iterable[Path] = (),
        grants: Grants | None = None,
        pool: Pool | None = None,
    ) -> None:
        """Commands draw on `pool`. By default the sandbox has its own."""
        self.confined = confined
        self.isolated = confined and namespaces_work()
        """Whether each command has namespaces: its own /tmp, /proc, terminals and loopback."""
        self.grants = grants = grants or Grants()
        self.pool = pool or Pool()
        roots = [*SYSTEM_PATHS, *grants.python.needs, *grants.readable, *grants.tools]
        roots += GPU_PATHS if grants.gpu else ()
        roots += NETWORK_PATHS if grants.network else ()
        self._hidden = tuple(hidden)
        secrets = [_OWN_FOLDER, *self._hidden, *grants.secrets, *listening_sockets()]
        self._access = readable_except(roots, secrets)
        terminals = [Path("/dev/tty")] if self.isolated else []
        self._devices = (*DEVICES, *terminals, *(gpu_devices() if grants.gpu else ()))
        self._kind: Kind = "command"
        self._is_timing = False
        self._is_job = False

    def for_work(self, kind: Kind) -> Self:
        """The same sandbox, for commands that the pool treats as that kind."""
        other = copy.copy(self)
        other._kind = kind
        return other

    def for_job(self) -> Self:
        """The same sandbox, for commands that run in the background."""
        other = copy.copy(self)
        other._is_job = True
        return other

    def reading(self, paths: Sequence[Path], hidden: Sequence[Path] = ()) -> Self:
        """The same sandbox, which can also read `paths`, except for `hidden` within them."""
        extra = readable_except(paths, hidden)
        other = copy.copy(self)
        other._access = Access(
            readable=self._access.readable + extra.readable,
            listable=self._access.listable + extra.listable,
            links=self._access.links + extra.links,
        )
        return other

    def with_grants(
        self, variables: Mapping[str, str], readable: Sequence[Path], secrets: Sequence[Path]
    ) -> "Sandbox":
        """The same sandbox with more. What is hidden from it stays hidden. It blocks briefly."""
        more = replace(
            self.grants,
            variables={**self.grants.variables, **variables},
            readable=(*self.grants.readable, *readable),
            secrets=(*self.grants.secrets, *secrets),
        )
        return Sandbox(confined=self.confined, hidden=self._hidden, grants=more, pool=self.pool)

    def can_read(self, path: Path) -> bool:
        return not self.confined or any(map(path.resolve().is_relative_to, self._access.readable))

    def path_of(self, folder: Path) -> Path:
        """Where a command sees the folder that it runs in."""
        return WORKSPACE if self.isolated else folder.resolve()

    def files_of(self, folder: Path) -> Folder:
        """The folder for file tools, which then understand the paths that commands see."""
        mounts = {str(WORKSPACE): "", "/tmp": TEMPORARY} if self.isolated else {}
        return Folder(folder, mounts)

    @contextlib.asynccontextmanager
    async def turn(self, *, timed: bool) -> AsyncIterator["Sandbox"]:
        """Reserve one turn for two commands that talk, so that neither queues behind the other."""
        shared = self.for_work("admitted")
        shared._is_timing = timed
        if timed:
            async with self.pool.alone():
                yield shared
        else:
            async with self.pool.claim("verdict") as claim:
                # The two commands report their own use. Until then this keeps their core.
                asyncio.get_running_loop().call_later(0.1, claim.note, 0, 0, 0)
                yield shared

    async def run(
        self,
        command: Sequence[str],
        folder: Path,
        limits: Limits,
        *,
        apart: bool = False,
        timed: bool = False,
        descriptors: Descriptors = NO_DESCRIPTORS,
        on_start: Callable[[], Awaitable[object]] | None = None,
    ) -> CommandResult:
        """Run `command` in `folder`, the only place where it may write.

        `apart` keeps stderr out of stdout. A `timed` command has quiet cores. `on_start` is
        awaited once the command has its turn.
        """
        folder = folder.resolve()
        with contextlib.suppress(OSError):
            (folder / STATE_FOLDER).mkdir()
        writable = (folder, *self.grants.writable)
        access = replace(self._access, writable=writable, devices=self._devices)
        async with contextlib.AsyncExitStack() as stack:
            runner = await stack.enter_async_context(self.turn(timed=True)) if timed else self
            claim = await stack.enter_async_context(
                self.pool.claim(runner._kind, is_job=self._is_job)
            )
            if on_start:
                await on_start()
            ruleset = None
            if self.confined and sys.platform == "darwin":
                wrapper = seatbelt.wrapper(
                    access, network=self.grants.network, terminal=descriptors.terminal
                )
                command = [*wrapper, *command]
            elif self.confined:
                ruleset = stack.enter_context(landlock.ruleset(access))
            given = {
                CHANNEL: descriptors.channel,
                _RULESET: ruleset,
                _TERMINAL: descriptors.terminal,
            }
            files = {number: file for number, file in given.items() if file is not None}
            order = runner._order(command, access, limits, files)
            result = await supervise(order, limits, claim, files, apart=apart)
        if self._kind == "command":
            self.pool.disk_used[folder] = result.disk_used
        is_full = not result.ok and b"No space left on device" in result.stderr + result.stdout
        if is_full and shutil.disk_usage(folder).free < limits.disk_mb * MIB:
            result = replace(result, machine_fault="the machine's disk is nearly full")
        if result.machine_fault and self._kind != "command":
            raise MachineFaultError(f"It could not be judged in {folder}: {result.machine_fault}.")
        return result

    def _order(
        self, command: Sequence[str], access: Access, limits: Limits, files: Mapping[int, int]
    ) -> Order:
        folder = access.writable[0]
        memory = limits.memory_mb * MIB
        pool = self.pool
        cpus = resources.usable_cpus()
        fenced = [cpu for cpu in cpus if cpu not in pool.timing_cpus]
        gpu, network = self.grants.gpu, self.grants.network
        calls = seccomp.Filter(b"", {})
        if self.confined and sys.platform != "darwin":
            calls = seccomp.call_filter(self.isolated, network, landlock.version())
        reserve = min(DISK_RESERVE, DISK_RESERVE_SHARE * shutil.disk_usage(folder).total)
        view = None
        if self.isolated:
            view = view_of(access, [folder, *self.grants.aliases], memory, gpu=gpu, network=network)
        return {
            "command": list(command),
            "terminal": _TERMINAL if _TERMINAL in files else None,
            "ruleset": _RULESET if _RULESET in files else None,
            "environment": self._environment(self.path_of(folder), limits),
            "home_files": self._home_files(),
            "view": view,
            "filter": calls.program,
            "guarded_calls": calls.guarded,
            "own_folders": [*map(str, access.writable)],
            "seconds": limits.seconds,
            "memory": memory,
            "processes": limits.processes,
            "disk": limits.disk_mb * MIB,
            "disk_used": pool.disk_used.get(folder, 0),
            "disk_reserve": reserve,
            "cores": len(cpus) or os.cpu_count() or 1,
            "niceness": 0 if self._is_timing else 10,
            "affinity": pool.timing_cpus if self._is_timing else [],
            "fenced": fenced,
            "unfenced": cpus,
        }

    def _home_files(self) -> dict[str, bytes | str]:
        files = {".gitconfig": _GIT_IDENTITY, **self.grants.home_files}
        return files | {
            name: link_from(HOME / name, target)
            for name, target in files.items()
            if self.isolated and isinstance(target, str)
        }

    def _environment(self, folder: Path, limits: Limits) -> dict[str, str]:
        grants, home = self.grants, str(HOME if self.isolated else folder / STATE_FOLDER)
        temporary = "/tmp" if self.isolated else home
        for_system = seatbelt.VARIABLES if sys.platform == "darwin" else {}
        variables = dict.fromkeys(_THREAD_VARIABLES, str(limits.cores)) | {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": home,
            "PWD": str(folder),
            "TMPDIR": temporary,
            "GIT_CONFIG_NOSYSTEM": "1",  # git fails if it cannot read the file in /etc.
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",  # What was printed before a time limit is not lost.
            **(gpu_variables() if grants.gpu else {}),
            **{
                name: value.replace("{home}", home).replace("{tmp}", temporary)
                for name, value in {**for_system, **grants.tool_variables}.items()
            },
            **grants.variables,
        }
        for name, first in (
            ("PATH", [*grants.programs, grants.python.folder / "bin", *grants.later_programs]),
            ("PYTHONPATH", [folder / path for path in grants.imports]),
        ):
            if first:
                variables[name] = ":".join(map(str, filter(None, [*first, variables.get(name)])))
        return variables
