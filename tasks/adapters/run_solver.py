"""Time a solver on the problems that the scorer sends. Runs in the answer's sandbox."""

import gc
import importlib
import logging
import multiprocessing
import os
import pickle
import socket
import time
import traceback
from collections.abc import Callable
from typing import Any

CPU_CLOCK_SLACK = 1e-4
"""Reading the two clocks takes less than this."""


def prepare() -> None:
    """As in AlgoTune, the process is pinned to one core, and code that sizes a pool sees one."""
    logging.disable(logging.WARNING)
    if hasattr(os, "sched_setaffinity"):  # macOS cannot pin a process.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.cpu_count = multiprocessing.cpu_count = lambda: 1


def computed(value: Any) -> object:
    """Every part of a result as plain data. AlgoTune times this too, so laziness gains nothing."""
    if hasattr(value, "__array__"):
        return value if type(value).__module__ == "numpy" else value.__array__()
    if isinstance(value, list):
        return [computed(part) for part in value]
    if isinstance(value, tuple):
        return tuple(map(computed, value))
    return {key: computed(value[key]) for key in value} if isinstance(value, dict) else value


def timed(solve: Callable[[Any], object], problem: object) -> tuple[float, object]:
    """Threads that get onto other cores gain nothing, since their CPU time is counted."""
    gc.collect()
    cpu_before = time.process_time()
    started = time.perf_counter()
    solution = computed(solve(problem))
    seconds = time.perf_counter() - started
    cpu_seconds = time.process_time() - cpu_before
    return cpu_seconds if cpu_seconds > seconds + CPU_CLOCK_SLACK else seconds, solution


def serve(scorer: socket.socket) -> None:
    prepare()
    stream, solver = scorer.makefile("rwb"), None
    while stream.peek(1):
        problem = pickle.load(stream)
        try:
            solver = solver or importlib.import_module("solver").Solver()
            reply = pickle.dumps(timed(solver.solve, problem))
        except Exception:
            reply = pickle.dumps(traceback.format_exc(-4))
        stream.write(len(reply).to_bytes(8) + reply)
        stream.flush()
