"""Install outside the checkout, and race there. Dependencies are borrowed, to save a compile."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support.mock_server import mock_server, tool_call
from support.processes import teamrace
from support.tasks import git

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
USE = 'import teamrace\nif best := teamrace.run("labs").best:\n    reveal_type(best.score)\n'
VERIFY = "import teamrace; print(teamrace.verify('labs', 'use.py').valid)"
OPTIMISE = "from scipy.optimize import fminbound as f; print(round(f(lambda x: (x-3)**2, 0, 9)))"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def installed(tmp_path):
    """It is installed from git. A wheel that is built from the checkout has the same files."""
    source, environment = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"))
    for step in ("init", "add .", "commit -m first"):
        git(source, *step.split())
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    run(*PIP, "--python", python, "install", "--no-deps", "--no-compile", f"git+{source.as_uri()}")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    shutil.rmtree(source)
    site_packages = next(environment.glob("lib/*/site-packages"))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {
            name: wheel.read(name) for name in wheel.namelist() if name.startswith("teamrace/")
        }
    files = (path for path in (site_packages / "teamrace").rglob("*") if path.is_file())
    assert {str(path.relative_to(site_packages)): path.read_bytes() for path in files} == packed
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return environment


def test_an_installed_copy_races_and_its_sandbox_has_scipy(installed, tiny, tmp_path):
    where = "import teamrace.engine as e, teamrace.tui.app as a; a.TeamraceApp(); print(e.__file__)"
    assert run(installed / "bin/python", "-c", where, cwd=tmp_path).startswith(str(installed))
    assert next(installed.rglob("teamrace/tui/app.tcss"))
    assert next(installed.rglob("teamrace/tui/demo/recording.jsonl"))
    (tmp_path / "use.py").write_text(USE)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--python-executable", installed / "bin/python", "use.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert re.search(r'Revealed type is "(builtins.)?float"', checked.stdout), checked.stdout
    assert run(installed / "bin/python", "-c", VERIFY, cwd=tmp_path) == "False\n"
    options = {"program": installed / "bin/teamrace", "cwd": tmp_path}
    teamrace("tasks", "new", "mine", **options)
    assert teamrace("tasks", "check", "mine", **options).returncode == 0
    assert next(installed.rglob("call_openevolve.py"))
    solo = ["run", "labs", "--teams", 1, "--team-size", 1, "--agent-turns", 1, "--json"]
    summary = json.loads(teamrace(*solo, "--model", "tiny", **options).stdout)
    assert summary["best"]["score"] > 0

    with mock_server([tool_call("shell", command=f'python -c "{OPTIMISE}"')]) as server:
        teamrace(*solo, "--server", server.url, "--out", "run", **options)
    lines = teamrace("export", "run", "--events", **options).stdout.splitlines()
    assert [e["text"] for e in map(json.loads, lines) if e["type"] == "tool_result"] == ["3"]
