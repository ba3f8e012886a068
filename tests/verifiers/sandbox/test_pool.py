import asyncio
import itertools
import os
import signal

import pytest

from support.processes import fork_server, need
from support.scripted import until
from teamrace.verifiers.sandbox.accounts import OWNER, Owner
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.machine_pool import Pool
from teamrace.verifiers.sandbox.runner import MachineFaultError, Sandbox

TICK = "(while [ ! -e stop ]; do echo $EPOCHREALTIME >> ticks; sleep 0.01; done) & wait"
SPAN = "echo $EPOCHREALTIME; sleep 0.4; echo $EPOCHREALTIME"


async def test_timed_commands_run_one_at_a_time_with_all_others_held(tmp_path):
    pool = Pool(cores=4)

    def start(command, **options):
        sandbox = Sandbox(pool=pool)
        return asyncio.create_task(
            sandbox.run(["bash", "-c", command], tmp_path, Limits(), **options)
        )

    early = start(TICK)
    await until((tmp_path / "ticks").exists)
    timed = [start(SPAN, timed=True) for _ in range(3)]
    late = start(TICK)
    results = await asyncio.gather(*timed)
    spans = sorted([float(word) for word in result.output.split()] for result in results)

    def ticks():
        return [float(word) for word in (tmp_path / "ticks").read_text().split()]

    await until(lambda: max(ticks()) > spans[-1][1])
    (tmp_path / "stop").touch()
    assert (await early).ok
    assert (await late).ok
    assert all(first[1] < second[0] for first, second in itertools.pairwise(spans))
    assert not [tick for tick in ticks() for start, end in spans if start < tick < end]
    assert all(result.seconds >= 0.4 for result in results)


async def test_a_timing_does_not_wait_for_a_check_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr("teamrace.verifiers.sandbox.machine_pool.HUNG_SECONDS", 0.2)
    sandbox = Sandbox(pool=Pool(cores=2))
    os.mkfifo(tmp_path / "pipe")
    hanging = ["bash", "-c", "touch begun; cat pipe"]
    check = asyncio.create_task(sandbox.for_work("verdict").run(hanging, tmp_path, Limits()))
    await until((tmp_path / "begun").exists)
    timing = await sandbox.run(["bash", "-c", "echo go > pipe"], tmp_path, Limits(), timed=True)
    assert timing.ok
    assert (await check).output == "go\n"


@pytest.mark.slow
async def test_time_that_a_command_is_held_does_not_count_against_it(tmp_path):
    pool = Pool(cores=4)
    command = ["bash", "-c", "touch started; until [ -e stop ]; do sleep 0.01; done; sleep 0.2"]
    running = asyncio.create_task(Sandbox(pool=pool).run(command, tmp_path, Limits(seconds=4)))
    await until((tmp_path / "started").exists)
    async with pool.alone():
        (tmp_path / "stop").touch()
        await asyncio.sleep(4.1)
        assert not running.done()
    assert (await running).ok


async def test_a_held_command_can_be_cancelled(tmp_path):
    pool = Pool(cores=4)
    command = ["bash", "-c", "touch started; sleep 600"]
    running = asyncio.create_task(Sandbox(pool=pool).run(command, tmp_path, Limits()))
    await until((tmp_path / "started").exists)
    async with pool.alone():
        running.cancel()
        await asyncio.wait([running])
    assert running.cancelled()
    assert not pool.waiting(0)


@pytest.mark.slow
async def test_a_command_that_ends_just_as_it_is_held_keeps_its_result(tmp_path):
    pool = Pool(cores=4)
    sandbox = Sandbox(pool=pool)
    runs = (sandbox.run(["echo", "a"], tmp_path, Limits()) for _ in range(60))
    commands = asyncio.gather(*runs, return_exceptions=True)
    while not commands.done():
        async with pool.alone():
            await asyncio.sleep(0)
        await asyncio.sleep(0.001)
    assert {(result.ok, result.output) for result in await commands} == {(True, "a\n")}


SPIN = "import time\nwhile time.process_time() < %s: pass"


def start(pool, team, folder, command, kind="command", **limits):
    async def run():
        OWNER.set(Owner(team, 1))
        sandbox = Sandbox(pool=pool).for_work(kind)
        return await sandbox.run(command, folder, Limits(**limits))

    return asyncio.create_task(run())


async def ended(tasks):
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_a_command_that_sleeps_holds_no_core(tmp_path):
    """None of them can end until all have started."""
    pool, wait = Pool(cores=1), "touch $0; until [ $(ls | wc -l) = 12 ]; do sleep 0.2; done"
    commands = [start(pool, n % 3, tmp_path, ["bash", "-c", wait, str(n)]) for n in range(12)]
    assert all(result.ok for result in await asyncio.gather(*commands))


@pytest.mark.slow
async def test_a_team_with_many_commands_gets_no_more_than_a_team_with_one(tmp_path):
    pool, spin = Pool(cores=1), ["python", "-S", "-c", SPIN % 600]
    commands = [start(pool, team, tmp_path, spin) for team in (1, 1, 1, 1, 1, 2)]
    await until(lambda: pool.use_of(1)[0] > 3)
    (many, waited), (one, _) = pool.use_of(1), pool.use_of(2)
    assert pool.waiting(1) == [1]
    assert waited > 0
    await ended(commands)
    assert abs(many - one) < 1


@pytest.mark.slow
async def test_a_time_limit_does_not_count_waiting_for_a_core(tmp_path):
    """The rivals are outside the verdict's pool, and share its one core."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "python", "-S", "-c"]
    rivals = [start(Pool(), 1, tmp_path, [*pinned, SPIN % 600]) for _ in range(4)]
    result = await start(Pool(), 2, tmp_path, [*pinned, SPIN % 1], "verdict", seconds=2)
    over = await start(Pool(), 2, tmp_path, [*pinned, SPIN % 600], "verdict", seconds=0.5)
    await ended(rivals)
    assert result.ok
    assert result.seconds > 2
    assert "time limit" in over.ending


@pytest.mark.slow
async def test_a_gap_in_which_everything_was_stopped_is_not_charged(tmp_path):
    command = ["bash", "-c", "touch started; until [ -e go ]; do sleep 0.01; done; sleep 0.3"]
    running = start(Pool(), 1, tmp_path, command, seconds=2.5)
    await until((tmp_path / "started").exists)
    (supervisor,) = fork_server().children()
    supervisor.send_signal(signal.SIGSTOP)
    await asyncio.sleep(3)
    (tmp_path / "go").touch()
    supervisor.send_signal(signal.SIGCONT)
    assert (await running).ok
    assert running.result().was_interrupted


async def test_when_memory_runs_short_the_greediest_team_loses_a_command(tmp_path):
    def holding(megabytes):
        return [
            "python",
            "-S",
            "-c",
            f"x = b'x' * {megabytes}_000_000; import time; time.sleep(600)",
        ]

    pool = Pool(memory=400 << 20)
    modest, greedy = start(pool, 1, tmp_path, holding(100)), start(pool, 2, tmp_path, holding(350))
    assert (await greedy).ending == "failed because the machine ran short of memory"
    assert not modest.done()
    await ended([modest])
    with pytest.raises(MachineFaultError, match="short of memory"):
        await start(pool, 2, tmp_path, holding(500), "verdict")


async def test_with_cores_to_spare_a_timing_gets_its_own_and_freezes_nobody(tmp_path):
    *others, last = need(len(cpus := sorted(os.sched_getaffinity(0))) > 1 and cpus, "Use 2 cores.")
    pool, frozen = Pool(timing_cpus=[last]), []
    pool.on_freeze = frozen.append
    report = "import os, time\nwhile not time.sleep(0.01):\n"
    report += "    print(sorted(os.sched_getaffinity(0)), file=open('cpus', 'a'))"
    neighbour = start(pool, 1, tmp_path, ["python", "-c", report])
    await until((tmp_path / "cpus").exists)
    timed = f"until grep -qxF '{others}' cpus; do sleep 0.01; done; taskset -cp $$"
    result = await Sandbox(pool=pool).run(["bash", "-c", timed], tmp_path, Limits(), timed=True)
    await until(lambda: (tmp_path / "cpus").read_text().endswith(f"{cpus}\n"))
    await ended([neighbour])
    assert result.output.split()[-1] == str(last)
    assert not frozen
