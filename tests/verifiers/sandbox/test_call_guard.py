"""A command may change and signal what is its own, and nothing of the user's."""

import os
import stat
import subprocess

import pytest

from teamrace.verifiers.sandbox import landlock, runner
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Grants, Sandbox

CHANGES = """
import os, sys
granted, hidden = sys.argv[1:]
os.symlink(hidden, "link")
opened, parent = os.open(granted, os.O_RDONLY), os.open(".", os.O_RDONLY)
attempts = [lambda: os.chmod("../hidden", 0o777, dir_fd=parent)]
for file in (granted, hidden, "link", opened, f"/proc/self/fd/{opened}"):
    attempts += [
        lambda file=file: os.chmod(file, 0o777),
        lambda file=file: os.utime(file, (1, 1)),
        lambda file=file: os.utime(file),
        lambda file=file: os.chown(file, os.getuid(), os.getgid()),
        lambda file=file: os.setxattr(file, "user.mark", b"1"),
        lambda file=file: os.truncate(file, 0),
    ]
for flags in (os.O_RDONLY, os.O_ACCMODE):
    attempts += [lambda flags=flags: os.open(granted, flags | os.O_TRUNC)]
for attempt in attempts:
    try:
        attempt()
    except OSError:
        print("refused")
"""
OWN_WORK = """set -e
mkdir sub; echo 'echo ran' > sub/a; cd sub; chmod 751 a; touch -d @1000 a; cp -p a b; ./b
ln -s a link; touch -h -d @2000 link; chown -h $(id -u) link; tar cf ../all.tar .; cd ..
mkdir out; tar xpf all.tar -C out; git init -q .
python -c 'import shutil; shutil.copytree("out", "copy", symlinks=True)'
"""


@pytest.fixture(params=[None, 2], ids=["this kernel", "an old Landlock"])
def folder(request, tmp_path, isolated, monkeypatch):
    if request.param:
        monkeypatch.setattr(landlock, "version", lambda: request.param)
    (tmp_path / "agent").mkdir()
    return tmp_path / "agent"


async def test_the_users_files_keep_their_mode_owner_times_and_length(folder, tmp_path):
    files = [tmp_path / "granted", tmp_path / "hidden"]
    for file in files:
        file.write_text("mine")
    before = [file.stat().st_ctime_ns for file in files]
    sandbox = Sandbox(grants=Grants(readable=(files[0],)))
    result = await sandbox.run(["python", "-c", CHANGES, *map(str, files)], folder, Limits())
    assert result.output == "refused\n" * 33
    assert [file.stat().st_ctime_ns for file in files] == before


async def test_a_command_sets_the_mode_and_times_of_its_own_files(folder):
    result = await Sandbox().run(["bash", "-c", OWN_WORK], folder, Limits())
    assert result.output == "ran\n"
    assert result.ok
    copied = (folder / "copy/b").stat()
    assert (stat.S_IMODE(copied.st_mode), copied.st_mtime) == (0o751, 1000)
    assert (folder / "copy/link").lstat().st_mtime == 2000


async def test_only_its_own_processes_can_be_signalled(folder):
    own = "sleep 60 & kill $!; wait $!; echo $?; set -m; sleep 60 & kill -- -$!; wait $!; echo $?"
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as outside:
        script = f"exec 2> errors; kill {outside.pid}; kill -- -{outside.pid}; {own}"
        result = await Sandbox().run(["bash", "-c", script], folder, Limits())
        was_spared = outside.poll() is None
        outside.kill()
    assert was_spared
    assert result.output == "143\n143\n"


async def test_a_folder_whose_name_only_starts_alike_is_not_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "namespaces_work", lambda: False)
    for name in ("1", "10"):
        (tmp_path / name).mkdir(0o700)
    await Sandbox().run(["chmod", "750", ".", "../10"], tmp_path / "1", Limits())
    assert stat.S_IMODE(os.stat(tmp_path / "1").st_mode) == 0o750
    assert stat.S_IMODE(os.stat(tmp_path / "10").st_mode) == 0o700
