"""Which paths a sandboxed command may use."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

# Most of /etc and /proc is left out: both hold other programs' secrets.
SYSTEM_PATHS = tuple(
    Path(name)
    for patterns in (
        "/usr /bin /sbin /lib /lib32 /lib64 /nix/store",
        # Homebrew's var and the rest of its etc hold servers' data and passwords.
        "/opt/homebrew/bin /opt/homebrew/sbin /opt/homebrew/lib /opt/homebrew/include",
        "/opt/homebrew/opt /opt/homebrew/Cellar /opt/homebrew/share /opt/homebrew/Frameworks",
        "/opt/homebrew/etc/ca-certificates /opt/homebrew/etc/openssl*/*.*",
        # On a Mac, git and the compilers in /usr/bin only start those in Xcode, if it is there.
        "/Applications/Xcode*.app /Library/Preferences/com.apple.dt.Xcode.plist /Library/Apple",
        "/Library/Java/JavaVirtualMachines /etc/ssl/cert.pem",
        "/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/nsswitch.conf",
        "/etc/passwd /etc/group /etc/os-release /etc/lsb-release /etc/debian_version /etc/shells",
        "/etc/localtime /etc/timezone /etc/locale.alias /etc/mime.types /etc/magic /etc/papersize",
        "/etc/protocols /etc/services /etc/host.conf /etc/gai.conf /etc/terminfo /etc/fonts",
        "/etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/openssl.cnf /etc/pki/tls/certs",
        "/etc/pki/ca-trust /etc/pki/java /etc/crypto-policies /etc/java /etc/java-*",
        "/etc/maven/m2.conf /etc/maven/logging /etc/R /etc/perl /etc/python3* /etc/php",
        "/etc/matplotlibrc /etc/texmf /etc/gdb",
        "/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime",
        "/sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage",
    )
    for pattern in patterns.split()
    for name in (glob.glob(pattern) if "*" in pattern else [pattern])
)
NETWORK_PATHS = (Path("/etc/resolv.conf"), Path("/etc/hosts"))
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
    """The first is the folder that the command runs in."""
    devices: tuple[Path, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    """The links by which those paths are usually reached, each with its target."""


def readable_except(roots: Iterable[Path], hidden: Iterable[Path]) -> Access:
    """Grant `roots` but not `hidden`.

    A grant covers all that is beneath it, so a root that holds a hidden folder is replaced by
    its other entries. It stays listable, since Python finds modules by listing.
    """
    secrets = {path.resolve() for path in hidden if os.path.exists(path)}
    roots = [path for path in roots if os.path.exists(path)]
    readable: list[Path] = []
    listable: list[Path] = []
    links = dict(link for root in roots for link in _links_to(root))
    pending = sorted({path.resolve() for path in roots})
    while pending:
        path = pending.pop()
        if path in secrets:
            continue
        if any(secret.is_relative_to(path) for secret in secrets):
            listable.append(path)
            entries = list(path.iterdir())
            pending += [entry for entry in entries if not entry.is_symlink()]
            links |= {str(entry): os.readlink(entry) for entry in entries if entry.is_symlink()}
        else:
            readable.append(path)
    granted = set(readable)
    outermost = sorted(path for path in granted if granted.isdisjoint(path.parents))
    needed = [link for link in links.items() if granted.isdisjoint(Path(link[0]).parents)]
    return Access(tuple(outermost), tuple(listable), links=tuple(needed))


def listening_sockets() -> list[Path]:
    """Sockets that have a path. Reading rights would let a command connect to one."""
    with contextlib.suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        return [Path(line[line.index(" /") + 1 :]) for line in lines if " /" in line]
    return []


def _links_to(path: Path) -> Iterator[tuple[str, str]]:
    """Each link that is followed on the way to a path that exists."""
    reached = Path("/")
    for name in path.absolute().parts[1:]:
        step = reached.parent if name == ".." else reached / name
        if step.is_symlink():
            yield str(step), os.readlink(step)
            yield from _links_to(reached / os.readlink(step))
            step = step.resolve()
        reached = step
