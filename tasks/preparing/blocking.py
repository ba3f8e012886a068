"""Run a sandbox's commands from code that is not asynchronous."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def wait_for(job: Coroutine[object, object, Result]) -> Result:
    with ThreadPoolExecutor() as thread:  # The caller's thread may have a running loop.
        return thread.submit(asyncio.run, job).result()
