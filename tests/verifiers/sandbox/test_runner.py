import asyncio
import contextlib
import select
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import teamrace.verifiers
from support.processes import wait_until
from support.scripted import until
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.availability import require_sandbox
from teamrace.verifiers.sandbox.isolation import namespaces_work
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Grants, Sandbox

OPTIMISE = (
    "from scipy.optimize import minimize; "
    "print(round(minimize(lambda x: (x[0] - 3) ** 2, [0], method='SLSQP').x[0], 3))"
)


@pytest.fixture
def folder(tmp_path, isolated):
    (tmp_path / "agent").mkdir()
    return tmp_path / "agent"


async def shell(folder, command, confined=True, **limits):
    return await Sandbox(confined=confined).run(["bash", "-c", command], folder, Limits(**limits))


async def test_the_trial_command_passes_here_and_notices_an_open_sandbox(monkeypatch):
    await require_sandbox()
    monkeypatch.setitem(Sandbox.__init__.__kwdefaults__, "confined", False)
    with pytest.raises(Exception, match="leave its folder"):
        await require_sandbox()


async def test_a_scipy_optimiser_runs(folder):
    assert (await shell(folder, f'python -c "{OPTIMISE}"')).output == "3.0\n"


@pytest.mark.parametrize(("gpu", "seen"), [(True, "1"), (False, "")])
async def test_a_command_with_the_gpu_keeps_to_the_chosen_card(folder, monkeypatch, gpu, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    command = ["bash", "-c", "echo -n $CUDA_VISIBLE_DEVICES"]
    assert (await Sandbox(grants=Grants(gpu=gpu)).run(command, folder, Limits())).output == seen


async def test_output_and_the_exit_code_come_back(folder):
    result = await shell(folder, "echo out; echo err >&2; echo kept > file; exit 3")
    assert (result.output, result.exit_code) == ("out\nerr\n", 3)
    assert (folder / "file").read_text() == "kept\n"


@pytest.mark.parametrize("confined", [True, False])
@pytest.mark.parametrize(
    "command",
    [
        "cat ../secret",
        "cat OUT/secret",
        "ls OUT | grep secret",
        "echo x > ../new",
        "truncate -c -s 0 OUT/secret; test -e OUT/secret -a ! -s OUT/secret",
        "rm OUT/secret",
        "ln OUT/secret copy",
        "ln -s OUT/secret link && cat link",
        "mv OUT/secret .",
    ],
)
async def test_files_outside_its_folder_are_out_of_reach(folder, command, confined):
    (folder.parent / "secret").write_text("hidden")
    result = await shell(folder, command.replace("OUT", str(folder.parent)), confined)
    assert result.ok is not confined
    assert not confined or (folder.parent / "secret").read_text() == "hidden"


async def test_teamrace_itself_is_out_of_reach(folder):
    source = Path(teamrace.verifiers.__file__)
    assert not (await shell(folder, f"cat {source}")).ok
    assert "No module" in (await shell(folder, "python -c 'import teamrace'")).output


async def test_no_secret_is_inherited(folder, monkeypatch):
    monkeypatch.setenv("TEAMRACE_API_KEY", "key-123")
    result = await shell(folder, "env; cat /proc/*/environ")
    assert "PATH=" in result.output
    assert "key-123" not in result.output


@pytest.mark.parametrize("confined", [True, False])
@pytest.mark.parametrize("kind", ["tcp", "udp", "unix"])
async def test_there_is_no_network(folder, kind, confined):
    family = socket.AF_UNIX if kind == "unix" else socket.AF_INET
    style = socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM
    with socket.socket(family, style) as ours:
        ours.bind(str(folder.parent / "s") if kind == "unix" else ("127.0.0.1", 0))
        if kind == "tcp":
            ours.listen()
        code = f"import socket; s = socket.socket({int(family)}, {int(style)}); "
        code += f"s.connect({ours.getsockname()!r}); s.send(b'x')"
        await shell(folder, f'python -c "{code}"', confined)
        assert bool(select.select([ours], [], [], 0)[0]) is not confined


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "limits", "named"),
    [
        ("echo so far; sleep 600", {"seconds": 1}, "time limit of 1 s"),
        ("for i in $(seq 40); do sleep 600 & done; wait", {"processes": 8}, "8 processes"),
        ("yes", {"output_mb": 1}, "output limit"),
        ("head -c 20M /dev/zero > big", {"disk_mb": 2}, "disk limit"),
        (
            "for i in $(seq 9); do head -c 1M /dev/zero > $i; done; sleep 600",
            {"disk_mb": 2},
            "disk",
        ),
        (
            "for i in 1 2 3 4; do python -c 'x = b\"x\" * 60_000_000; input()' < <(sleep 600) & "
            "done; wait",
            {"memory_mb": 150},
            "memory limit",
        ),
    ],
)
async def test_each_limit_stops_a_command_and_is_named(folder, command, limits, named):
    result = await shell(folder, command, **limits)
    assert not result.ok
    assert named in result.ending
    assert ("so far" in result.output) == ("so far" in command)


async def test_one_large_allocation_fails(folder):
    result = await shell(folder, "python -c 'bytearray(400_000_000)'", memory_mb=200)
    assert not result.ok
    assert "memory" in (result.output + result.ending).lower()


DETACH = "setsid -f sh -c 'touch detached; exec sleep 600'"
LEAVE_A_CHILD = f"{DETACH}; until [ -e detached ]; do sleep 0.01; done"


def processes_in(folder):
    def is_there(pid):
        with contextlib.suppress(OSError):
            return folder.samefile(f"/proc/{pid}/cwd")

    return [pid for pid in psutil.pids() if is_there(pid)]


async def test_a_child_in_a_new_session_ends_with_the_command(folder):
    assert (await shell(folder, LEAVE_A_CHILD)).ok
    assert not processes_in(folder)


async def test_cancelling_ends_the_whole_tree(folder):
    running = asyncio.create_task(shell(folder, f"{LEAVE_A_CHILD}; touch ready; sleep 600"))
    await until((folder / "ready").exists)
    assert processes_in(folder)
    running.cancel()
    await asyncio.wait([running])
    assert not processes_in(folder)


def test_a_killed_owner_leaves_no_command_behind(tmp_path):
    command = f"{LEAVE_A_CHILD}; touch ready; sleep 600"
    owner = (
        "import asyncio, pathlib; from teamrace.verifiers.sandbox.runner import Limits, Sandbox; "
        f"asyncio.run(Sandbox().run(['bash', '-c', {command!r}], pathlib.Path(), Limits()))"
    )
    with subprocess.Popen([sys.executable, "-c", owner], cwd=tmp_path) as process:
        wait_until((tmp_path / "ready").exists)
        assert len(processes_in(tmp_path)) > 2
        process.kill()
    wait_until(lambda: not processes_in(tmp_path))


async def test_a_socket_in_a_granted_folder_is_out_of_reach(folder, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    with socket.socket(socket.AF_UNIX) as ours:
        ours.bind(str(shared / "s"))
        ours.listen()
        code = f"import socket; socket.socket(1).connect('{shared}/s')"
        sandbox = Sandbox(grants=Grants(readable=(shared,)))
        assert not (await sandbox.run(["python", "-c", code], folder, Limits())).ok


async def test_a_program_can_start_another_as_rust_does(folder):
    code = "import socket; socket.socketpair(type=socket.SOCK_SEQPACKET)"
    assert (await shell(folder, f"python -c '{code}'")).ok


async def test_a_hidden_folder_inside_a_readable_one_stays_hidden(folder, tmp_path, monkeypatch):
    shared = tmp_path / "system"
    (shared / "runs").mkdir(parents=True)
    (shared / "runs" / "log").write_text("hidden")
    (shared / "library").write_text("open")
    runner = sys.modules[Sandbox.__module__]
    monkeypatch.setattr(runner, "SYSTEM_PATHS", (*runner.SYSTEM_PATHS, shared))
    command = ["cat", f"{shared}/library", f"{shared}/runs/log"]
    result = await Sandbox(hidden=[shared / "runs"]).run(command, folder, Limits())
    assert "open" in result.output
    assert "hidden" not in result.output.replace(str(shared), "")


async def test_a_cache_that_cannot_be_written_is_no_reason_to_drop_the_sandbox(
    tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path / "file"))
    uncached = namespaces_work.__wrapped__
    monkeypatch.setattr("teamrace.verifiers.sandbox.runner.namespaces_work", uncached)
    with pytest.raises(UserError, match=r"does not start.*TEAMRACE_HOME") as refusal:
        await require_sandbox()
    assert "--no-sandbox" not in str(refusal.value)
