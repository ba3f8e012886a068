"""The engine waits for the disk only when the disk is quick."""

import asyncio
import os
import time

from support.scripted import Race, call, until
from teamrace.engine.run import monitors


async def test_the_log_is_checkpointed_once_a_slow_disk_is_quick_again(tmp_path, monkeypatch):
    is_slow, syncs = True, []

    def fsync(descriptor):
        if is_slow:
            time.sleep(0.6)
        syncs.append(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(monitors, "QUICK_DISK_SECONDS", 0.5)

    async def script(speaker, turn, request):
        if turn == 300:
            await asyncio.Future()
        return call("read_file", path=f"missing-{turn}")

    async with Race(tmp_path, script, {"context": 1 << 20}, agent_turns=999) as race:
        log_file = race.folder.log_file
        size = log_file.stat().st_size
        await until(lambda: race.model.turns[1, 1] == 300)
        syncs.clear()
        await until(lambda: len(syncs) >= 2)
        assert log_file.with_name(f"{log_file.name}-wal").stat().st_size > 1000 * 4096
        assert log_file.stat().st_size == size
        is_slow = False
        await until(lambda: log_file.stat().st_size > size)
    assert len(race.events("turn")) == 300
