"""What is exported is what was scored."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from support.processes import need
from support.tasks import git, write_files, write_repository
from support.winners import cli, commit_all, tree_of, win
from teamrace.verifiers.common.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]

LINES = "".join(f"line {number}\n" for number in range(1, 13))
ODD_NAMES = ("n", "a b", "ü", 'q"r', "t\tu")
FROM_FOLDERS = ("-c", "protocol.file.allow=always")


@pytest.fixture
def repo(tmp_path):
    return write_repository(tmp_path, {"cost": "10\n", "lib.py": LINES, "util.py": "x = 1\n"})


def noise(seed, size=3000):
    return b"\0" + random.Random(seed).randbytes(size)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def apply_best(won, repo):
    git(repo, "apply", input=cli("export", won.run, "--best").stdout_bytes)


def check_out(repo, branch):
    """In place, since a clone would have none of the repository's filters."""
    git(repo, "checkout", "--force", branch)
    git(repo, "submodule", "update", "--force", "--recursive")


def assert_every_export_gives(expected, won, repo):
    cli("export", won.run, "--files", repo.parent / "files")
    assert tree_of(repo.parent / "files") == expected
    before = tree_of(repo), git(repo, "status", "--short", "--branch")
    cli("export", won.run, "--branch", "won", "--as-scored")
    assert (tree_of(repo), git(repo, "status", "--short", "--branch")) == before
    apply_best(won, repo)
    assert tree_of(repo) == expected
    for name in tree_of(repo):
        (repo / name).unlink()
    check_out(repo, "won")
    assert tree_of(repo) == expected
    assert git(repo, "status", "--short") == b""


async def test_a_colleague_s_commit_near_the_patched_lines_survives(repo, tmp_path):
    won = await win(repo, "sed -i 's/^line 5/faster/' lib.py")
    edit(repo / "lib.py", "line 7", "a fix")
    commit_all(repo)
    both = LINES.replace("line 5", "faster").replace("line 7", "a fix")
    apply_best(won, repo)
    assert (repo / "lib.py").read_text() == both
    git(repo, "checkout", ".")
    cli("export", won.run, "--branch", "won", "--as-scored")
    assert git(repo, "log", "--format=%s", "HEAD..won") == b"Spend less\n"
    git(repo, "merge", "won")
    assert (repo / "lib.py").read_text() == both


async def test_a_clash_with_a_colleague_is_named_and_undoes_nothing(repo):
    won = await win(repo, "sed -i 's/^line 5/faster/' lib.py")
    edit(repo / "lib.py", "line 5", "a fix")
    commit_all(repo)
    exported = cli("export", won.run, "--best")
    assert "clashes with it in lib.py" in exported.stderr
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "apply", input=exported.stdout_bytes)
    cli("export", won.run, "--branch", "won", "--as-scored")
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "merge", "won")
    assert git(repo, "diff", "--name-only", "--diff-filter=U") == b"lib.py\n"


async def test_no_branch_would_overwrite_an_ignored_file_of_the_user_s(repo):
    write_files(repo, {".gitignore": "local.cfg\n", "local.cfg": "Mine."})
    won = await win(repo, "echo new > local.cfg; git add -f local.cfg")
    with pytest.raises(UserError, match=r"adds local\.cfg"):
        cli("export", won.run, "--branch", "won", "--as-scored")
    (repo / "local.cfg").unlink()
    apply_best(won, repo)
    cli("export", won.run, "--branch", "won", "--as-scored")
    assert git(repo, "show", "won:local.cfg") == b"new\n"


async def test_a_branch_has_the_uncommitted_files_that_the_winner_was_scored_with(repo):
    write_files(repo, {"helper.py": "FAST = 1\n", "util.py": "x = 2\n"})
    won = await win(repo, "echo 'import helper' >> lib.py")
    told = cli("export", won.run, "--branch", "won", "--as-scored").stderr
    assert "uncommitted work, which was scored with it: helper.py, util.py." in told
    assert git(repo, "show", "won:helper.py", "won:util.py") == b"FAST = 1\nx = 2\n"
    assert git(repo, "diff", "--name-only", "won^", "won") == b"cost\nlib.py\n"


async def test_work_that_was_committed_and_then_taken_back_does_not_return(repo):
    edit(repo / "lib.py", "line 1\n", "a mistake\n")
    write_files(repo, {"notes": "untracked"})
    won = await win(repo, "true")
    git(repo, "commit", "-am", "Make a mistake")
    git(repo, "revert", "HEAD")
    cli("export", won.run, "--branch", "won", "--as-scored")
    (repo / "notes").unlink()
    git(repo, "merge", "won")
    assert (repo / "lib.py").read_text() == LINES


async def test_a_branch_that_would_bring_back_a_deleted_file_is_refused(repo):
    write_files(repo, {"old.py": ""})
    won = await win(repo, "true")
    edit(repo / "lib.py", "line 1\n", "other work\n")
    commit_all(repo)
    git(repo, "rm", "old.py")
    commit_all(repo)
    with pytest.raises(UserError, match=r"in old\.py, which a later commit took back"):
        cli("export", won.run, "--branch", "won", "--as-scored")


@pytest.mark.parametrize(
    ("uncommitted", "removal", "module"),
    [
        ({"helper.py": "y = 1\n"}, "clean --force", "helper"),
        ({"util.py": "y = 1\n"}, "stash", "util"),
        ({}, "rm util.py", "util"),
    ],
)
async def test_a_patch_is_refused_if_a_file_that_it_uses_is_gone(
    repo, uncommitted, removal, module
):
    write_files(repo, uncommitted)
    won = await win(repo, f"echo 'from {module} import y' >> lib.py")
    git(repo, *removal.split())
    with pytest.raises(UserError, match=f"needs {module}.py"):
        cli("export", won.run, "--best")


async def test_a_file_that_the_winner_does_not_use_may_go(repo):
    write_files(repo, {"scratch.txt": "notes"})
    won = await win(repo, "echo 'scratch = 1' >> lib.py")
    (repo / "scratch.txt").unlink()
    apply_best(won, repo)
    assert (repo / "cost").read_text() == "4\n"


@pytest.mark.parametrize("change", ["amended", "no origin", "no snapshot"])
async def test_without_the_race_s_commit_the_winner_is_merged_into_head(repo, change):
    won = await win(repo, "sed -i 's/^line 5/faster/' lib.py")
    edit(repo / "lib.py", "line 12", "a fix")
    git(repo, "commit", "-am", "Fix", *(["--amend"] if change == "amended" else []))
    if change == "no origin":
        (won.run / "task/origin.json").unlink()
    elif change == "no snapshot":
        shutil.rmtree(won.run / "task")
    cli("export", won.run, "--branch", "won", "--as-scored")
    git(repo, "merge", "--ff-only", "won")
    both = LINES.replace("line 5", "faster").replace("line 12", "a fix")
    assert (repo / "lib.py").read_text() == both


async def test_a_merge_into_head_is_refused_if_head_lacks_a_needed_file(repo):
    write_files(repo, {"helper.py": "y = 1\n"})
    won = await win(repo, "echo 'import helper' >> lib.py")
    git(repo, "commit", "--amend", "-m", "Reworded")
    with pytest.raises(UserError, match=r"needs helper\.py"):
        cli("export", won.run, "--branch", "won", "--as-scored")


def with_attributes(repo, attributes, files):
    """Commit the files, and have git write them anew, as it does on a checkout."""
    (repo / ".gitattributes").write_text(attributes)
    for name, content in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_bytes(content)
    commit_all(repo)
    for name in files:
        (repo / name).unlink()
    git(repo, "checkout", ".")


@pytest.mark.parametrize(
    ("attributes", "content", "command"),
    [
        ("text eol=crlf", b"a\nb\n", r"printf 'c\r\n' | tee -a a.x > new.x"),
        ("ident", b"$Id$\na\n", "sed -i 's/$Id.*/plain/' a.x"),
        ("filter=rot", b"hello\n", "echo world | tee -a a.x > new.x"),
        ("-diff", b"a\n", "echo b | tee -a a.x > new.x"),
        ("working-tree-encoding=UTF-16LE", b"a\0\n\0", r"printf 'b\0\n\0' >> a.x"),
    ],
)
async def test_exports_work_whatever_git_does_on_checkout(repo, attributes, content, command):
    for way in ("clean", "smudge"):
        git(repo, "config", f"filter.rot.{way}", "tr a-z n-za-m")
    with_attributes(repo, f"*.x {attributes}\n", {"a.x": content})
    won = await win(repo, command)
    assert_every_export_gives(tree_of(won.copy), won, repo)


async def test_a_file_that_was_committed_with_crlf_keeps_it(repo):
    (repo / "a.bat").write_bytes(b"a\r\nb\r\n")
    commit_all(repo)
    with_attributes(repo, "* text=auto\n", {})
    won = await win(repo, r"printf 'c\r\n' >> a.bat")
    assert_every_export_gives(tree_of(won.copy), won, repo)


async def test_files_in_lfs_are_changed_and_moved_and_the_patch_verifies(repo, tmp_path):
    need(shutil.which("git-lfs"), "Install git-lfs.")
    git(repo, "lfs", "install", "--local")
    files = {"a.bin": noise(1), "b.bin": noise(2), "c.bin": b"text\n"}
    with_attributes(repo, "*.bin filter=lfs diff=lfs merge=lfs -text\n", files)
    won = await win(repo, "echo more | tee -a a.bin >> c.bin; mkdir d; git mv b.bin d")
    (tmp_path / "best.patch").write_bytes(cli("export", won.run, "--best").stdout_bytes)
    verdict = cli("verify", repo, tmp_path / "best.patch", "--score", "wc -c < a.bin", "--json")
    assert '"score": 3006' in verdict.stdout
    assert_every_export_gives(tree_of(won.copy), won, repo)
    assert git(repo, "show", "won:d/b.bin").startswith(b"version https://git-lfs")


@pytest.mark.parametrize("command", ["true", "echo 2 | tee sub/a sub/deep/new > sub/deep/b"])
async def test_a_winner_may_change_submodules(repo, tmp_path, command):
    deep = write_repository(tmp_path / "deep", {"b": "1\n"})
    inner = write_repository(tmp_path / "inner", {"a": "1\n"})
    for outer, added, name in ((inner, deep, "deep"), (repo, inner, "sub")):
        git(outer, *FROM_FOLDERS, "submodule", "add", added, name)
        commit_all(outer)
    git(repo, *FROM_FOLDERS, "submodule", "update", "--init", "--recursive")
    won = await win(repo, command)
    git(repo / "sub", "branch", "taken")
    if command != "true":
        with pytest.raises(UserError, match="another name"):
            cli("export", won.run, "--branch", "taken", "--as-scored")
        assert git(repo / "sub/deep", "branch", "--list", "taken") == b""
    assert_every_export_gives(tree_of(won.copy), won, repo)
    assert git(repo, "ls-tree", "won", "sub").startswith(b"160000")


async def test_binary_files_move_and_one_that_the_agent_made_stays_out(repo):
    for number, name in enumerate(("logo.png", "icon.ico", "font.ttf")):
        (repo / name).write_bytes(noise(number))
    commit_all(repo)
    moves = "mkdir assets; git mv logo.png assets; cp font.ttf assets"
    redrawn = r"rm icon.ico; printf '\0new' > assets/icon.ico"
    won = await win(repo, rf"{moves}; {redrawn}; printf '\0junk' > a.out")
    assert "Left out, as new binary files: a.out." in won.race.results()[1]
    (won.copy / "a.out").unlink()
    assert_every_export_gives(tree_of(won.copy), won, repo)


async def test_nested_repositories_and_forced_files_are_in_the_patch(repo):
    write_files(repo, {".gitignore": "*.gen\n*.pyc\n"})
    commit_all(repo)
    nested = (
        "git init -q a; git init -q a/b; git init -q empty; echo 1 > a/x; echo 2 > a/b/y;"
        "git -C a/b add y; git -C a/b commit -qm y; rm util.py; git init -q util.py; : > util.py/z"
    )
    forced = "echo 3 | tee table.gen junk.gen > x.pyc; git add -f table.gen x.pyc"
    won = await win(repo, f"{nested}; {forced}")
    assert "Left out, as files that no patch may add: x.pyc." in won.race.results()[1]
    expected = tree_of(won.copy)
    del expected["junk.gen"], expected["x.pyc"]
    assert {"a/x", "a/b/y", "util.py/z", "table.gen"} <= expected.keys()
    assert_every_export_gives(expected, won, repo)


def random_edits(chance, names, count):
    """Shell commands. A file's suffix says what git does to it, so edits keep to that."""
    commands = []
    for number in range(count):
        name = chance.choice(sorted(names))
        suffix = name.rpartition(".")[2]
        folder = chance.choice([".", "d", "d/e f", "é", "-x", "[a]*"])
        new = f"{folder}/{chance.choice(ODD_NAMES)}{chance.getrandbits(24)}.{suffix}"
        old, fresh, parent = (shlex.quote(f"./{each}") for each in (name, new, folder))
        line = f"v{number}" + {"win": r"\r\n", "bin": r"\0", "raw": r"\r"}.get(suffix, r"\n")
        kind = chance.choice(
            ["append", "rewrite", "move", "copy", "delete", "mode", "link", "init"]
        )
        commands.append(f"mkdir -p {parent}")
        commands.append(
            {
                "append": f"printf '{line}' >> {old}",
                "rewrite": f"printf '{line}' > {old}",
                "move": f"mv {old} {fresh}",
                "copy": f"cp {old} {fresh}" if suffix != "bin" else "true",
                "delete": f"rm {old}",
                "mode": f"chmod +x {old}",
                "link": f"ln -s nowhere {fresh}.link",
                "init": f"git init -q {parent}" if folder != "." else "true",
            }[kind]
        )
        if kind in ("move", "delete"):
            names.remove(name)
        if kind == "move":
            names.add(new)
    return commands


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEAMRACE_EXPORT_SEEDS", 4))))
async def test_random_edits_and_then_any_export_give_the_same_tree(repo, seed):
    chance = random.Random(seed)
    for way in ("clean", "smudge"):
        git(repo, "config", f"filter.rot.{way}", "tr a-z n-za-m")
    contents = {"txt": b"a\nb", "raw": b"a\r\nb\n", "win": b"a\nb\n", "rot": b"a\n"}
    files = {f"{p}f.{suffix}": text for suffix, text in contents.items() for p in ("", "d/", "é/")}
    files |= {f"{number}.bin": noise(number) for number in range(4)}
    with_attributes(repo, "*.win text eol=crlf\n*.rot filter=rot\n", files)
    names = set(files)
    uncommitted = [each for each in random_edits(chance, names, 3) if "git init" not in each]
    subprocess.run(["bash", "-ec", "\n".join(uncommitted)], cwd=repo, check=True)
    edits = "\n".join(random_edits(chance, names, 12))
    won = await win(repo, f"set -e\n{edits}\necho done")
    assert won.race.results()[0] == "done"
    assert_every_export_gives(tree_of(won.copy), won, repo)


KILLED_WHILE_WRITING = """
import os, signal, sys, pathlib
from teamrace.engine.client.whole_folder import whole_folder
with whole_folder(pathlib.Path(sys.argv[1])) as draft:
    (draft / "first").write_text("half")
    os.killpg(0, signal.SIGKILL)
"""


@pytest.mark.parametrize("target", ["out", "."])
def test_a_folder_whose_writer_is_killed_leaves_nothing(tmp_path, target):
    (place := tmp_path / "place").mkdir()
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, target]
    # The cleaner holds the output open, so this also waits for it.
    result = subprocess.run(command, cwd=place, start_new_session=True, capture_output=True)
    assert result.returncode == -signal.SIGKILL
    assert os.listdir(place) == []


async def test_files_go_into_the_working_folder_and_a_failure_leaves_none(
    repo, tmp_path, monkeypatch
):
    won = await win(repo, "true")
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    cli("export", won.run, "--files", ".")
    assert sorted(os.listdir()) == ["cost", "lib.py", "util.py"]
    (won.run / "task/tree/cost").unlink()
    before = os.listdir(tmp_path)
    with pytest.raises(UserError, match="cost"):
        cli("export", won.run, "--files", tmp_path / "out")
    assert os.listdir(tmp_path) == before
