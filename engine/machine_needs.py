"""Say beforehand where this machine's cores, memory or disk will limit a race."""

from pathlib import Path

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine.hardware import disk_free
from teamrace.engine.units import GIB, MIB, counted, format_bytes, format_duration
from teamrace.tasks.preparing.noise import Baseline
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox import resources

CROWDED = 4
"""With more agents than this for each core, commands will often wait."""
COMMAND_BYTES = 100 * MIB
"""What a command is assumed to hold, unless the task's own was seen to hold more."""
COPY_BYTES_A_SECOND = 200 * MIB
"""An estimate, for a disk that cannot share blocks between copies."""
_VERIFIER_COPIES = 4


def shortages(config: RunConfig, copy_bytes: int, baseline: Baseline, folder: Path) -> list[str]:
    """Each as a sentence or two. `copy_bytes` is the size of one agent's folder at the start."""
    if config.ray not in (None, "local"):
        return []
    agents, cores, found = config.agents, resources.cpu_count(), []
    if agents > CROWDED * cores:
        found.append(
            f"CPU: {agents:,} agents share {counted(cores, 'core')}, so if all compute at once, "
            f"a command takes {agents / cores:.0f} times as long. Teams get equal shares."
        )
    each, free = max(COMMAND_BYTES, baseline.memory), resources.ram_free()
    if agents * each > 0.8 * free:
        found.append(
            f"Memory: {format_bytes(free)} is free, which holds about {int(0.8 * free / each):,} "
            f"commands of {format_bytes(each)}. The others will wait."
        )
    if (needed := _disk_needed(config, copy_bytes)) > min(2 * GIB, disk_free(folder) / 2):
        found.append(
            f"Disk: {_folders(config):,} copies of {format_bytes(copy_bytes)} need "
            f"{format_bytes(needed)} of the {format_bytes(disk_free(folder))} free, and an "
            "estimated "
            f"{format_duration(needed / COPY_BYTES_A_SECOND)} to make. Each agent starts once it "
            "has its copy. --read-only shares a large folder in place of copying it."
        )
    return found


def require_disk(config: RunConfig, copy_bytes: int, folder: Path) -> None:
    needed, free = _disk_needed(config, copy_bytes), disk_free(folder)
    if needed > free and config.ray in (None, "local"):
        each = "for each round" if config.most_rounds > 1 else "each"
        raise UserError(
            f"{counted(config.agents, 'agent')} with a copy of {format_bytes(copy_bytes)} {each} "
            f"need {format_bytes(needed)}, and the disk of {folder} has {format_bytes(free)} free.",
            "Race fewer agents, share large folders with --read-only, or choose another --out.",
        )


def _disk_needed(config: RunConfig, copy_bytes: int) -> int:
    if config.is_repository:
        return copy_bytes * (_folders(config) + _VERIFIER_COPIES)
    return copy_bytes * _folders(config)


def _folders(config: RunConfig) -> int:
    """Each agent gets a new one in each round."""
    return sum(spec.size * spec.rounds for spec in config.specs)
