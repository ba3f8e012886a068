"""The files that a post carries: copied when it is posted, and into each reader's folder."""

import asyncio
import hashlib
import itertools
from collections.abc import Sequence
from pathlib import PurePosixPath

from teamrace.engine.record.events import Post, PostedFile
from teamrace.engine.teams.member import Workspace
from teamrace.verifiers.sandbox.files import FileToolError, Folder, TooLargeError
from teamrace.verifiers.sandbox.limits import MIB
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

MOST_FILES, MOST_BYTES = 20, 16 * MIB


async def store_files(workspace: Workspace, paths: Sequence[str]) -> list[PostedFile]:
    """Equal files share one stored copy, whose name is their hash."""
    if len(paths) > MOST_FILES:
        raise FileToolError(f"A post carries up to {MOST_FILES} files. Pack them with tar.")
    found = await asyncio.to_thread(_read_all, workspace.folder, paths) if paths else []
    for posted, data in found:
        await workspace.store.keep(posted.file, data)
    return [posted for posted, _ in found]


async def deliver_files(workspace: Workspace, post: Post) -> tuple[list[str], str | None]:
    """Return where the files and the submission now are. Nothing of the reader's is replaced."""
    folder, manifest = workspace.folder, workspace.task.manifest
    hidden = f"{STATE_FOLDER}/posts/{post.id}"
    # Where the whole folder is the answer, a second copy of a file must stay out of it.
    aside = f"posts/{post.id}" if manifest.file_name else hidden
    files = {f.name: (await workspace.store.fetch(f.file), f.executable) for f in post.files}
    paths = (
        await asyncio.to_thread(_place, folder, files, ["", f"{aside}/"], hidden) if files else []
    )
    if not post.submission:
        return paths, None
    name = manifest.file_name or f"submission{manifest.suffix}"
    answer = {name: (await workspace.store.fetch(post.submission.file), False)}
    return paths, (await asyncio.to_thread(_place, folder, answer, [f"{hidden}/"], hidden))[0]


def _read_all(folder: Folder, paths: Sequence[str]) -> list[tuple[PostedFile, bytes]]:
    found: dict[str, tuple[PostedFile, bytes]] = {}
    for path in paths:
        try:
            data = folder.read(path, MOST_BYTES - sum(len(data) for _, data in found.values()))
        except TooLargeError:
            raise FileToolError(
                f"With {path}, the files pass a post's limit of {MOST_BYTES // MIB} MB. "
                "Post the program that makes it instead."
            ) from None
        name = PurePosixPath(folder.name_of(path))
        posted = PostedFile(
            name=name.name if name.parts[0] in (STATE_FOLDER, ".git") else str(name),
            file=f"posts/{hashlib.sha256(data).hexdigest()}",
            bytes=len(data),
            executable=folder.is_executable(path),
        )
        if found.setdefault(posted.name, (posted, data))[1] != data:
            raise FileToolError(f"Two of the files are named {posted.name}. Rename one.")
    return [*found.values()]


def _place(
    folder: Folder, files: dict[str, tuple[bytes, bool]], places: list[str], last_resort: str
) -> list[str]:
    """All go to the first place that has room for all, so that they still find each other."""
    numbered = (f"{last_resort}-{number}/" for number in range(2, 100))
    for place in itertools.chain(places, numbered):
        if all(folder.has_room_for(place + name, data) for name, (data, _) in files.items()):
            for name, (data, executable) in files.items():
                if not (folder.root / (place + name)).exists():
                    folder.write(place + name, data, executable=executable)
            return [place + name for name in files]
    raise FileToolError(f"The post's files have no free place. Remove {STATE_FOLDER}/posts.")
