"""Whether commands can have namespaces here, and what their small machine then holds."""

import functools
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.sandbox import landlock
from teamrace.verifiers.sandbox.access import Access
from teamrace.verifiers.sandbox.fork_client import bare_python
from teamrace.verifiers.sandbox.order import View

STATE_FOLDER = ".teamrace"
"""Within a command's folder: its home and temporary files, which are no part of an answer."""
TEMPORARY = f"{STATE_FOLDER}/tmp"
WORKSPACE = Path("/workspace-of-agent" if os.path.lexists("/workspace") else "/workspace")
"""Where every command finds its folder. It must not cover a path that could be granted."""
HOME = Path("/agent-home")
"""Where a command with namespaces also finds its STATE_FOLDER. See `link_from`."""

_TRIAL = """import os
from sandbox import namespaces
namespaces.prepare()
if os.fork():
    os._exit(bool(os.wait()[1]))
namespaces.enter({view!r}, -1)
os._exit(0)
"""


@functools.cache
def namespaces_work() -> bool:
    """The whole set-up is tried, since Ubuntu lets a user make a namespace but not use it."""
    if sys.platform != "linux":
        return False
    trial = _TRIAL.format(view=view_of(Access(), [], 1 << 20, gpu=False) | {"rules": []})
    with scratch() as folder:
        return not subprocess.run(bare_python(trial), cwd=folder, capture_output=True).returncode


def view_of(
    access: Access, aliases: Iterable[Path], memory: int, *, gpu: bool, network: bool = False
) -> View:
    """What `namespaces.enter` builds. Each of `aliases` becomes a link to the command's folder."""
    # NVIDIA's driver names its threads through /proc. For root, that would open /proc/sys too.
    writes_proc = gpu and os.geteuid() != 0
    granted = [path for path in access.readable if path.parts[:2] != ("/", "proc")]
    return {
        "folder": str(WORKSPACE),
        "second_places": [(STATE_FOLDER, str(HOME)), (TEMPORARY, "/tmp")],
        "granted": [*map(str, [*granted, *access.devices])],
        "writable": [*map(str, access.writable[1:])],
        "network": network,
        "links": [*access.links, *((str(a), link_from(a, WORKSPACE)) for a in aliases)],
        "memory": memory,
        "writes_proc": writes_proc,
        "rules": [
            ("/", landlock.LISTING),
            ("/etc/hosts", landlock.READING_A_FILE),
            ("/proc", landlock.writing() if writes_proc else landlock.READING),
            *((path, landlock.writing()) for path in (str(HOME), "/tmp", "/dev/shm", "/dev/pts")),
        ],
    }


def link_from(place: Path, target: Path | str) -> str:
    """The text of a link in a command's home or /tmp, both of which are stored in its folder.

    It is relative, so that it leads nowhere when it is reached through that folder. Otherwise a
    linter that searches the project would wander through whole toolchains, and in circles.
    """
    return os.path.relpath(target, place.parent)


def how_to_enable() -> str:
    """The one command that lets this user have namespaces, as far as can be told."""
    if sys.platform != "linux":
        return "Use a Linux machine, or a virtual one."
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        python = os.path.realpath(sys.executable)
        profile = f'abi <abi/4.0>, profile teamrace "{python}" flags=(unconfined) {{ userns, }}'
        load = "tee /etc/apparmor.d/teamrace | apparmor_parser -r"
        return f"Run: echo '{profile}' | sudo sh -c '{load}'"
    if _setting("kernel/unprivileged_userns_clone") == "0":
        return "Run: sudo sysctl kernel.unprivileged_userns_clone=1"
    if _setting("user/max_user_namespaces") == "0":
        return "Run: sudo sysctl user.max_user_namespaces=15000"
    return (
        "In Docker, start the container with --security-opt seccomp=unconfined "
        "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
    )


def _setting(name: str) -> str:
    path = Path("/proc/sys", name)
    return path.read_text().strip() if os.access(path, os.R_OK) else ""
