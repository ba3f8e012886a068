"""Get the best llama-cpp-python that works here, by trying each way to get it in turn."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from teamrace.engine.machine import build, cuda_toolkits, hardware, prebuilt
from teamrace.engine.machine.build_steps import PIP, run_step
from teamrace.engine.machine.cuda_toolkits import Toolkit
from teamrace.engine.machine.drivers import Backend, Driver, compiler, toolkit_fix
from teamrace.engine.machine.prebuilt import Prebuilt
from teamrace.verifiers.common.errors import UserError


class Observer(Protocol):
    """Whoever is told how the installation goes."""

    def begin(self, step: str) -> None: ...

    def advance(self, share: float) -> None: ...

    def warn(self, text: str) -> None: ...


@dataclass(frozen=True)
class Attempt:
    """One way to get a wheel: download a prebuilt one, or else compile it."""

    backend: Backend
    driver: Driver | None
    wheel: Prebuilt | None = None
    toolkit: Toolkit | None = None

    @property
    def key(self) -> str:
        if self.wheel:
            return self.wheel.key
        return build.build_key(self.backend, self.driver, self.toolkit)

    @property
    def failure_mark(self) -> Path:
        return build.wheel_folder(self.key) / f"failed-{build.build_key('cpu', self.driver)}"

    def __str__(self) -> str:
        if self.wheel:
            return f"Downloading llama.cpp, prebuilt for {self.wheel.name}"
        return f"Compiling llama.cpp for {self.toolkit or self.backend}"


def attempts(backend: Backend | None, driver: Driver | None) -> Iterator[Attempt]:
    """From best to worst. A backend that the user named has no fallback to another."""
    backends: Sequence[Backend] = (
        [backend] if backend else [*(driver.backends if driver else ()), "cpu"]
    )
    for each in backends:
        downloads = [Attempt(each, driver, wheel) for wheel in prebuilt.prebuilt_for(each, driver)]
        if each == "cuda":
            card = _cuda_card(driver)
            builds = [
                Attempt(each, card, None, kit) for kit in cuda_toolkits.suitable_toolkits(card)
            ]
            is_covered = all(number <= prebuilt.NEWEST_CARD for number in card.architectures)
        else:
            builds = [Attempt(each, driver)] if compiler(each) else []
            # A compiled CPU build uses all of the CPU, and no card means no way to check a wheel.
            is_covered = each != "cpu" and driver is not None
        yield from downloads + builds if is_covered else builds + downloads


def install(
    backend: Backend | None,
    driver: Driver | None,
    observer: Observer,
    *,
    rebuild: bool = False,
    retry: bool = True,
) -> Backend:
    """Return the backend that is installed afterwards. Without `retry`, skip what failed before."""
    installed = working_backend(driver)
    if installed and not rebuild and _is_kept(installed, backend, driver):
        _remember(backend)
        return installed
    for attempt in attempts(backend, driver):
        if attempt.backend == installed and not rebuild:
            break
        if (rebuild and attempt.wheel) or (not retry and attempt.failure_mark.exists()):
            continue
        try:
            _carry_out(attempt, observer, rebuild)
        except UserError as error:
            attempt.failure_mark.parent.mkdir(parents=True, exist_ok=True)
            attempt.failure_mark.touch()
            observer.warn(f"{attempt} did not work. {error}")
            continue
        installed = attempt.backend
        break
    else:
        raise UserError(
            f"There is no llama.cpp for {backend or 'this machine'}: no way to get one worked.",
            _fix(backend or "cpu", driver),
        )
    _remember(backend)
    if driver and not backend and installed != driver.backends[0]:
        best = driver.backends[0]
        observer.warn(
            f"Found {driver.card}, but got no {best} build, so llama.cpp is built for "
            f"{installed}, which is slower. {_fix(best, driver)}"
        )
    return installed


def working_backend(driver: Driver | None) -> Backend | None:
    """None if what is installed does not start, or is a GPU build that cannot use the card."""
    try:
        gpus = hardware.usable_gpus()
    except UserError:
        return None
    backend = build.installed_backend()
    if gpus and _computes_wrongly():
        return None
    return None if driver and backend != "cpu" and not gpus else backend


def _computes_wrongly() -> bool:
    try:
        hardware.probe_gpus(computes=True)
    except UserError as error:  # A card that a race has filled is no fault of the build.
        return isinstance(error, hardware.WrongProductError)
    return False


def _is_kept(installed: Backend, named: Backend | None, driver: Driver | None) -> bool:
    """A GPU build that works is kept, unless it only stood in for a better one."""
    if installed == "cpu":
        return False
    if named:
        return named == installed
    if not driver or installed not in driver.backends[1:]:
        return True  # The card may be out of sight just now.
    mark = _mark_of_choice(installed)
    return bool(mark and mark.exists())


def _remember(named: Backend | None) -> None:
    if named and named != "cpu" and (mark := _mark_of_choice(named)):
        with contextlib.suppress(OSError):  # The environment may belong to another user.
            mark.touch()


def _mark_of_choice(backend: Backend) -> Path | None:
    """This file says that the user named the backend."""
    libraries = build.installed_libraries()
    return libraries / f"chosen-{backend}" if libraries else None


def _fix(backend: Backend, driver: Driver | None) -> str:
    if not compiler("cpu"):
        advice = toolkit_fix("cpu")
    elif backend == "cuda":
        advice = cuda_toolkits.toolkit_advice(_cuda_card(driver))
    else:
        advice = toolkit_fix(backend)
    return f"{advice}, then run `teamrace setup`."


def _cuda_card(driver: Driver | None) -> Driver:
    """CMake's own CUDAARCHS names the architectures, for a build away from the card."""
    named = tuple(map(int, re.findall(r"\d+", os.environ.get("CUDAARCHS", ""))))
    if driver and "cuda" in driver.backends:
        return replace(driver, architectures=named or driver.architectures)
    if not named:
        raise UserError(
            "No NVIDIA driver was found, so there is no card to compile for.",
            "Install the driver, or name an architecture, as in CUDAARCHS=89 for an RTX 4090.",
        )
    return Driver("", ("cuda",), None, named)


def _carry_out(attempt: Attempt, observer: Observer, rebuild: bool) -> None:
    observer.begin(str(attempt))
    wheel = None if rebuild else build.cached_wheel(attempt.key)
    if wheel is None and attempt.wheel:
        wheel = prebuilt.download(attempt.wheel)
    elif wheel is None:
        cards = attempt.driver.architectures if attempt.driver else ()
        wheel = build.compile_wheel(
            attempt.backend, attempt.key, observer.advance, attempt.toolkit, cards
        )
    cuda = attempt.wheel and attempt.wheel.cuda
    runtime = (
        cuda_toolkits.runtime_libraries(cuda, attempt.driver) if cuda and attempt.driver else []
    )
    runtime += cuda_toolkits.libraries_of(attempt.toolkit) if attempt.toolkit else []
    observer.begin("Checking and installing llama.cpp")
    with tempfile.TemporaryDirectory(dir=wheel.parent) as trial:
        _pip_install(wheel, "--target", trial)
        _link(runtime, Path(trial, "llama_cpp", "lib"))
        gpus = hardware.probe_gpus(Path(trial), computes=True)
    if attempt.backend != "cpu" and attempt.driver and attempt.driver.card and not gpus:
        raise UserError(f"It does not see {attempt.driver.card}.", "The driver may be too old.")
    _pip_install(wheel, "--force-reinstall")
    if libraries := build.installed_libraries():
        _link(runtime, libraries)
        for mark in libraries.glob("chosen-*"):
            mark.unlink()
    attempt.failure_mark.unlink(missing_ok=True)


def _pip_install(wheel: Path, *flags: str) -> None:
    command = [*PIP, "install", "--no-deps", "--no-index", *flags, str(wheel)]
    run_step(command, wheel.with_name("install.log"))


def _link(libraries: Sequence[Path], folder: Path) -> None:
    """llama.cpp's libraries look for those that they need in their own folder."""
    for library in libraries:
        (folder / library.name).unlink(missing_ok=True)
        (folder / library.name).symlink_to(library)
