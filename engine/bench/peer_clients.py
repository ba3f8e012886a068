"""The workload's agents, as clients of a peer."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from teamrace.engine.bench.workload import Timing, Workload

Complete = Callable[[int, list[int], int], Awaitable[tuple[list[int], int]]]
"""From an agent's number, its whole transcript and a length of reply: the tokens written, and how
many of the prompt's were computed."""


async def time_agents(work: Workload, complete: Complete, flags: str) -> Timing:
    computed = written = 0
    transcripts = [work.shared_tokens() for _ in range(work.agents)]

    async def read_history(number: int) -> None:
        tokens = transcripts[number]
        tokens += work.history_tokens(number)
        tokens += (await complete(number, tokens, 1))[0]

    async def agent(number: int) -> None:
        nonlocal computed, written
        tokens = transcripts[number]
        for turn in range(work.turns):
            await asyncio.sleep(work.pause if turn else 0)
            tokens += work.input_tokens(number, turn)
            reply, fresh = await complete(number, tokens, work.reply_length(number, turn))
            tokens += reply
            computed += fresh - bool(turn or work.history)  # One of them ended the last reply.
            written += len(reply)

    if work.history:
        await asyncio.gather(*map(read_history, range(work.agents)))
    started = time.perf_counter()
    await asyncio.gather(*map(agent, range(work.agents)))
    seconds = time.perf_counter() - started
    return Timing(seconds=seconds, prompt_tokens=computed, output_tokens=written, flags=flags)
