"""Check this machine, and give each problem with its fix."""

import shutil
import sys
from collections.abc import Iterator
from typing import Literal

import psutil

from teamrace.engine.frozen import Frozen
from teamrace.engine.harnesses.programs import KNOWN
from teamrace.engine.machine import build, drivers, hardware
from teamrace.engine.models.files.gguf_search import find_ggufs
from teamrace.engine.models.files.presets import default_preset
from teamrace.engine.models.files.sources import parse_source
from teamrace.engine.units import GIB, counted, format_bytes
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.availability import mechanism, require_sandbox
from teamrace.verifiers.sandbox.isolation import how_to_enable, namespaces_work
from teamrace.verifiers.sandbox.task_python import task_python

_LITTLE = 2 * GIB

Level = Literal["ok", "warning", "problem"]


class Finding(Frozen):
    topic: str
    level: Level = "ok"
    text: str
    fix: str = ""


async def examine() -> list[Finding]:
    try:
        machine = hardware.inspect_machine(runs_folder())
        version = f"{build.PACKAGE} {build.wanted_version()}, for {build.installed_backend()}"
        built = Finding(topic="build", text=version)
    except UserError as error:
        machine, built = None, _from_error("build", "problem", error)
    return [*_gpu(machine), built, *_room(), _models(machine), await _sandbox(), *_harnesses()]


def _from_error(topic: str, level: Level, error: UserError) -> Finding:
    return Finding(topic=topic, level=level, text=error.cause, fix=error.fix)


def _gpu(machine: hardware.Machine | None) -> Iterator[Finding]:
    if machine and machine.gpu_problem:
        yield _from_error("GPU", "problem", machine.gpu_problem)
    elif machine and machine.gpus:
        for gpu in machine.gpus:
            memory = f"{format_bytes(gpu.free)} of {format_bytes(gpu.total)} free"
            yield Finding(topic="GPU", text=f"{gpu.name}, {memory}")
    elif driver := drivers.find_driver():
        yield Finding(topic="GPU", text=f"Found {driver.card}")
    else:
        yield Finding(
            topic="GPU",
            level="warning",
            text="No GPU driver was found, so local models run on the CPU.",
            fix="If there is a card, install its driver and run `teamrace setup`. "
            "Otherwise use --server for a model that runs elsewhere.",
        )


def _room() -> Iterator[Finding]:
    ram, disk = hardware.ram_free(), hardware.disk_free(runs_folder())
    total = format_bytes(psutil.virtual_memory().total)
    memory = f"{format_bytes(ram)} of {total} free, {counted(hardware.cores(), 'core')}"
    for topic, free, text, fix in (
        ("memory", ram, memory, "Close other programs."),
        ("disk", disk, f"{format_bytes(disk)} free in {runs_folder()}", "Free some, or use --out."),
    ):
        low = free < _LITTLE
        yield Finding(topic=topic, level="warning" if low else "ok", text=text, fix=fix * low)


def _models(machine: hardware.Machine | None) -> Finding:
    found = f"{counted(len(find_ggufs()), 'GGUF file')} on this machine"
    if machine is None:
        return Finding(topic="models", text=found)
    preset = default_preset(machine)
    where = "is here" if parse_source(preset.name).locate() else "is downloaded on first use"
    return Finding(topic="models", text=f"The default, {preset.name}, {where}; {found}")


def _harnesses() -> Iterator[Finding]:
    for name, program in KNOWN.items():
        if not shutil.which(name):
            text = f"Not installed. For --harness {name}, run: {program.install}"
            yield Finding(topic=name, text=text)
        elif program.warning:
            text = f"Version {program.version or 'unknown'} is untested."
            yield Finding(topic=name, level="warning", text=text, fix=f"Run: {program.install}")
        else:
            yield Finding(topic=name, text=f"Version {program.version}, for --harness {name}")


async def _sandbox() -> Finding:
    try:
        await require_sandbox()
    except UserError as error:
        return _from_error("sandbox", "problem", error)
    text = f"{mechanism()}, tried just now; agents get {' and '.join(task_python().packages)}"
    if sys.platform == "linux" and not namespaces_work():
        return Finding(
            topic="sandbox",
            level="warning",
            text=f"{text}. Namespaces are off, so commands have no /tmp, shared memory or loopback "
            "of their own, and multiprocessing and --harness fail.",
            fix=how_to_enable(),
        )
    return Finding(topic="sandbox", text=text)
