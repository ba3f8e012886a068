"""The user's toolchains are offered without their credentials, and a refusal names its flag."""

import os

import pytest

from support.tasks import write_files, write_repository
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.tui.introduction import introduction
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.limits import Limits

PROGRAM = "#!/bin/sh\necho 1"
SECRET = "s3cret"
HOME = {
    ".cargo/bin/cargo": PROGRAM,
    ".cargo/registry/crate": "2",
    ".cargo/credentials.toml": SECRET,
    ".cargo/config.toml": f'[registry]\ntoken = "{SECRET}"\n'
    '[build]\ntarget-dir = "/one/for/all"\n'
    f'[source.mirror]\nregistry = "https://me:{SECRET}@mirror.invalid"\n',
    ".nvm/versions/node/v1/bin/node": PROGRAM,
    ".nvm/versions/node/v1/etc/npmrc": SECRET,
    ".npm/_cacache/content-v2/package": "3",
    ".npmrc": SECRET,
    ".m2/repository/jar": "4",
    ".m2/settings.xml": SECRET,
    ".sdkman/candidates/java/1/bin/java": PROGRAM,
    ".pyenv/bin/pyenv": "#!/bin/sh\necho $HOME/.pyenv/versions/9",
    ".pyenv/shims/python": "#!/bin/sh\nexit 1",
    ".pyenv/versions/9/bin/python": PROGRAM,
    "conda/bin/Rscript": PROGRAM,
    "conda/conda-meta/history": SECRET,
    "conda/.condarc": SECRET,
    ".local/bin/uv": PROGRAM,
    ".local/share/uv/credentials/file": SECRET,
    "bin/named": PROGRAM,
    "bin/unnamed": f"#!/bin/sh\necho {SECRET}",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = write_files(tmp_path / "me", HOME)
    folders = [home / ".pyenv/shims", *sorted(home.glob("**/bin"))]
    folders = [each for each in folders if "versions/9" not in str(each)]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"]))
    monkeypatch.setenv("HOME", str(home))
    for name in ("CARGO_HOME", "RUSTUP_HOME", "NVM_DIR", "PYENV_ROOT", "SDKMAN_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


def tried(tmp_path, score, **settings):
    repo = write_repository(tmp_path, {"a": "", ".gitignore": "data/"})
    write_files(repo, {"data/set/n": "5", "indirect.sh": "unnamed"})
    return try_task(
        RunConfig(task=str(repo), goal="g", score=score, timed=False, **settings), print
    )


async def test_tools_and_caches_are_there_and_no_credential_is(home, tmp_path, isolated):
    caches = "cat ~/.cargo/registry/* ~/.npm/_cacache/*/* ~/.m2/repository/*"
    checked = tried(
        tmp_path,
        f"cargo && node && java && python && Rscript && uv && named && {caches}",
        metric="last",
    )
    assert checked.baseline.score == 234
    assert "cargo (~/.cargo), nvm (~/.nvm)" in " ".join(text for _, text in introduction(checked))
    files = " ".join(f"{home}/{name} ~/{name}" for name in HOME)
    look = ["bash", "-c", f"cat {files}; echo 0 > {home}/.cargo/registry/crate"]
    (folder := tmp_path / "agent").mkdir()
    seen = (await checked.ready.sandbox().run(look, folder, Limits())).output
    assert "mirror.invalid" in seen
    assert "target-dir" not in seen
    assert SECRET not in seen
    assert (home / ".cargo/registry/crate").read_text() == "2"


def test_without_the_sandbox_the_whole_path_is_kept(home, tmp_path):
    assert tried(tmp_path, "sh indirect.sh && python", sandbox=False).baseline.score == 1


@pytest.mark.parametrize(
    ("score", "hint"),
    [
        ("bash indirect.sh", "hides the program HOME/bin/unnamed. --read-only HOME/bin grants it"),
        ("cat HOME/.npmrc", "hides HOME/.npmrc. --read-only HOME/.npmrc grants it"),
        ("ls data/set/n", "git ignores data, so copies lack it. --read-only data grants it"),
        ("set -u; echo $CHOSEN", "--env CHOSEN passes it on"),
    ],
)
def test_a_refusal_names_the_flag_that_grants_it(
    home, tmp_path, monkeypatch, isolated, score, hint
):
    monkeypatch.setenv("CHOSEN", "1")
    with pytest.raises(UserError, match=hint.replace("HOME", str(home))):
        tried(tmp_path, score.replace("HOME", str(home)))


def test_a_missing_file_is_not_blamed_on_the_network(home, tmp_path):
    with pytest.raises(UserError) as refusal:
        tried(tmp_path, "echo FileNotFoundError; false")
    assert '--setup "cargo' not in str(refusal.value)
    with pytest.raises(UserError, match='--setup "cargo'):
        tried(tmp_path, "echo getaddrinfo ENOTFOUND; false")


def test_that_flag_does_grant_it(home, tmp_path):
    assert (
        tried(
            tmp_path,
            "sh indirect.sh; echo 7",
            read_only=[str(home / "bin")],
            check="sh indirect.sh",
        ).baseline.score
        == 7
    )
