"""A file's races share one real broker, since starting one is a third of a short race."""

import contextlib
import functools
import os
import secrets
import subprocess

import pytest

from support.processes import started
from teamrace.engine.bus import link
from teamrace.engine.child_processes import python_module
from teamrace.engine.config.broker_address import BrokerAddress

ABOUT_THE_BROKER = ("bus/test_link.py", "run/test_faults.py")
"""In these files each race starts its own, as it does in the product."""


@pytest.fixture(scope="module", autouse=True)
def shared_broker(request):
    variables = dict(os.environ)  # It is copied now, so that the broker belongs to no one test.

    @functools.cache
    def address():
        password = secrets.token_urlsafe(24)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = python_module("teamrace.engine.bus.broker")
        broker = stack.enter_context(started(command, env=variables, **pipes))
        print(0, password, file=broker.stdin, flush=True)
        port = int(broker.stdout.readline())
        return BrokerAddress(host="127.0.0.1", port=port, username="teamrace", password=password)

    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        if not request.path.as_posix().endswith(ABOUT_THE_BROKER):
            patch.setattr(link, "embedded_broker", lambda: contextlib.nullcontext(address()))
        yield
