"""Rules of the source tree that no linter holds."""

import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = [
    marker.parent
    for top in ("engine", "tasks", "themes", "tui", "verifiers")
    for marker in (ROOT / top).rglob("__init__.py")
]


def test_no_two_modules_share_a_name():
    names = Counter(file.name for folder in PACKAGES for file in folder.glob("[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("lock", ["requirements.txt", "requirements-dev.txt"])
def test_the_lock_files_hold_what_pyproject_asks_for_and_name_no_index(lock):
    """If this fails, run `make lock`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"]
    if "dev" in lock:
        wanted += [line for extra in project["optional-dependencies"].values() for line in extra]
    text = (ROOT / lock).read_text()
    pins = dict(re.findall(r"^(\S+)==(\S+) .*\n +--hash=", text, re.MULTILINE))
    for requirement in map(Requirement, wanted):
        if requirement.name != "llama-cpp-python":  # `teamrace setup` gets it.
            assert pins[requirement.name] in requirement.specifier
    assert "://" not in text
    assert re.findall(r"^-.*", text, re.MULTILINE) == []


def test_every_path_that_the_pages_for_contributors_name_exists():
    pages = ("docs/architecture.md", "docs/CONTRIBUTING.md")
    text = "".join((ROOT / page).read_text() for page in pages)
    named = re.findall(r"`((?:engine|tasks|tests|tui|verifiers)/[\w./]*)`", text)
    assert len(named) > 30
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, anchor)
            assert not anchor or anchor in anchors(target), (page, anchor)
