"""A run of each released format still opens, whole. Never regenerate these."""

import functools
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support.processes import teamrace
from teamrace.engine.record.fold import fold
from teamrace.engine.record.run_folder import RunFolder


def test_format_1(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("stored") / "format-1", tmp_path / "moved")
    summary = json.loads(teamrace("attach", run, "--json").stdout)
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 12)
    assert [team["best"] for team in summary["teams"]] == [4, 2]
    verdict = teamrace("verify", "labs", summary["best"]["file"], "--param", "n=8", "--json")
    assert json.loads(verdict.stdout)["score"] == summary["best"]["score"] == 4
    stored = RunFolder(run)
    with stored.open_log() as log:
        events = list(log.events())
    assert len(events) == 59
    assert functools.reduce(fold, events, None) == stored.state()


def test_format_1_resumes_with_its_events_unchanged(tiny, tmp_path):
    run = shutil.copytree(Path(__file__).with_name("stored") / "format-1", tmp_path / "moved")
    before = teamrace("export", run, "--events").stdout
    summary = json.loads(teamrace("resume", run, "--agent-turns", 4, "--json").stdout)
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 16)
    assert teamrace("export", run, "--events").stdout.startswith(before)


@pytest.mark.slow
def test_format_2(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("stored") / "format-2", tmp_path / "moved")
    summary = json.loads(teamrace("attach", run, "--json").stdout)
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 12)
    assert [team["best"] for team in summary["teams"]] == [8 / 3, 4]
    assert teamrace("export", run, "--scores").stdout.split()[1].endswith("helped")
    assert "0 of 8 verdicts changed" in teamrace("rescore", run).stdout
    with RunFolder(run).open_log() as log:
        assert len(list(log.events())) == 110


def test_format_3(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("stored") / "format-3", tmp_path / "moved")
    summary = json.loads(teamrace("attach", run, "--json").stdout)
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 16)
    assert [team["best"] for team in summary["teams"]] == [0.8, 4]
    teamrace("export", run, "--files", tmp_path / "files")
    assert (tmp_path / "files/notes.txt").read_text() == "found\n"
    with RunFolder(run).open_log() as log:
        events = list(log.events())
    assert len(events) == 74
    assert {"job_ended", "machine_used"} <= {event.type for event in events}
    assert [event.files[0].name for event in events if event.type == "post"] == ["notes.txt"] * 4


@pytest.mark.slow
def test_format_4(tmp_path):
    """It is a repository's race, so it holds folders named .git, which only an archive can keep."""
    with tarfile.open(Path(__file__).with_name("stored") / "format-4.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = tmp_path / "format-4"
    summary = json.loads(teamrace("attach", run, "--json").stdout)
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 4)
    assert [team["best"] for team in summary["teams"]] == [60, 75]
    teamrace("export", run, "--files", tmp_path / "files")
    costs = (tmp_path / "files/costs").read_text().split()
    assert [line for line in costs if "=" in line] == ["PARSE=10", "SORT=25", "PRINT=20"]
    stored = RunFolder(run)
    with stored.open_log() as log:
        events = list(log.events())
    assert {"round_started", "trial", "combined"} <= {event.type for event in events}
    assert functools.reduce(fold, events, None) == stored.state()
