"""What a Mac, an AMD APU and WSL2 know of their memory and disk, beyond the usual figures."""

import os
import platform
import shutil
import sys
from pathlib import Path

import psutil

_WINDOWS_DRIVES = Path("/mnt")


def ram_for_metal() -> int:
    """The memory that is neither wired nor compressed. It is 0 except on a Mac.

    macOS keeps little memory free, and counts even cached files as in use. It gives way to Metal.
    """
    if sys.platform != "darwin":
        return 0
    memory = psutil.virtual_memory()
    return int(memory.available + memory.active)


def set_aside_for_gpu(root: Path = Path("/")) -> int:
    """The free part of the memory that firmware gave an AMD APU, and that Linux does not count.

    The driver may use only the larger of that memory and its share of the host's.
    """
    for report in sorted(root.glob("sys/class/drm/renderD*/device/mem_info_vram_total")):
        own, used, borrowed = (
            int(report.with_name(f"mem_info_{name}").read_text())
            for name in ("vram_total", "vram_used", "gtt_total")
        )
        if own >= borrowed:
            return own - used
    return 0


def is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def disk_free(path: Path) -> int:
    """On the disk where `path` is, or would be created.

    WSL2's own disk claims a terabyte, but is a file that grows on Windows' drive, usually C.
    """
    existing = next(filter(os.path.exists, [path, *path.parents]))
    free = shutil.disk_usage(existing).free
    if not is_wsl() or existing.resolve().is_relative_to(_WINDOWS_DRIVES):
        return free
    drive = _WINDOWS_DRIVES / "c"
    return min(free, shutil.disk_usage(drive).free) if drive.is_dir() else free
