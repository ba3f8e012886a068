"""macOS's Seatbelt, through the system's own `sandbox-exec`."""

from teamrace.verifiers.sandbox.access import Access

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (subpath "/System/Library") (subpath "/System/Cryptexes")
  (subpath "/System/Volumes/Preboot") (subpath "/Library/Developer")
  (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(allow file-read* file-write-data (subpath "/dev/fd"))"""

_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""


def wrapper(access: Access, *, network: bool = False) -> list[str]:
    """The words to put before a command. Paths go in as parameters, so none needs quoting."""
    rules = [_BASE, _NETWORK] if network else [_BASE]
    parameters: list[str] = []
    for paths, operations, match in (
        (access.readable, "file-read*", "subpath"),
        (access.listable, "file-read*", "literal"),
        ((*access.writable, *access.devices), "file-read* file-write*", "subpath"),
    ):
        for path in paths:
            name = f"P{len(rules)}"
            rules.append(f'(allow {operations} ({match} (param "{name}")))')
            parameters += ["-D", f"{name}={path}"]
    return [PROGRAM, *parameters, "-p", "\n".join(rules)]
