"""Watch the clock and the disk while the race runs."""

import asyncio
import contextlib
import time

from teamrace.engine.record import events
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.threads import in_thread
from teamrace.engine.units import format_duration

TICK_SECONDS, DISK_SECONDS = 0.1, 0.5
ASLEEP_SECONDS = 5
CHECKPOINT_EVENTS, QUICK_DISK_SECONDS = 200, 0.03
ROOM_TO_GO_ON = 1.5
"""A paused run needs this many times the least room, so that it does not pause again at once."""


async def until_time_is_up(recorder: Recorder) -> None:
    while not (seconds := recorder.state.config.seconds) or recorder.clock.read() < seconds:
        recorder.clock.read()
        before = time.time()
        await asyncio.sleep(TICK_SECONDS)
        if (gap := time.time() - before) > ASLEEP_SECONDS:
            text = (
                f"The run was asleep or stopped for {format_duration(gap)}, which is not charged."
            )
            await recorder.emit(events.Notice(text=text))


async def watch_disk(recorder: Recorder) -> None:
    disk = recorder.disk
    while True:
        if disk.room() < 1:
            recorder.pause_for_disk()
        elif "disk" in recorder.state.pauses and disk.room() > ROOM_TO_GO_ON:
            await asyncio.sleep(DISK_SECONDS)  # The disk that was full may be another one.
            disk.keep_reserve()
            await recorder.emit(events.Continued(cause="disk"))
        await asyncio.sleep(DISK_SECONDS)


async def checkpoint_log(recorder: Recorder) -> None:
    """Nothing else runs during a checkpoint, and while large files are being written, one takes
    seconds. So it is put off until the disk has just been quick."""
    log, state = recorder.log, recorder.state
    checkpointed = state.seq
    while True:
        await asyncio.sleep(DISK_SECONDS)
        if state.seq - checkpointed < CHECKPOINT_EVENTS:
            continue
        with contextlib.suppress(OSError):  # `watch_disk` deals with a full disk.
            if await in_thread(log.sync) < QUICK_DISK_SECONDS:
                log.checkpoint()
                checkpointed = state.seq
