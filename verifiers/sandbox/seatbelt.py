"""macOS's Seatbelt, through the system's own `sandbox-exec`."""

import os
from pathlib import Path

from teamrace.verifiers.sandbox.access import Access

PROGRAM = "/usr/bin/sandbox-exec"

VARIABLES = {"LANG": "en_US.UTF-8", "xcrun_db": "{tmp}/xcrun_db"}
"""Older releases have no C.UTF-8. Apple's git and compilers complain if they can keep no cache."""

# The settings of the kernel are named, since others give any process's arguments and variables.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata file-map-executable)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "sysctl.")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow file-read* (literal "/") (subpath "/System/Library") (subpath "/System/Cryptexes")
  (subpath "/System/Volumes/Preboot") (subpath "/Library/Developer")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/xcode_select_link")
  (subpath "/private/var/select"))
(allow file-read* file-write-data (subpath "/dev/fd"))"""

_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""


def wrapper(access: Access, *, network: bool = False, terminal: int | None = None) -> list[str]:
    """The words to put before a command. Paths go in as parameters, so none needs quoting."""
    rules = [_BASE, _NETWORK] if network else [_BASE]
    parameters: list[str] = []
    terminals = () if terminal is None else (Path(os.ttyname(terminal)), Path("/dev/tty"))
    for paths, operations, match in (
        (access.readable, "file-read*", "subpath"),
        (access.listable, "file-read*", "literal"),
        ((*access.writable, *access.devices), "file-read* file-write*", "subpath"),
        (terminals, "file-read* file-write-data file-ioctl", "literal"),
    ):
        for path in paths:
            name = f"P{len(rules)}"
            rules.append(f'(allow {operations} ({match} (param "{name}")))')
            parameters += ["-D", f"{name}={path}"]
    return [PROGRAM, *parameters, "-p", "\n".join(rules)]
