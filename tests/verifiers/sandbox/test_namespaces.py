"""With namespaces, a command has a small machine of its own, and can reach nothing by it."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from support.processes import TEAMRACE
from support.scripted import until
from teamrace.verifiers.sandbox import isolation
from teamrace.verifiers.sandbox.isolation import WORKSPACE
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Grants, Sandbox

pytestmark = pytest.mark.usefixtures("with_namespaces")

SMALL_MACHINE = """
import http.server, multiprocessing.pool, os, pty, socket, threading, urllib.request
if __name__ == "__main__":
    for method in ("fork", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    with multiprocessing.Manager() as manager, multiprocessing.pool.ThreadPool(2):
        assert manager.list([1])[0] == 1
    server = http.server.HTTPServer(("localhost", 8000), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen("http://127.0.0.1:8000/try.py").status == 200
    assert socket.gethostbyname(socket.gethostname()) and os.ttyname(pty.openpty()[1])
    print(open("/proc/self/stat").read().split()[0], os.getcwd(), file=open("/dev/stdout", "w"))
"""


@pytest.fixture
def folders(tmp_path):
    for name in ("one", "two", "shared"):
        (tmp_path / name).mkdir()
    return tmp_path / "one", tmp_path / "two"


async def shell(folder, command, **grants):
    return await Sandbox(grants=Grants(**grants)).run(["bash", "-c", command], folder, Limits())


async def test_pools_loopback_terminals_and_proc_work_for_two_agents_at_once(folders):
    for folder in folders:
        (folder / "try.py").write_text(SMALL_MACHINE)
    for result in await asyncio.gather(
        *(shell(each, "exec python try.py 2>log") for each in folders)
    ):
        assert result.output == f"2 {WORKSPACE}\n", (folders[0] / "log").read_text()


async def test_tmp_lasts_between_an_agent_s_commands_and_file_tools_know_its_paths(folders):
    await shell(folders[0], "echo kept > /tmp/note; echo own > file")
    assert (await shell(folders[0], "cat /tmp/note")).output == "kept\n"
    files = Sandbox().files_of(folders[0])
    assert files.read("/tmp/note", 99) + files.read(f"{WORKSPACE}/file", 99) == b"kept\nown\n"


async def test_nothing_of_another_agent_shows_in_tmp_shm_proc_or_on_loopback(folders):
    busy = "touch /tmp/needle /dev/shm/needle; python -um http.server 8123 > up 2>&1 # needle"
    other = asyncio.create_task(shell(folders[0], busy))
    await until(lambda: (folders[0] / "up").exists() and (folders[0] / "up").read_text())
    look = "ls /tmp /dev/shm; cat /proc/[0-9]*/cmdline; echo > /dev/tcp/127.0.0.1/8123"
    seen = (await shell(folders[1], look)).output
    other.cancel()
    await asyncio.wait([other])
    assert "needle" not in seen
    assert "Connection refused" in seen


async def test_a_granted_file_keeps_its_mode_and_times(folders, tmp_path):
    (file := tmp_path / "shared/data").write_text("open")
    before = file.stat()
    command = f"cat {file}; chmod 777 {file}; touch {file}; chmod 0 /dev/null"
    result = await shell(folders[0], command, readable=(file.parent,))
    assert result.output.startswith("open")
    assert result.output.count("Read-only file system") == 3
    assert (file.stat().st_mode, file.stat().st_ctime_ns) == (before.st_mode, before.st_ctime_ns)


async def test_a_process_outside_cannot_be_signalled(folders):
    with subprocess.Popen(["sleep", "60"]) as outside:
        result = await shell(folders[0], f"kill {outside.pid}")
        assert "No such process" in result.output
        assert outside.poll() is None
        outside.kill()


async def test_a_link_in_place_of_tmp_grants_nothing(folders, tmp_path):
    (tmp_path / "shared/secret").write_text("hidden")
    (folders[0] / ".teamrace").mkdir()
    (folders[0] / ".teamrace/tmp").symlink_to(tmp_path / "shared")
    result = await shell(folders[0], "cat /tmp/secret; touch /tmp/new")
    assert "hidden" not in result.output
    assert os.listdir(tmp_path / "shared") == ["secret"]


async def test_a_search_of_the_folder_finds_no_toolchain_and_no_loop(folders, tmp_path):
    (cache := tmp_path / "shared").joinpath("package").write_text("cached")
    sandbox = Sandbox(grants=Grants(readable=(cache,), home_files={".tool/cache": str(cache)}))
    search = f"cat ~/.tool/cache/package; cd {folders[0]} && find -L . -name package"
    result = await sandbox.run(["bash", "-c", search], folders[0], Limits())
    assert result.ok
    assert result.output == "cached"


async def test_the_kernel_s_settings_and_new_namespaces_are_out_of_reach(folders):
    result = await shell(folders[0], "test -w /proc/sys/kernel/core_pattern || unshare -U true")
    assert not result.ok


@pytest.mark.slow
@pytest.mark.parametrize("user", ["--map-root-user", "--map-user=1000 --map-group=1000"])
@pytest.mark.parametrize("allowed", [True, False])
def test_doctor_tries_the_sandbox_as_root_and_as_an_ordinary_user(user, allowed):
    """The test has a user namespace of its own, in which further ones can really be forbidden."""
    further = 99 if allowed else 1
    script = f'echo {further} > /proc/sys/user/max_user_namespaces; exec unshare {user} "$@"'
    command = ["unshare", "--map-root-user", "sh", "-ec", script, "-", TEAMRACE, "doctor", "--json"]
    findings = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    (found,) = [each for each in findings if each["topic"] == "sandbox"]
    assert (found["level"], bool(found["fix"])) == (("ok", False) if allowed else ("warning", True))
    assert found["text"].startswith("Namespaces, Landlock" if allowed else "Landlock")


def test_on_ubuntu_the_fix_is_one_command_that_names_this_python(monkeypatch):
    monkeypatch.setattr(isolation, "_setting", lambda name: "1" * ("apparmor" in name))
    command = isolation.how_to_enable().removeprefix("Run: ")
    assert os.path.realpath(sys.executable) in command
    assert "apparmor_parser" in command
    assert subprocess.run(["sh", "-n", "-c", command]).returncode == 0
