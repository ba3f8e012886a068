"""Start one command under its limits, watch it, and end its whole process tree.

One such process is forked for each command, so it stays small: it imports only its neighbours.
Its stdin is a socket. The order comes in there, and then single letters:

    h  hold the command           g  let it go on
    f  keep it off the cores that are being timed on      u  give it all cores again

The socket's closing means "stop", which is how a killed engine leaves nothing behind. Out go lines:

    done                          after an h or an f has taken effect
    using CPU DEMAND MEMORY       whenever those change
    ended CODE SECONDS CPU PEAK_MEMORY DISK_USED INTERRUPTED LIMIT
"""

import marshal
import os
import select
import signal
import sys
import time
from typing import NoReturn

from .command_start import LINUX, start
from .kernel import SET_CHILD_SUBREAPER, checked, libc
from .meter import Meter, disk_free, kills_for_memory
from .order import Order
from .process_tree import Tree, confine_to_cores, largest_ended, signal_all


def say(*words: object) -> None:
    os.write(0, " ".join(map(str, words)).encode() + b"\n")


def obey(order: Order) -> bool:
    """Carry out the engine's letters until the command may run. False if the engine is gone."""
    held: set[int] = set()
    while letter := os.read(0, 1):
        if letter == b"h":
            while fresh := Tree().memory.keys() - held:  # It repeats until none has forked.
                signal_all(fresh, signal.SIGSTOP)
                held |= fresh
        elif letter == b"g":
            signal_all(held, signal.SIGCONT)
            held = set()
        else:
            confine_to_cores(order["fenced"] if letter == b"f" else order["unfenced"])
        if letter in b"hf":
            say("done")
        if not held:
            return True
    return False


def watch(child: int, meter: Meter, woken: int) -> tuple[int, str]:
    """Return the child's exit code, and the limit that ended it, if one did."""
    told = None
    due = time.monotonic() + meter.pause
    while True:
        ready = select.select([0, woken], [], [], max(0, due - time.monotonic()))[0]
        if woken in ready:
            os.read(woken, 4096)
        pid, status = os.waitpid(-1, os.WNOHANG)
        while pid not in (0, child):  # Orphans that ended must not count as processes.
            pid, status = os.waitpid(-1, os.WNOHANG)
        if pid:
            return os.waitstatus_to_exitcode(status), ""
        if ready == [woken] and time.monotonic() < due:
            continue  # The end of any child wakes this, even that of the `ps` from the last look.
        if limit := meter.look():
            return -signal.SIGKILL, limit
        if (using := (round(meter.cpu, 2), round(meter.demand, 1), meter.memory >> 20)) != told:
            told = using
            say("using", *using)
        if 0 in ready:
            if not obey(meter.order):
                return -signal.SIGKILL, "cancelled"
            meter.skip()
        due = time.monotonic() + meter.pause


def end_tree(child: int) -> None:
    """On Linux, orphans become this process's children, so having none means that all ended."""
    victims = {-child} if LINUX else {-child, *Tree().memory}
    while True:
        signal_all(victims, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            if LINUX or not Tree().memory:
                return
        signal_all(victims := set(Tree().memory), signal.SIGKILL)
        time.sleep(0.001)


def receive(size: int) -> bytes:
    """The read is unbuffered, so that no later letter is swallowed."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit()
    return data


def main() -> NoReturn:
    order: Order = marshal.loads(receive(int.from_bytes(receive(4))))
    os.chdir(order["own_folders"][0])
    if LINUX:
        checked(libc.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    woken, wake = os.pipe()
    ending, ends = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):  # Only stdin stops the watch.
        signal.signal(number, lambda *_: None)
    free_before = disk_free()
    kills = kills_for_memory()
    started = time.monotonic()
    child = start(order, ends)
    os.close(ends)
    meter = Meter(order, child, free_before)
    try:
        code, limit = watch(child, meter, woken)
        seconds = time.monotonic() - started
    finally:
        end_tree(child)
    if (told := os.read(ending, 4096).decode()).startswith("fault "):
        sys.exit(told.removeprefix("fault "))
    if told and not limit:
        code, seconds = int(told.split()[0]), float(told.split()[1])
    cpu = max(meter.cpu, Tree().cpu)
    peak = max(meter.peak, largest_ended())
    interrupted = int(meter.interrupted_by_now())
    limit = limit or cause_of(code, meter, kills)
    say("ended", code, seconds, cpu, peak, meter.disk_used, interrupted, limit)
    while os.read(0, 64):  # Leaving with letters unread would reset the socket, and lose the line.
        pass
    os._exit(0)


def cause_of(code: int, meter: Meter, kills_before: int) -> str:
    """The limit, or the fault of the machine, that lies behind a command's own end."""
    limit = meter.disk_limit(is_due=True)
    if code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ) or limit == "disk":
        return "disk"
    if code and meter.disk_was_short:
        return "machine-disk"
    return "machine-memory" if code and kills_for_memory() > kills_before else ""
