"""Races on Ray. `run_offline` runs one by its name."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from support import kills
from support.cluster import LocalCluster
from support.mock_server import mock_server, tool_call
from support.processes import TEAMRACE, is_alive, teamrace, wait_until
from support.tasks import write_repository, write_task
from teamrace.engine.record.run_folder import RunFolder

# A kernel without Landlock, as its system call tells.
NO_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
libc.prctl(38, 1, 0, 0, 0)
assert not libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


@contextlib.contextmanager
def engine(*arguments):
    with subprocess.Popen(
        [TEAMRACE, *map(str, arguments), "--json"], stdout=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def a_node_dies_and_another_joins(folder):
    (shared := folder / "here").mkdir()
    task, run, turns = (
        write_task(shared, files={"starter/edits.txt": "|"}),
        RunFolder(shared / "run"),
        12,
    )
    script = kills.script_for(turns)

    def slow_script(body):
        time.sleep(0.3)
        return script(body)

    with LocalCluster(folder) as cluster, mock_server(slow_script) as server:
        for name in ("first", "second"):
            cluster.add_worker(name, hidden=[shared])
        flags = ["--server", server.url, "--ray", cluster.address, "--node-teams", 1, "--seed", 1]
        flags += ["--teams", 2, "--team-size", 2, "--agent-turns", turns, "--out", run.path]
        with engine("run", task, *flags) as process:
            wait_until(
                lambda: (
                    run.log_file.exists()
                    and all(a.best for t in run.state().teams for a in t.agents)
                )
            )
            nodes = {team.node for team in run.state().teams}
            cluster.kill("first")
            cluster.add_worker(
                "unsafe", hidden=[shared], prefix=[sys.executable, "-c", NO_LANDLOCK]
            )
            wait_until(lambda: any("no sandbox" in text for text in run.state().notices))
            cluster.add_worker("third", hidden=[shared])
            summary = json.loads(process.communicate(timeout=120)[0])
    assert (summary["status"], summary["usage"]["turns"], len(nodes)) == ("finished", 4 * turns, 2)
    with run.open_log() as log:
        events = list(log.events())
    kills.audit_log(run, events)
    kills.audit_transcripts(events, server.bodies)
    assert sum(event.type == "team_placed" for event in events) == 3
    assert sum("last valid submission" in getattr(event, "text", "") for event in events) == 2
    assert len(list(folder.glob("*/runs/.cluster/*/teams/*/agents/*/answer.json"))) == 2
    assert not list((folder / "unsafe").glob("runs/.cluster"))
    assert not list(run.path.glob("teams/*/agents"))


def a_waiting_team_gets_a_node_that_joins(folder):
    (here := folder / "here").mkdir()
    repo, run = write_repository(here, {"cost": "10"}), RunFolder(here / "run")

    def script(body):
        time.sleep(0.3)
        is_first = len(body["messages"]) == 2
        return (
            tool_call("shell", command="echo 4 > cost")
            if is_first
            else tool_call("submit", path=".")
        )

    with LocalCluster(folder) as cluster, mock_server(script) as server:
        cluster.add_worker("first", hidden=[here])
        flags = [
            "--server",
            server.url,
            "--ray",
            cluster.address,
            "--node-teams",
            1,
            "--out",
            run.path,
        ]
        flags += [
            "--goal",
            "g",
            "--score",
            "cat cost",
            "--minimize",
            "--teams",
            2,
            "--team-size",
            1,
        ]
        with engine("run", repo, *flags) as process:
            wait_until(lambda: run.log_file.exists() and run.state().best)
            assert [bool(team.node) for team in run.state().teams] == [True, False]
            cluster.add_worker("second", hidden=[here])
            wait_until(lambda: all(team.best for team in run.state().teams))
            process.terminate()
            summary = json.loads(process.communicate(timeout=60)[0])
    assert summary["status"] == "stopped"
    assert len({team["node"] for team in summary["teams"]}) == 2


def codex_races_on_a_node(folder):
    command = """echo '{"value": 4}' > a.json; submit a.json"""
    script = lambda body: tool_call("exec_command", cmd=command)  # noqa: E731
    with LocalCluster(folder) as cluster, mock_server(script) as server:
        cluster.add_worker("first")
        flags = ["--server", server.url, "--ray", cluster.address, "--out", folder / "run"]
        flags += ["--harness", "codex", "--teams", 1, "--team-size", 2, "--agent-turns", 2]
        summary = json.loads(teamrace("run", write_task(folder), *flags, "--json").stdout)
    assert (summary["best"]["score"], summary["usage"]["turns"]) == (4, 4)
    assert summary["teams"][0]["node"]


def a_node_gives_a_task_what_was_allowed(folder):
    rules = 'goal = "max"\nfloor = 0\nenv = "CHOSEN"\nsetup = "echo $CHOSEN > made"'
    task = write_task(folder, "def score(answer):\n    return int(open('made').read())", rules)
    script = lambda body: tool_call("submit", answer={"value": 1})  # noqa: E731
    with LocalCluster(folder) as cluster, mock_server(script) as server:
        cluster.add_worker("first")
        flags = ["--server", server.url, "--ray", cluster.address, "--out", folder / "run"]
        flags += ["--teams", 1, "--team-size", 1, "--agent-turns", 1, "--trust", "--json"]
        raced = teamrace("run", task, *flags, env=os.environ | {"CHOSEN": "7"})
    assert json.loads(raced.stdout)["best"]["score"] == 7


def each_gpu_holds_one_model(folder):
    """Ray takes a node's word for how many GPUs it has. The models then run on the CPU."""
    run = RunFolder(folder / "run")
    with LocalCluster(folder) as cluster:
        cluster.add_worker("cards", "--num-gpus=2")
        cluster.add_worker("plain")
        flags = ["--param", "n=6", "--model", "tiny", "--ray", cluster.address, "--out", run.path]
        with engine("run", "labs", "--teams", 4, "--team-size", 1, *flags) as process:
            wait_until(
                lambda: run.log_file.exists() and all(t.spent.turns for t in run.state().teams), 200
            )
            models = [
                child
                for node in cluster.nodes.values()
                for child in node.children(recursive=True)
                if "teamrace.engine.models.local.worker" in command_of(child)
            ]
            assert sorted(model.environ()["CUDA_VISIBLE_DEVICES"] for model in models) == ["0", "1"]
            assert sorted(team.node[-2:] for team in run.state().teams) == ["/1", "/1", "/2", "/2"]
            process.kill()
            wait_until(lambda: not any(is_alive(model.pid) for model in models))


def the_head_dies(folder):
    run = RunFolder(folder / "run")
    with LocalCluster(folder) as cluster, mock_server(slow_shell) as server:
        cluster.add_worker("first")
        flags = ["--server", server.url, "--ray", cluster.address, "--out", run.path]
        with engine("run", write_task(folder), "--teams", 1, "--team-size", 1, *flags) as process:
            wait_until(lambda: run.log_file.exists() and run.state().spent.turns)
            cluster.kill("head")
            summary = json.loads(process.communicate(timeout=120)[0])
        assert summary["status"] == "failed"
        assert "head has not answered" in summary["reason"]
        turns = summary["usage"]["turns"] + 1
        resumed = teamrace("resume", run.path, "--ray", "off", "--agent-turns", turns, "--json")
    assert json.loads(resumed.stdout)["usage"]["turns"] == turns


def a_local_cluster_ends_with_its_engine(folder):
    run = RunFolder(folder / "run")
    with mock_server(slow_shell) as server:
        flags = ["--server", server.url, "--ray", "local", "--out", run.path]
        with engine("run", write_task(folder), *flags) as process:
            wait_until(lambda: run.log_file.exists() and run.state().spent.turns, 120)
            children = psutil.Process(process.pid).children(recursive=True)
    wait_until(lambda: not any(is_alive(child.pid) for child in children), 30)


def a_port_that_is_not_rays_can_be_left(folder):
    with socket.create_server(("127.0.0.1", 0)) as silent, mock_server(slow_shell) as server:
        flags = ["--server", server.url, "--ray", f"127.0.0.1:{silent.getsockname()[1]}"]
        with engine("run", write_task(folder), *flags, "--out", folder / "run") as process:
            silent.settimeout(60)
            with silent.accept()[0], silent.accept()[0]:  # The second is Ray's own.
                process.terminate()
                assert json.loads(process.communicate(timeout=30)[0])["status"] == "stopped"


def slow_shell(body):
    time.sleep(0.3)
    return tool_call("shell", command=f"echo {len(body['messages'])}")


def command_of(process):
    with contextlib.suppress(psutil.Error):
        return process.cmdline()
    return []


def a_local_cluster_runs_the_real_model_on_loopback_alone(folder):
    run = RunFolder(folder / "run")
    flags = ["--param", "n=6", "--model", "tiny", "--ray", "local", "--out", run.path]
    with engine("compare", "labs", "--agents", 2, "--agent-turns", 1, *flags) as process:
        wait_until(
            lambda: process.poll() is not None or (run.log_file.exists() and run.state().model)
        )
        children = psutil.Process(process.pid).children(recursive=True)
        listening = {
            each.laddr.ip for each in psutil.net_connections("tcp") if each.status == "LISTEN"
        }
        summary = json.loads(process.communicate(timeout=200)[0])
    assert summary["status"] == "finished", summary
    assert summary["best"]["score"] > 0, summary
    assert listening, listening
    assert all(address.endswith("127.0.0.1") for address in listening), listening
    wait_until(lambda: not any(is_alive(child.pid) for child in children), 30)
    resumed = json.loads(
        teamrace("resume", run.path, "--agent-turns", 2, "--ray", "off", "--json").stdout
    )
    assert resumed["usage"]["turns"] == 8
    assert "moved" not in teamrace("export", run.path, "--events").stdout


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
