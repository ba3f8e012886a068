"""Start a command from its supervisor, with its limits and its confinement."""

import os
import resource
import signal
import sys
import time
from typing import NoReturn

from . import namespaces
from .call_guard import Guard
from .kernel import SET_DEATH_SIGNAL, confine, libc, read, write
from .order import Order, View

LINUX = sys.platform == "linux"


def start(order: Order, ending: int) -> int:
    """Return the id of the child. With namespaces, that is the parent of the command itself."""
    if order["view"]:
        namespaces.prepare()
    guard = Guard(order["guarded_calls"], order["own_folders"]) if order["guarded_calls"] else None
    if child := os.fork():
        if guard:
            guard.start()
        return child
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    try:
        _give_way(order)
        if view := order["view"]:
            _be_process_one(order, view, ending)
        _become_command(order, guard)
    except BaseException as error:
        os.write(ending, f"fault {error}".encode())
    os._exit(1)


def _be_process_one(order: Order, view: View, ending: int) -> NoReturn:
    """When this process ends, the kernel ends every other in the namespace."""
    libc.prctl(SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    assert order["ruleset"] is not None
    namespaces.enter(view, order["ruleset"])
    started = time.monotonic()
    if not (command := os.fork()):
        _become_command(order, None)
    while (ended := os.wait())[0] != command:
        pass
    os.write(ending, f"{os.waitstatus_to_exitcode(ended[1])} {time.monotonic() - started}".encode())
    os._exit(0)


def _give_way(order: Order) -> None:
    """The model and the engine come first, for cores and for memory."""
    if order["affinity"]:
        os.sched_setaffinity(0, order["affinity"])
    os.nice(order["niceness"])
    # Linux weighs sessions against each other, so the session needs the niceness too.
    for name, value in (("oom_score_adj", 1000), ("autogroup", order["niceness"])):
        try:
            write(f"/proc/self/{name}", b"%d" % value)
        except OSError:
            continue


def _become_command(order: Order, guard: Guard | None) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if order["terminal"] is None:
        os.setpgid(0, 0)
    else:
        os.login_tty(order["terminal"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_FSIZE, max(0, order["disk"] - order["disk_used"]))
    if LINUX:
        _lower_limit(resource.RLIMIT_DATA, order["memory"])
        # This is a backstop between two looks. It counts all the user's threads, hence the margin.
        threads_now = int(read("/proc/loadavg").split()[3].split(b"/")[1])
        _lower_limit(resource.RLIMIT_NPROC, threads_now + 2048 + order["processes"])
    if order["ruleset"] is not None:
        listener = confine(order["ruleset"], order["filter"], is_guarded=bool(guard))
        if guard:
            guard.hand_over(listener)
    _furnish_home(order["environment"]["HOME"], order["home_files"])
    command, environment = order["command"], order["environment"]
    problem: Exception = FileNotFoundError(f"{command[0]} is not on the PATH")
    for folder in [""] if "/" in command[0] else environment["PATH"].split(":"):
        try:
            os.execve(os.path.join(folder, command[0]), command, environment)
        except (OSError, ValueError) as error:
            problem = problem if isinstance(error, FileNotFoundError) else error
    os.write(2, f"could not start the command: {problem}\n".encode())
    os._exit(127)


def _furnish_home(home: str, files: dict[str, bytes | str]) -> None:
    """Text stands for a link. It is done after confinement, since the agent owns this folder."""
    for name, content in files.items():
        try:
            if os.path.islink(path := f"{home}/{name}") and not os.path.exists(path):
                os.unlink(path)  # It was made for a machine with other paths.
            if not os.path.lexists(path):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                if isinstance(content, str):
                    os.symlink(content, path)
                else:
                    write(path, content)
        except OSError:
            continue


def _lower_limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))
