"""`setup`: get llama.cpp for this machine, and show how that goes."""

import contextlib
from collections.abc import Callable, Iterator
from typing import get_args

import click

from teamrace.engine.machine import setup_status
from teamrace.engine.machine.drivers import Backend, find_driver
from teamrace.engine.machine.setup_status import SetupStatus
from teamrace.tui.cli import output
from teamrace.verifiers.common.errors import UserError


@click.command()
@click.option("--backend", type=click.Choice(get_args(Backend)), help="In place of the one found.")
@click.option("--rebuild", is_flag=True, help="Compile even if a build is there.")
@click.option("--peers", is_flag=True, help="Also build llama-server, for `bench`.")
@click.option("--background", is_flag=True, help="Return at once. The app shows the progress.")
def setup(backend: Backend | None, rebuild: bool, peers: bool, background: bool) -> None:
    """Get llama-cpp-python for this machine's GPU, unless that is done.

    It tries a prebuilt wheel, then compiles, and then falls back to a slower backend.
    """
    if background and (backend or rebuild or peers):
        raise UserError("--background takes no other flag.", "Leave it out, or the others.")
    if background:
        from teamrace.engine.machine.background_setup import start

        start()
        return
    while not (lock := setup_status.claim()):
        wait_for_setup()
    with lock:
        _set_up_library(backend, rebuild)
        if peers:
            _set_up_peers(rebuild)


def wait_for_setup() -> None:
    """If a set-up is running in the background, show its progress until it ends."""
    with _shown() as show:
        setup_status.follow(show)


def _set_up_library(backend: Backend | None, rebuild: bool) -> None:
    from teamrace.engine.machine.installation import install

    with _shown() as show:
        installed = install(backend, find_driver(), setup_status.Publisher(show), rebuild=rebuild)
    output.tell(f"llama-cpp-python is ready, built for {installed}.")


def _set_up_peers(rebuild: bool) -> None:
    from teamrace.engine.machine import peers

    if rebuild or not peers.find_server():
        with output.progress(f"Compiling {peers.SERVER}") as on_progress:
            peers.build_peers(on_progress, afresh=rebuild)
    output.tell(f"{peers.SERVER} is ready, at {peers.find_server()}.")


@contextlib.contextmanager
def _shown() -> Iterator[Callable[[SetupStatus], None]]:
    """Show each step with its progress, and each warning once."""
    shown = SetupStatus()
    advance: Callable[[float], None] | None = None

    def show(status: SetupStatus) -> None:
        nonlocal shown, advance
        if (status.step, status.warning) != (shown.step, shown.warning):
            bar.close()
            advance = None
        if status.warning != shown.warning:
            output.warn(status.warning, loud=True)
        if status.step != shown.step:
            output.tell(f"{status.step}.")
        if status.share is not None and status.share != shown.share:
            advance = advance or bar.enter_context(output.progress("Compiling"))
            advance(status.share)
        shown = status

    with contextlib.ExitStack() as bar:
        yield show
