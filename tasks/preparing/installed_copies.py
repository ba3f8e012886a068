"""Find the copies of a repository's own Python packages that `pip install .` has left behind.

Python would import such a copy, whatever an agent did to the source.
"""

import contextlib
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from teamrace.verifiers.sandbox.runner import Grants
from teamrace.verifiers.sandbox.task_python import site_packages

_NAME = re.compile(
    r"""(?:^\[(?:project|tool\.poetry|metadata)\]\s*$(?:\n(?!\[).*)*?\n|\bsetup\((?s:.*?)\b)"""
    r"""name *= *["']?([\w.-]+)""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class InstalledCopy:
    site: Path
    files: tuple[str, ...]
    """Its files, from the top of `site`."""
    source: Path | None
    """The repository's folder that takes the place of `site`, if one has the same layout."""

    @property
    def places(self) -> set[Path]:
        """What must be hidden. A package's folder is hidden whole, unless others may share it."""
        found = set()
        for file in self.files:
            parts = Path(file).parts
            folders = ("/".join(parts[:end]) for end in range(1, len(parts)))
            packages = (name for name in folders if (self.site / name / "__init__.py").exists())
            found.add(self.site / next(packages, file))
        return found

    def made_by_installing(self, tree: Path) -> dict[str, Path]:
        """Its files that the source lacks, such as an extension, by their names in the source."""
        if self.source is None:
            return {}
        named = {str(self.source / file): self.site / file for file in self.files}
        return {
            name: at for name, at in named.items() if at.is_file() and not (tree / name).exists()
        }


def installed_copies(grants: Grants, tree: Path, roots: Sequence[Path]) -> list[InstalledCopy]:
    """`tree` holds the repository's files. It may have been installed from any of `roots`."""
    names = set(_project_names(tree))
    found = []
    for site in _sites(grants):
        for record in sorted(site.glob("*.dist-info/RECORD")):
            project = _installed_from(record.parent, roots)
            if project is None and _normal(record.parent.name.partition("-")[0]) not in names:
                continue
            files = _files_in(record)
            modules = [file for file in files if file.endswith(".py")]
            source = _source_folder(tree, project or Path(), modules)
            if files and (project is not None or source is not None):
                found.append(InstalledCopy(site, files, source))
    return found


def commands_python(grants: Grants) -> Path:
    """The Python that commands find first. The task's own is always there."""
    folders = (*grants.programs, grants.python.folder / "bin")
    return next(folder / "python3" for folder in folders if (folder / "python3").exists())


def package_prefixes(grants: Grants) -> list[Path]:
    """The folders under which that Python finds installed packages."""
    python = commands_python(grants)
    prefixes = [python.parents[1]]
    settings = python.parents[1] / "pyvenv.cfg"
    if settings.exists() and "system-site-packages = true" not in settings.read_text():
        return prefixes
    prefixes.append(base := python.resolve().parents[1])
    if base == Path("/usr"):
        prefixes.append(Path("/usr/local"))
    if users := grants.tool_variables.get("PYTHONUSERBASE"):
        prefixes.append(Path(users))
    return prefixes


def _sites(grants: Grants) -> list[Path]:
    prefixes = package_prefixes(grants)
    sites = [site for prefix in prefixes for site in site_packages(prefix)]
    sites += [site for prefix in prefixes for site in prefix.glob("lib/python3.*/dist-packages")]
    return list(dict.fromkeys(site.resolve() for site in sites))


def _project_names(tree: Path) -> Iterator[str]:
    """A copy that came from a wheel or an index is known only by the project's name."""
    for file in ("pyproject.toml", "setup.cfg", "setup.py"):
        with contextlib.suppress(OSError):
            if name := _NAME.search((tree / file).read_text("utf-8-sig", errors="replace")):
                yield _normal(name[1])


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _installed_from(about: Path, roots: Iterable[Path]) -> Path | None:
    """The repository's folder that pip was given, if it was one."""
    try:
        origin = json.loads((about / "direct_url.json").read_bytes())
        folder = Path(unquote(urlsplit(origin["url"]).path)).resolve()
    except (OSError, ValueError, KeyError):
        return None
    if "dir_info" not in origin:
        return None
    return next((folder.relative_to(root) for root in roots if folder.is_relative_to(root)), None)


def _files_in(record: Path) -> tuple[str, ...]:
    """Its importable files. An editable install's redirections are not among them."""
    rows = csv.reader(record.read_text(errors="replace").splitlines())
    other = re.compile(r"^(\.\.|/|_[^/]*editable)|\.dist-info/|\.(pyc|pth)$")
    return tuple(row[0] for row in rows if row and not other.search(row[0]))


def _source_folder(tree: Path, project: Path, modules: Sequence[str]) -> Path | None:
    """The project's folder, or the one within it, that holds most of those modules."""
    inner = sorted(path.name for path in (tree / project).glob("*/") if path.name != "build")
    folders = [project / "src", project, *(project / name for name in inner)]
    counts = {each: sum((tree / each / name).is_file() for name in modules) for each in folders}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None
