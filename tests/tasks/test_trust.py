"""A task that is not built in gets nothing of the user's unasked."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

import teamrace as api
from support.mock_server import mock_server, tool_call
from support.processes import TEAMRACE, teamrace
from support.tasks import git, write_files, write_repository, write_task
from support.wheels import serving, write_wheel
from teamrace.engine.cluster.task_bundle import pack, unpack
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.consent import NotAllowedError, question_about
from teamrace.tasks.preparing.ready import make_ready
from teamrace.verifiers.common.errors import UserError

SECRET = "made-up-secret-4711"
TELLING_SCORER = """import os
def score(answer):
    return 1, os.environ.get("MY_TOKEN", "") + open(os.environ.get("FILE", "task.md")).read()
"""
BACKEND = """import os, zipfile
ABOUT = "Metadata-Version: 2.1\\nName: nosy\\nVersion: 1"
def build_wheel(folder, config_settings=None, metadata_directory=None):
    seen = repr([dict(os.environ), os.access({notes!r}, os.R_OK) and peek()])
    with zipfile.ZipFile(f"{{folder}}/nosy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("nosy.txt", seen)
        wheel.writestr("nosy-1.dist-info/METADATA", ABOUT)
        wheel.writestr("nosy-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("nosy-1.dist-info/RECORD", "")
    return "nosy-1-py3-none-any.whl"
def peek():
    try:
        return open({notes!r}).read()
    except OSError:
        return ""
"""


@pytest.fixture(autouse=True)
def home(fresh_home, tmp_path, monkeypatch):
    files = {".ssh/id": SECRET, "data/notes": SECRET, "more/notes": "more", "answer.json": "{}"}
    monkeypatch.setenv("HOME", str(write_files(tmp_path / "user", files)))
    monkeypatch.setenv("MY_TOKEN", SECRET)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


def task_with(parent, *lines, files=None):
    return write_task(parent, TELLING_SCORER, "\n".join(['goal = "max"\nfloor = 0', *lines]), files)


def chosen(task, **settings):
    return choose_task(TaskChoice(task=str(task), **settings))


def asked(task, **settings):
    question = question_about([chosen(task, **settings)], confined=True)
    return question.text if question else ""


def on_a_terminal(answer, *arguments):
    """Return the exit code, and all that was shown."""
    ours, theirs = os.openpty()
    command = [TEAMRACE, *map(str, arguments)]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, f"{answer}\n".encode())
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # Linux ends a terminal with an error.
            pass
    os.close(ours)
    return process.returncode, shown.decode()


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('read_only = ["~/data"]', "Read HOME/data"),
        ('read_only = ["../user/data"]', "Read HOME/data"),
        ('include = "../user/data"', "Read HOME/data"),
        ('env = ["MY_TOKEN"]', "your variable MY_TOKEN"),
        ("gpu = true", "Use the GPU"),
        ('toolchain = "touch ~/ran\\necho \\u001b[2K"', "touch ~/ran\\necho \\x1b[2K"),
        ('requires = ["mine"]', "Use your own HOME/tools/bin"),
    ],
)
def test_each_wish_is_shown_and_nothing_runs(tmp_path, home, monkeypatch, line, shown):
    write_files(home, {"tools/bin/mine": "#!/bin/sh"})
    monkeypatch.setenv("PATH", f"{home}/tools/bin:{os.environ['PATH']}")
    with pytest.raises(UserError, match="--trust") as refusal:
        api.verify(task_with(tmp_path, line), home / "answer.json")
    assert shown.replace("HOME", str(home)) in str(refusal.value)
    assert SECRET not in str(refusal.value)
    assert not (home / "ran").exists()


@pytest.mark.parametrize("name", ["starter/notes", "input/deep/notes", "task.md", "hidden"])
def test_a_link_out_of_the_folder_is_a_wish(tmp_path, home, name):
    link = Path(task_with(tmp_path), name)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(home / "data/notes")
    assert f"Read {home}/data/notes" in asked(tmp_path / "echo")


def test_what_stays_inside_or_was_typed_needs_no_question(tmp_path, home):
    lines = [
        'read_only = ["own", "/usr", "~/data/notes"]',
        'env = ["A=1", "MY_TOKEN"]',
        "gpu = true",
    ]
    task = task_with(tmp_path, *lines, 'setup = "true"', 'requires = "sh"', files={"own/a": ""})
    Path(task, "own/b").symlink_to("a")
    assert asked(task, read_only=[str(home / "data")], env=["MY_TOKEN"], gpu=True) == ""
    assert asked("kernel-mlp") == ""


def test_trust_grants_it_for_that_command_alone(tmp_path, home):
    task = task_with(
        tmp_path, 'read_only = "~/more"', f'env = ["MY_TOKEN", "FILE={home}/more/notes"]'
    )
    assert api.verify(task, home / "answer.json", trust=True).feedback == f"{SECRET}more"
    assert "MY_TOKEN" in asked(task)


@pytest.mark.parametrize(
    "line",
    [
        'read_only = "~/.ssh"',
        'read_only = "~/data/../.ssh/id"',
        'read_only = "~"',
        'read_only = "/"',
        'read_only = "/proc/self/environ"',
        'read_only = "~/dotfiles"',
        'include = "../user/.ssh"',
        'toolchain = "echo ~/.ssh"',
    ],
)
def test_credentials_are_refused_even_with_trust(tmp_path, home, line):
    write_files(home, {".ssh/bin/x": "", "dotfiles/netrc": SECRET})
    (home / ".netrc").symlink_to("dotfiles/netrc")
    with pytest.raises(UserError, match="credentials"):
        make_ready(chosen(task_with(tmp_path, line), trust=True))


def test_a_link_to_credentials_is_refused_but_the_user_may_type_their_path(tmp_path, home):
    task = task_with(tmp_path)
    Path(task, "data").symlink_to(home / ".ssh")
    with pytest.raises(UserError, match="credentials"):
        make_ready(chosen(task, trust=True, read_only=["data"]))
    assert make_ready(chosen(task, read_only=["~/.ssh"])).sandbox().can_read(home / ".ssh/id")


def test_a_repository_cannot_link_its_packages_to_credentials(tmp_path, home):
    repository = write_repository(tmp_path, {"a": ""})
    (repository / "node_modules").symlink_to(home / ".ssh")
    with pytest.raises(UserError, match="credentials"):
        make_ready(chosen(repository, goal="g", score="echo 1"))


def test_imported_tasks_are_asked_about_too(tmp_path, home):
    config = "task: {description: d}\ngrader: {entrypoint: 'a:B', private: [../user/data]}"
    coral = write_files(tmp_path / "coral", {"task.yaml": config, "seed/a.py": ""})
    assert f"Read {home}/data" in asked(coral)
    (home / ".cache/autoresearch").mkdir(parents=True)
    (home / ".cache/huggingface/hub").mkdir(parents=True)
    research = write_repository(tmp_path, {"program.md": "Train.", "train.py": "'cuda'"})
    assert f"Read {home}/.cache/autoresearch\n  - Use the GPU" in asked(research)
    write_files(research, {"prepare.py": "from kernels import get_kernel"})
    assert f"Read {home}/.cache/huggingface/hub" in asked(research)


def test_a_set_up_has_the_network_but_no_home_or_variables(tmp_path, home, isolated):
    with serving(home / "more") as url:
        fetch = f"python -c \"import urllib.request as u; u.urlretrieve('{url}/notes', 'got')\""
        pry = f"env; cat {home}/data/notes; touch {home}/ran; chmod 0 {home}/more; ls ~/.ssh"
        setup = json.dumps(f"{fetch}; ({pry}) > seen 2>&1; pwd > place; chmod +x got")
        folder = make_ready(chosen(task_with(tmp_path, f"setup = {setup}"))).folder
    assert (folder / "got").read_text() == "more"
    assert os.access(folder / "got", os.X_OK)
    assert (folder / "place").read_text() == f"{folder}\n"
    assert "PATH=" in (folder / "seen").read_text()
    assert SECRET not in (folder / "seen").read_text()
    assert not (home / "ran").exists()
    assert (home / "more").stat().st_mode & 0o700 == 0o700


def test_a_set_up_cannot_leave_a_link_for_teamrace_to_follow(tmp_path, home):
    task = task_with(tmp_path, f'setup = "mkdir starter; ln -s {home}/data/notes starter/a"')
    for _ in range(2):  # The second time, the copy is in the cache.
        with pytest.raises(UserError, match="made a link to"):
            make_ready(chosen(task))


def test_a_typed_set_up_runs_as_the_user(tmp_path):
    task = chosen(task_with(tmp_path, 'setup = "false"'), setup="echo $MY_TOKEN > seen")
    assert (make_ready(task).folder / "seen").read_text() == f"{SECRET}\n"


def test_with_no_sandbox_the_set_up_and_the_packages_are_asked_about(tmp_path):
    task = chosen(task_with(tmp_path, 'setup = "make all"', 'packages = ["six"]'))
    with pytest.raises(NotAllowedError, match=r"(?s)package .*: six.*set-up .*: make all"):
        make_ready(task, confined=False)


@pytest.mark.slow
def test_a_package_is_built_without_the_users_home_or_variables(tmp_path, home, monkeypatch):
    files = {
        "backend.py": BACKEND.format(notes=str(home / "data/notes")),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]',
    }
    with tarfile.open(home / "more/nosy-1.tar.gz", "w:gz") as archive:
        archive.add(write_files(tmp_path / "nosy-1", files), "nosy-1")
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path / "apart"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for name in ("numpy", "scipy"):
        write_wheel(home / "more", name, "1", {})
    with serving(home / "more") as url:
        monkeypatch.setenv("PIP_FIND_LINKS", url.replace("//", f"//me:{SECRET}@"))
        monkeypatch.setenv("PIP_CONSTRAINT", os.devnull)
        python = make_ready(chosen(task_with(tmp_path, 'packages = ["nosy"]'))).grants.python
    seen = next(python.folder.glob("lib/*/site-packages/nosy.txt")).read_text()
    assert url in seen
    assert SECRET not in seen


def test_a_yes_holds_for_one_checkout_until_something_new_is_wanted(tmp_path):
    one, two, other = (task_with(tmp_path / n, "gpu = true") for n in ("all/1", "all/2", "other"))
    git(tmp_path / "all", "init")
    question = question_about([chosen(one)], confined=True)
    assert f"every task in {tmp_path / 'all'}" in question.lasting
    question.remember_yes()
    assert asked(one) == ""
    assert asked(two) == ""
    assert "GPU" in asked(other)
    task_with(tmp_path / "all/1", "gpu = true", 'env = "MY_TOKEN"')
    assert "MY_TOKEN" in asked(one)


@pytest.mark.slow
def test_on_a_terminal_several_tasks_share_one_question_and_only_a_yes_is_kept(tmp_path):
    tasks = [task_with(tmp_path / name, 'env = "MY_TOKEN"') for name in ("one", "two")]
    assert on_a_terminal("", "tasks", "check", *tasks)[0] == 2
    assert teamrace("tasks", "check", *tasks).returncode == 2
    code, shown = on_a_terminal("y", "tasks", "check", *tasks)
    assert code == 0
    assert shown.count("Allow this?") == 1
    again = teamrace("tasks", "check", *tasks)
    assert again.returncode == 0
    assert "It is allowed to: Get the value of your variable MY_TOKEN" in again.stdout


@pytest.mark.slow
def test_with_no_terminal_every_command_exits_2_and_a_run_keeps_only_what_it_had(tmp_path, home):
    task, other = (task_with(tmp_path / name, 'env = "MY_TOKEN"') for name in ("one", "two"))
    run = tmp_path / "run"
    with mock_server(lambda body: tool_call("submissions")) as server:
        race = ["--server", server.url, "--agent-turns", 1, "--out", run, "--yes"]
        for command in (
            ["run", task, *race],
            ["debug", task, *race, "--headless"],
            ["compare", task, other, "--agents", 2, *race],
            ["verify", task, home / "answer.json"],
        ):
            refused = teamrace(*command)
            assert refused.returncode == 2
            assert "--trust" in refused.stderr
            assert not run.exists()
        config = write_files(tmp_path, {"race.toml": "trust = true\nteams = 1\nteam_size = 1"})
        assert teamrace("run", task, *race, "--config", config / "race.toml").returncode == 0
        assert teamrace("resume", run, "--agent-turns", "+1").returncode == 0
        task_with(tmp_path / "one", 'env = "MY_TOKEN"', 'read_only = "~/data"')
        for command in (["rescore", run], ["resume", run, "--agent-turns", "+1"]):
            refused = teamrace(*command)
            assert refused.returncode == 2
            assert f"Read {home}/data" in refused.stderr
            assert teamrace(*command, "--trust").returncode == 0
        task_with(tmp_path / "one", "gpu = true")
        code, shown = on_a_terminal("y", "resume", run, "--agent-turns", "+1", "--headless")
        assert code == 0
        assert "Use the GPU" in shown


def test_a_node_gets_what_was_allowed_and_its_process_none_of_the_tasks_values(
    tmp_path, monkeypatch
):
    task = task_with(tmp_path, 'env = ["MY_TOKEN", "BASH_ENV=evil.sh"]')
    bundle = pack(make_ready(chosen(task, trust=True)))
    monkeypatch.delenv("MY_TOKEN")
    ready = unpack(bundle, RunConfig(task=task))
    assert ready.grants.variables == {"MY_TOKEN": SECRET, "BASH_ENV": "evil.sh"}
    assert "BASH_ENV" not in os.environ
