"""Which paths a sandboxed command may use."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Most of /etc and /proc is left out: both hold other programs' secrets.
SYSTEM_PATHS = tuple(
    Path(name)
    for names in (
        "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /opt/homebrew",
        "/etc/alternatives /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf",
        "/etc/passwd /etc/group /etc/os-release /etc/mime.types",
        "/proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu",
    )
    for name in names.split()
)
DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom"))
GPU_PATHS = tuple(
    map(Path, ("/sys", "/proc", "/etc/OpenCL", "/etc/vulkan", "/opt/cuda", "/opt/rocm"))
)


def gpu_devices() -> list[Path]:
    return [path for name in ("nvidia*", "dri", "kfd", "dxg") for path in Path("/dev").glob(name)]


def gpu_variables() -> dict[str, str]:
    """Which cards the user, or Ray, has given this process."""
    endings = ("_VISIBLE_DEVICES", "_DEVICE_ORDER", "_DEVICE_ORDINAL", "_DEVICE_SELECTOR")
    return {name: value for name, value in os.environ.items() if name.endswith(endings)}


@dataclass(frozen=True)
class Access:
    readable: tuple[Path, ...] = ()
    listable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()


def readable_except(roots: Iterable[Path], hidden: Iterable[Path]) -> Access:
    """Grant `roots` but not `hidden`.

    A grant covers all that is beneath it, so a root that holds a hidden folder is replaced by
    its other entries. It stays listable, since Python finds modules by listing.
    """
    secrets = {path.resolve() for path in hidden}
    readable: list[Path] = []
    listable: list[Path] = []
    pending = sorted({path.resolve() for path in roots if os.path.exists(path)})
    while pending:
        path = pending.pop()
        if path in secrets:
            continue
        if any(secret.is_relative_to(path) for secret in secrets):
            listable.append(path)
            pending += [entry for entry in path.iterdir() if not entry.is_symlink()]
        else:
            readable.append(path)
    return Access(tuple(readable), tuple(listable))
