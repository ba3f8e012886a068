"""End the processes that a test started, including those that have left their parent."""

import contextlib
import itertools
import os
import signal

import psutil
import pytest

MARK = "STARTED_BY_TEST"
"""The variable that a test's processes inherit. Its value belongs to that test alone."""

_numbers = itertools.count()


@contextlib.contextmanager
def ending_leftovers():
    """Ends them afterwards, and also when the test's time is up.

    The second is needed because a test that fails inside `with Popen(…)` waits for its child.
    """
    mark = f"{os.getpid()}-{next(_numbers)}"
    earlier = set(psutil.pids())
    fail_test = signal.getsignal(signal.SIGALRM)

    def time_is_up(number, frame):
        _end_marked(mark, earlier)
        fail_test(number, frame)

    if callable(fail_test):  # It is pytest-timeout's handler.
        signal.signal(signal.SIGALRM, time_is_up)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(MARK, mark)
            yield
    finally:
        _end_marked(mark, earlier)


def _end_marked(mark, earlier):
    """It repeats, since an engine may start another process before it is ended itself."""
    while found := _marked(mark, earlier):
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _marked(mark, earlier):
    """A sandboxed command does not inherit the variable, so descendants count too."""
    found = []
    for pid in set(psutil.pids()) - earlier:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.environ().get(MARK) == mark:
                found += [process, *process.children(recursive=True)]
    return found
