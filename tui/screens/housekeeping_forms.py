"""Rename or delete a run, or prune the cache, from the app. Each returns whether it was done."""

from typing import Any

from textual.app import App
from textual.widgets import Checkbox, Input

from teamrace.engine.client import housekeeping
from teamrace.engine.record.listing import Entry
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread
from teamrace.engine.units import format_bytes
from teamrace.tui import wording
from teamrace.tui.screens.form import Form, Values
from teamrace.verifiers.common.errors import UserError


async def rename(app: App[Any], folder: RunFolder) -> bool:
    async def act(values: Values) -> None:
        await in_thread(lambda: housekeeping.rename_run(folder, values.get("name", "")))

    fields: dict[str, Input | Checkbox] = {"Name": Input(folder.path.name, name="name")}
    return await app.push_screen_wait(Form("Rename", str(folder.path), fields, "Rename", act))


async def delete(app: App[Any], entry: Entry) -> bool:
    async def act(values: Values) -> None:
        if "sure" not in values:
            raise UserError("This cannot be undone.", "Tick the box with space if you are sure.")
        if others := await in_thread(lambda: housekeeping.delete_run(entry.folder)):
            text = housekeeping.what_stays(entry.folder, others)
            app.notify(wording.harmless(text), markup=False)

    size = format_bytes(await in_thread(entry.folder.bytes_on_disk))
    best = wording.best(entry.state, rounded=True) if entry.state else entry.fault
    text = f"{entry.folder.path} holds {size}, with its log and all its answers.\n{best}"
    fields: dict[str, Input | Checkbox] = {"I am sure": Checkbox(name="sure")}
    return await app.push_screen_wait(Form("Delete this run?", text, fields, "Delete", act))


async def prune(app: App[Any]) -> bool:
    async def act(_: Values) -> None:
        await in_thread(lambda: housekeeping.prune(found))

    found = await in_thread(lambda: housekeeping.caches(everything=False))
    lines = [f"{format_bytes(cache.bytes):>9}  {cache.holds}" for cache in found]
    text = "\n".join(["These are made again when needed:", *lines]) if found else "It is empty."
    return await app.push_screen_wait(Form("Prune the cache", text, {}, "Prune", act))
