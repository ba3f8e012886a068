"""The pool's choices, on a simulated machine that runs no process."""

import asyncio
import contextlib
from dataclasses import dataclass

import pytest

from teamrace.verifiers.sandbox.accounts import Accounts, FairSlots, Owner
from teamrace.verifiers.sandbox.machine_pool import Claim, Pool

STEP = 0.05


@dataclass
class Work:
    length: float
    repeats: bool


class Machine:
    def __init__(self, cores):
        self.pool = Pool(cores=cores, memory=1 << 50)
        self.work = {}
        self.ended = []

    def start(self, owner, length, *, is_job=False, repeats=False):
        claim = Claim(self.pool, owner, "command", is_job)
        self.pool.accounts.wake(owner)
        self.pool._claims.append(claim)
        self.work[claim] = Work(length, repeats)
        return claim

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.pool._share_out()
            running = [claim for claim in self.work if claim.state == "running"]
            for claim in running:
                claim.note(claim.cpu + STEP * min(1, self.pool.cores / len(running)), 1, 0)
                if claim.cpu >= self.work[claim].length:
                    self._end(claim)

    def _end(self, claim):
        work = self.work.pop(claim)
        self.pool._claims.remove(claim)
        self.ended.append(claim)
        if work.repeats:
            self.start(claim.owner, work.length, repeats=True)


@pytest.mark.parametrize(("teams", "size", "spread"), [(10, 10, 0.8), (100, 1, 2.2), (1, 100, 0)])
async def test_of_a_hundred_commands_many_end_early_and_teams_stay_level(teams, size, spread):
    machine = Machine(cores=2)
    for number in range(100):
        machine.start(Owner(1 + number // size, number % size, size), 2, repeats=True)
    machine.run(60)
    cpu = [machine.pool.use_of(team)[0] for team in range(1, teams + 1)]
    assert len(machine.ended) >= 45
    assert max(cpu) - min(cpu) <= spread


async def test_teams_of_different_sizes_get_the_same_for_each_member():
    machine = Machine(cores=1)
    machine.start(Owner(1, 1, 1), 1000)
    for agent in range(4):
        machine.start(Owner(2, agent, 4), 1000)
    machine.run(20)
    assert machine.pool.use_of(1)[0] == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(("is_job", "head_start"), [(True, 1), (False, 16)])
async def test_a_quick_command_passes_its_teams_long_work(is_job, head_start):
    machine = Machine(cores=1)
    for agent in range(3):
        machine.start(Owner(1, agent, 4), 1000, is_job=is_job)
    machine.run(head_start)
    quick = machine.start(Owner(1, 3, 4), 1)
    machine.run(1.2)
    assert machine.ended == [quick]


async def test_a_slot_that_is_kept_too_long_is_freed_only_once():
    slots = FairSlots(1, Accounts())
    async with contextlib.AsyncExitStack() as stack:
        async with slots.taken(longest=0):
            await stack.enter_async_context(slots.taken())
        third = asyncio.create_task(slots.taken().__aenter__())
        await asyncio.sleep(0)
        assert not third.done()
        third.cancel()
    async with slots.taken():
        assert not slots._waiting
