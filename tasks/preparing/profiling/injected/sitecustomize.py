"""Python imports this as it starts, in a command that is being profiled in the sandbox.

It samples the stack. cProfile would not do: it slows small functions most, misses child processes,
and is switched off by pytest-benchmark. This runs on the project's own Python, which may be old.
"""

import atexit
import json
import os
import signal
import time

_SECONDS = 0.002
_stacks = {"": time.process_time()}
_last = [time.process_time()]


def _sample(number: int, frame: object) -> None:
    """A long call into C delays the signal, so each sample weighs the time since the last."""
    names = []
    while frame:
        code = frame.f_code  # type: ignore[attr-defined]
        line = str(frame.f_lineno or 0)  # type: ignore[attr-defined]
        names.append(
            "\t".join([getattr(code, "co_qualname", code.co_name), code.co_filename, line])
        )
        frame = frame.f_back  # type: ignore[attr-defined]
    key = "\n".join(names)
    _stacks[key] = _stacks.get(key, 0) + time.process_time() - _last[0]
    _last[0] = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)


def _write() -> None:
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, signal.SIG_IGN)
    name = os.path.join(os.path.dirname(__file__), str(os.getpid()) + ".stacks")
    with open(name, "w") as file:
        json.dump(_stacks.copy(), file)


if __name__ == "sitecustomize":
    atexit.register(_write)
    signal.signal(signal.SIGPROF, _sample)
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)
