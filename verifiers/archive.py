"""A folder answer, as a tar archive of plain files."""

import io
import os
import stat
import tarfile
from pathlib import Path, PurePosixPath

from teamrace.verifiers.json_answer import MAX_DEPTH
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import STATE_FOLDER
from teamrace.verifiers.verdict import InvalidAnswerError

MAX_ENTRIES = 10_000

_LEFT_OUT = (STATE_FOLDER, "__pycache__", ".git")


def pack(
    root: Path, max_bytes: int, within: Folder | None = None, *, with_hidden: bool = True
) -> bytes:
    """Pack a folder. The same files always give the same bytes.

    Files are read through `within`, so that a running job cannot swap in a link that leaves it.
    """
    packed, folder, entries = io.BytesIO(), within or Folder(root), 0
    root = root if within else folder.root
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for parent, folders, files in os.walk(root):
            folders[:] = sorted(name for name in folders if name not in _LEFT_OUT)
            if not with_hidden:
                folders[:] = [name for name in folders if not name.startswith(".")]
                files = [name for name in files if not name.startswith(".")]
            for path in sorted(Path(parent, name) for name in folders + files):
                entries += 1
                name, mode = path.relative_to(root).as_posix(), path.lstat().st_mode
                _check(name, entries, is_plain=stat.S_ISDIR(mode) or stat.S_ISREG(mode))
                if stat.S_ISREG(mode):
                    data, member = folder.read(str(path), max_bytes), tarfile.TarInfo(name)
                    member.size, member.mode = len(data), 0o755 if mode & 0o100 else 0o644
                    archive.addfile(member, io.BytesIO(data))
                check_size(packed.tell(), max_bytes)
    return packed.getvalue()


def unpack(packed: bytes, root: Path, max_bytes: int) -> None:
    folder, total = Folder(root), 0
    try:
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
            for entries, member in enumerate(archive, start=1):
                _check(member.name, entries, is_plain=member.isfile() or member.isdir())
                total += member.size  # A sparse member is larger than its archive.
                check_size(total, max_bytes)
                if file := archive.extractfile(member):
                    folder.write(member.name, file.read(), executable=bool(member.mode & 0o100))
    except (tarfile.TarError, FileToolError) as error:
        raise InvalidAnswerError(f"The answer is not a folder or its tar file: {error}") from None


def contents(packed: bytes) -> dict[str, bytes]:
    """Each file of an archive that `pack` made, by its name."""
    with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
        return {each.name: file.read() for each in archive if (file := archive.extractfile(each))}


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InvalidAnswerError(f"The answer is over the limit of {max_bytes:,} bytes.")


def _check(name: str, entries: int, *, is_plain: bool) -> None:
    if not is_plain:
        raise InvalidAnswerError(f"{name} is a link or a special file. Submit plain files only.")
    if entries > MAX_ENTRIES:
        raise InvalidAnswerError(f"The answer has more than {MAX_ENTRIES:,} files and folders.")
    if len(PurePosixPath(name).parts) > MAX_DEPTH:
        raise InvalidAnswerError(f"The answer is nested more than {MAX_DEPTH} levels deep.")
