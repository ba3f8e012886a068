"""File access for an agent's tools: beneath one folder, and through no link that leaves it."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from teamrace.verifiers.common.errors import is_disk_full


class FileToolError(Exception):
    """The message is feedback for the agent."""


class TooLargeError(FileToolError):
    pass


class NoSuchPathError(FileToolError):
    """The path is not in the folder. The agent is also told what is."""


class Folder:
    def __init__(self, root: Path, mounts: Mapping[str, str] | None = None) -> None:
        """`mounts` maps the absolute paths that a command sees to paths within the folder."""
        self.root = root.resolve()
        self._mounts = mounts or {}

    def read(self, path: str, max_bytes: int) -> bytes:
        with self._open(path, os.O_RDONLY) as descriptor:
            if (size := os.fstat(descriptor).st_size) > max_bytes:
                raise TooLargeError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}.")
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(max_bytes)

    def tail(self, path: str, max_bytes: int) -> bytes:
        with self._open(path, os.O_RDONLY) as descriptor:
            return os.pread(descriptor, max_bytes, max(0, os.fstat(descriptor).st_size - max_bytes))

    def is_executable(self, path: str) -> bool:
        with self._open(path, os.O_RDONLY) as descriptor:
            return bool(os.fstat(descriptor).st_mode & stat.S_IXUSR)

    def name_of(self, path: str) -> str:
        """A file's path from the top of the folder, with no link in it."""
        return "/".join(self._parts(path))

    def names(self) -> list[str]:
        """What lies at the top, without hidden entries. A folder's name ends in a slash."""
        with os.scandir(self.root) as entries:
            shown = (entry for entry in entries if not entry.name.startswith("."))
            return sorted(
                f"{each.name}/" if each.is_dir(follow_symlinks=False) else each.name
                for each in shown
            )

    def has_room_for(self, path: str, data: bytes) -> bool:
        """Whether writing it would destroy nothing: the name is free, or holds just that."""
        target = self.root / path
        for parent in target.parents[: len(Path(path).parts) - 1]:
            if parent.is_symlink() or (parent.exists() and not parent.is_dir()):
                return False
        with contextlib.suppress(FileToolError):
            return not os.path.lexists(target) or self.read(path, len(data)) == data
        return False

    def subfolder(self, path: str) -> Path:
        """Its real path, which is the folder itself or lies in it."""
        target = self._inside(path)
        if not target.is_dir():
            raise NoSuchPathError(f"{path} is not a folder.")
        return target

    def write(self, path: str, data: bytes, *, executable: bool = False) -> None:
        with self._open(path, os.O_WRONLY | os.O_CREAT) as descriptor:
            if executable:
                os.fchmod(descriptor, 0o755)
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
            # It is cut last, since ext4 waits for the disk when a file is emptied and rewritten.
            os.ftruncate(descriptor, len(data))

    @contextlib.contextmanager
    def _open(self, path: str, flags: int) -> Iterator[int]:
        """Walk down one name at a time, so that a link put in place meanwhile is refused."""
        try:
            *parents, name = self._parts(path)
            with contextlib.ExitStack() as stack:

                def step(name: str | Path, flags: int, parent: int | None) -> int:
                    descriptor = os.open(name, flags | os.O_NOFOLLOW, 0o644, dir_fd=parent)
                    stack.callback(os.close, descriptor)
                    return descriptor

                folder = step(self.root, os.O_DIRECTORY, None)
                for parent in parents:
                    if flags & os.O_CREAT:
                        with contextlib.suppress(FileExistsError):
                            os.mkdir(parent, dir_fd=folder)
                    folder = step(parent, os.O_DIRECTORY, folder)
                file = step(name, flags | os.O_NONBLOCK, folder)  # A pipe must not block us.
                if not stat.S_ISREG(os.fstat(file).st_mode):
                    raise FileToolError(f"{path} is not a regular file. Name a single file.")
                yield file
        except OSError as error:
            if is_disk_full(error):  # No fault of the agent's.
                raise
            kind = NoSuchPathError if isinstance(error, FileNotFoundError) else FileToolError
            raise kind(f"{path}: {error.strerror}.") from None

    def _parts(self, path: str) -> tuple[str, ...]:
        if parts := self._inside(path).relative_to(self.root).parts:
            return parts
        raise NoSuchPathError("That path is your folder itself. Name a file in it.")

    def _inside(self, path: str) -> Path:
        try:
            given = self.root / path
            for seen, real in self._mounts.items() if not given.is_relative_to(self.root) else ():
                if Path(path).is_relative_to(seen):
                    given = self.root / real / Path(path).relative_to(seen)
            target = Path(os.path.realpath(given))
        except (ValueError, RecursionError):
            raise NoSuchPathError("That is not a usable path.") from None
        if not target.is_relative_to(self.root):
            raise NoSuchPathError(f"{path} is outside your folder.")
        return target
