"""Find out, by trying it, whether the sandbox holds on this machine."""

import platform
import sys
import tempfile
from pathlib import Path

from teamrace.verifiers.common.app_folders import cache_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox import landlock, seccomp
from teamrace.verifiers.sandbox.isolation import namespaces_work
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox

_OPT_OUT = "To run agents' code unprotected instead, pass --no-sandbox."
_TRIAL = "echo in > inside && python -c 'print(6 * 7)'; cat $0/secret; echo out > $0/outside"


def mechanism() -> str:
    if sys.platform == "darwin":
        return "Seatbelt"
    return f"{'Namespaces, ' * namespaces_work()}Landlock {landlock.version()} and seccomp"


async def require_sandbox() -> None:
    """Raise a UserError unless a command runs in its folder and cannot leave it."""
    if sys.platform != "darwin":
        _require_kernel_support()
    with tempfile.TemporaryDirectory(prefix="teamrace-") as name:
        parent = Path(name)
        (parent / "agent").mkdir()
        (parent / "secret").write_text("leaked")
        try:
            result = await Sandbox().run(
                ["sh", "-c", _TRIAL, name], parent / "agent", Limits(seconds=30)
            )
        except OSError as error:
            fix = _OPT_OUT
            if isinstance(error.filename, str) and str(cache_folder()) in error.filename:
                fix = "Check that path. TEAMRACE_HOME can name a writable folder."
            raise UserError(f"The sandbox does not start: {error}.", fix) from None
        if "leaked" in result.output or (parent / "outside").exists():
            raise UserError("The sandbox let a trial command leave its folder.", _OPT_OUT)
        if "42" not in result.output.split():
            reason = result.output.partition("\n")[0]
            raise UserError(f"Python does not run in the sandbox: {reason}.", _OPT_OUT)


def _require_kernel_support() -> None:
    if not landlock.version():
        raise UserError(
            "There is no sandbox here: the kernel does not offer Landlock.",
            "Use Linux 5.13 or later with landlock in the lsm= boot option (in a container, "
            f"allow the landlock system calls). {_OPT_OUT}",
        )
    if platform.machine() not in seccomp.MACHINES:
        raise UserError(
            f"There is no sandbox for {platform.machine()} processors.",
            f"Use an x86-64 or 64-bit Arm machine. {_OPT_OUT}",
        )
