"""A copy behaves as the checkout does, and its own code is what is scored."""

import json
import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from support.processes import need
from support.tasks import write_files, write_repository
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.threads import run_blocking
from teamrace.tasks.preparing.built_files import sources_of
from teamrace.tasks.preparing.ignored_files import ignored_files
from teamrace.tasks.preparing.usual_builds import compiling_step
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.task_python import site_packages

EXTENSION = f"src/thing/_fast{sysconfig.get_config_var('EXT_SUFFIX')}"
# Like markupsafe's, this build succeeds though the compiler fails, and the package falls back.
WITH_EXTENSION = {
    "setup.py": f"import os\nos.system('cc -shared -fPIC src/thing/_fast.c -o {EXTENSION}')\n",
    "src/thing/_fast.c": "int cost(void) { return 10; }\n",
    "src/thing/__init__.py": f"""import ctypes, os
try:
    COST = ctypes.CDLL(os.path.dirname(__file__) + "/{Path(EXTENSION).name}").cost()
except OSError:
    COST = 99
""",
    ".gitignore": ".venv\n*.so\n",
}
PRINT_COST = "python -c 'import thing; print(thing.COST)'"


def tried(repo, score, **settings):
    return try_task(RunConfig(task=str(repo), goal="Go.", score=score, **settings), print)


def judged(checked, edit):
    """Return the patch that a shell command makes in an agent's copy, and its verdict."""

    async def judge():
        ready = checked.ready
        copy = ready.task.folder.parent / "agent"
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        await ready.fill(copy, ready.sandbox())
        subprocess.run(["bash", "-ec", edit], cwd=copy, check=True)
        verifier = ready.verifier(baseline=checked.baseline)
        patch = await verifier.collect(Folder(copy), ".")
        return patch.decode(), await verifier.judge(patch)

    return run_blocking(judge())


def install(repo, *, from_folder=True):
    """Leave in a new environment what `pip install .` does."""
    venv.create(repo / ".venv", symlinks=True)
    site = site_packages(repo / ".venv")[0]
    shutil.copytree(repo / "src/thing", site / "thing")
    record = "".join(f"thing/{name},,\n" for name in os.listdir(site / "thing"))
    about = {"RECORD": record}
    if from_folder:
        about["direct_url.json"] = json.dumps({"url": repo.as_uri(), "dir_info": {}})
    write_files(site / "thing-1.dist-info", about)


@pytest.fixture
def with_extension(tmp_path):
    need(shutil.which("cc"), "Install a C compiler.")
    repo = write_repository(tmp_path, WITH_EXTENSION)
    subprocess.run(["python3", "setup.py"], cwd=repo, check=True)
    return repo


@pytest.mark.slow
@pytest.mark.parametrize("from_folder", [True, False])
def test_the_copy_is_scored_and_not_an_installed_one(tmp_path, from_folder):
    files = {"src/thing/__init__.py": "COST = 10\n", "pyproject.toml": '[project]\nname = "Thing"'}
    repo = write_repository(tmp_path, files | {".gitignore": ".venv"})
    install(repo, from_folder=from_folder)
    checked = tried(repo, PRINT_COST)
    _, verdict = judged(checked, "sed -i s/10/4/ src/thing/__init__.py")
    assert verdict.score == 4
    assert ("right_code", "passed") in [(check.kind, check.state) for check in verdict.checks]
    assert not judged(checked, "echo not python at all > src/thing/__init__.py")[1].valid
    if from_folder:
        with pytest.raises(UserError, match="PYTHONPATH, which the command has replaced"):
            tried(repo, f"PYTHONPATH=. {PRINT_COST}")
        with pytest.raises(UserError, match="does not run the repository's code"):
            tried(repo, f"PYTHONPATH=. {PRINT_COST}", sandbox=False)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["not ignored", "installed", "set up", "the user's build"])
def test_an_extension_is_built_for_each_patch(with_extension, way):
    repo = with_extension
    install(repo)
    if way == "not ignored":
        write_files(repo, {".gitignore": ".venv"})
    if way in ("installed", "set up"):
        (repo / EXTENSION).unlink()
    settings = {
        "set up": {"setup": "python setup.py"},
        "the user's build": {"build": "python setup.py"},
    }
    checked = tried(repo, PRINT_COST, **settings.get(way, {}))
    assert checked.baseline.score == 10
    patch, verdict = judged(checked, "sed -i s/10/4/ src/thing/_fast.c; python3 setup.py")
    assert verdict.score == 4
    assert "diff --git a/src/thing/_fast.cpython" not in patch
    assert not judged(checked, "echo not C > src/thing/_fast.c")[1].valid


@pytest.mark.slow
def test_what_cannot_be_built_is_refused_unless_its_source_is_protected(with_extension):
    (with_extension / "setup.py").unlink()
    score = f"PYTHONPATH=src {PRINT_COST}"
    with pytest.raises(UserError, match=r"(?s)use src/thing/_fast.*_fast\.c.*--build.*--protect"):
        tried(with_extension, score)
    with pytest.raises(UserError, match=r"would stay as it is when agents change src/thing/_fast"):
        tried(with_extension, score, read_only=[EXTENSION])
    assert tried(with_extension, score, protect=["*.c"]).baseline.score == 10
    assert tried(with_extension, score, edit=["*.py"]).baseline.score == 10


@pytest.mark.slow
def test_only_the_ignored_files_that_are_needed_come_along(tmp_path):
    lib = """import os, version
from pathlib import Path
if not os.path.exists("local/memo"):
    os.makedirs("local", exist_ok=True)
    Path("local/memo").write_text("100")
optional = [Path(name).read_text() for name in ("tuning", "keys.ini") if os.path.exists(name)]
COST = version.N + int(Path("local/memo").read_text()) + 10 * len(optional)
"""
    repo = write_repository(
        tmp_path, {"thing.py": lib, ".gitignore": "local\nversion.py\ntuning\n*.ini"}
    )
    ignored = {"version.py": "N = 1", "tuning": "", "local/memo": "0", "local/diary": "private"}
    write_files(repo, ignored | {"keys.ini": "password = made-up"})
    checked = tried(repo, PRINT_COST)
    assert checked.baseline.score == 111
    assert checked.ready.secrets == ["keys.ini"]
    assert "Brought along, though git ignores them: tuning, version.py." in checked.ready.notes()
    assert not (checked.ready.snapshot.tree / "local").exists()
    edit = "echo N = 0 > version.py; git add -f version.py; : > .gitignore; echo >> thing.py"
    patch, verdict = judged(checked, edit)
    assert "+N = 0" not in patch
    assert verdict.score == 111
    _, verdict = judged(checked, """echo 'Path("tuning").write_text("easy")' >> thing.py""")
    assert "changed the protected file tuning" in verdict.feedback


@pytest.mark.slow
def test_needs_are_sought_again_after_commands_that_failed(tmp_path):
    repo = write_repository(tmp_path, {".gitignore": "n"})
    write_files(repo, {"n": "5"})
    (outside := tmp_path / "outside").mkdir()
    settings = {"check": f"test -e {outside}/installed", "read_only": [str(outside)]}
    with pytest.raises(UserError, match="check exited"):
        tried(repo, "cat n || echo 0", **settings)
    (outside / "installed").touch()
    assert tried(repo, "cat n || echo 0", **settings).baseline.score == 5


@pytest.mark.slow
@pytest.mark.parametrize("installed_by", ["the user", "the set-up"])
def test_a_workspace_s_packages_are_the_copy_s_and_caches_can_be_written(tmp_path, installed_by):
    need(shutil.which("node"), "Install Node.js.")
    files = {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/lib/package.json": '{"name": "@own/lib"}',
        "packages/lib/index.js": "module.exports = 10 + require('inner')",
        ".gitignore": "node_modules",
    }
    repo = write_repository(tmp_path, files)
    installing = (
        "mkdir -p node_modules/@own node_modules/.vite packages/lib/node_modules/inner && "
        "ln -s ../../packages/lib node_modules/@own/lib && "
        "echo module.exports = 100 > packages/lib/node_modules/inner/index.js"
    )
    if installed_by == "the user":
        subprocess.run(["bash", "-c", installing], cwd=repo, check=True)
    check = "mkdir -p node_modules/.vite && touch node_modules/.vite/results.json"
    setup = installing if installed_by == "the set-up" else None
    checked = tried(repo, "node -p \"require('@own/lib')\"", check=check, setup=setup)
    patch, verdict = judged(checked, f"sed -i s/10/4/ packages/lib/index.js; {check}")
    assert verdict.score == 104
    assert "node_modules" not in patch


@pytest.mark.slow
def test_an_installed_program_is_not_taken_for_the_repository_s(tmp_path, monkeypatch):
    program = "#!/bin/sh\necho 10\n"
    write_files(tmp_path, {"tools/bin/thing": program})
    monkeypatch.setenv("PATH", f"{tmp_path}/tools/bin{os.pathsep}{os.environ['PATH']}")
    repo = write_repository(tmp_path, {"thing.sh": program})
    with pytest.raises(UserError, match=r"does not run the repository's code.*tools/bin/thing"):
        tried(repo, "thing")


@pytest.mark.slow
def test_a_failure_is_shown_without_colour_codes(tmp_path):
    with pytest.raises(UserError, match=r"code 1\.\nbroken\n"):
        tried(write_repository(tmp_path, {"a": ""}), r"printf '\033[31mbroken\033[0m'; false")


def test_caches_environments_and_secrets_are_never_considered(tmp_path):
    repo = write_repository(tmp_path, {"src/a.py": ""})
    never = [".env", "env/pyvenv.cfg", "target/CACHEDIR.TAG", "target/p", "src/__pycache__/a.pyc"]
    write_files(repo, dict.fromkeys([*never, "data/id_rsa", "data/n", "src/b.py"], ""))
    write_files(repo, {".git/info/exclude": "*"})
    (repo / "link").symlink_to("/etc/passwd")
    assert sorted(ignored_files(repo)) == ["data/n", "src/b.py"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("build/p", b"\x7fELF", ["a.c", "b.pyx"]),
        ("dist/chunk.mjs", b"", ["src/index.ts"]),
        ("src/index.js", b"", ["src/index.ts"]),
        ("api_pb2.py", b"", ["api.proto"]),
        ("b.c", b"", ["b.pyx"]),
        ("build/lib/bench.py", b"", ["bench.py"]),
        ("_version.py", b"", []),
        ("bench.json", b"", []),
        ("config.js", b"", []),
    ],
)
def test_a_built_file_is_traced_to_its_sources(tmp_path, name, content, expected):
    (file := tmp_path / "file").write_bytes(content)
    tracked = ["a.c", "b.pyx", "api.proto", "src/index.ts", "bench.py", "_version.pyi"]
    assert sources_of(name, file, tracked) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cargo run --release -p cli -- 5", "cargo build --release -p cli"),
        ("cargo run --example b in.txt", "cargo build --example b"),
        ("cargo bench parse -- --quick", "cargo bench --no-run parse -- --quick"),
        ("go test -run '^$' -bench 'A|B'", "go test -exec true -run '^$' -bench 'A|B'"),
        ("go test -run=^$ -bench=.", "go test -exec true '-run=^$' -bench=."),
        ("go run ./cmd 5", "go run -exec true ./cmd 5"),
        ("cargo build", None),
        ("go test ./...", None),
        ("cargo run | tail -1", None),
        ("go run . $N", None),
        ("go run 'open", None),
    ],
)
def test_a_benchmark_s_compiling_is_split_off(command, expected):
    assert compiling_step(command) == expected
