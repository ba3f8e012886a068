import json
import os
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from support import winners
from support.processes import TEAMRACE
from support.scripted import Race, call, steps
from support.tasks import write_repository, write_task
from teamrace.engine.record.run_folder import RunFolder
from teamrace.verifiers.common.app_folders import made_once, runs_folder
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.usefixtures("fresh_home")

HOSTILE = "<script>alert(1)</script><img src=x onerror=y>"


def cli(*words):
    return winners.cli(*words).stdout


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True)


async def named(tmp_path, name):
    race = Race(tmp_path, steps("Nothing."), agent_turns=1)
    race.folder = RunFolder(runs_folder() / name)
    return (await race).folder


@pytest.fixture
async def raced(tmp_path):
    """Each team overwrites the program that made its best."""

    def script(speaker, turn, request):
        return [
            call("write_file", path="src/solve.py", content=f"team = {speaker.team}")
            + call("forum_post", title=HOSTILE, body=HOSTILE)
            + call("submit", answer={"value": HOSTILE}),
            HOSTILE + call("submit", answer={"value": speaker.team, "text": HOSTILE}),
            call("write_file", path="src/solve.py", content="later")
            + call("shell", command="echo broken 17; exit 3"),
        ][turn]

    scorer = (
        "def score(answer):\n"
        "    if 'text' not in answer:\n"
        "        return 'Not ' + answer['value']\n"
        "    fields = {answer['text']: [[0, 1]]}\n"
        "    return answer['value'], '', {'text': answer['text'], 'fields': fields}\n"
    )
    task = write_task(tmp_path, scorer)
    return await Race(tmp_path, script, task=task, teams=2, team_size=2, agent_turns=3)


@pytest.mark.slow
async def test_any_team_s_best_and_the_files_that_made_it_are_exported(raced, tmp_path):
    assert json.loads(cli("export", "--best", "--team", 1))["value"] == 1
    cli("export", raced.folder.path, "--files", tmp_path / "out")
    assert (tmp_path / "out/src/solve.py").read_text() == "team = 2"
    assert json.loads(next(tmp_path.glob("out/submitted-*")).read_text())["value"] == 2
    with pytest.raises(UserError, match="not an empty folder"):
        cli("export", "--files", tmp_path / "out")
    with pytest.raises(UserError, match="no team 3"):
        cli("export", "--best", "--team", 3)


@pytest.mark.slow
async def test_the_story_is_one_page_on_which_a_model_s_text_stays_text(raced):
    class Page(HTMLParser):
        tags, attributes, text = set(), set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.attributes |= dict(attributes).keys()

        def handle_data(self, data):
            self.text += data

    (page := Page()).feed(cli("export", "--story"))
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    for expected in (
        "team 2 won with 2",
        "Team 2 is 1 ahead of team 1",
        f"2 invalid answers: Not {HOSTILE}",
        "2 failed calls: broken 17 (it exited with code 3)",
        f"a1: {HOSTILE}",
    ):
        assert expected in page.text


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_an_old_run_has_a_story_and_gives_its_answer_as_its_files(stored, tmp_path):
    subprocess.run(["cp", "-r", Path(__file__).parents[2] / "stored" / stored, tmp_path / "run"])
    assert "won with 4" in cli("export", tmp_path / "run", "--story")
    cli("export", tmp_path / "run", "--files", tmp_path / "out")
    (file,) = (tmp_path / "out").iterdir()
    assert file.read_text() == cli("export", tmp_path / "run", "--best")


@pytest.mark.slow
@pytest.mark.parametrize("uncommitted", [False, True])
async def test_a_patch_goes_on_a_new_branch_and_nothing_else_changes(tmp_path, uncommitted):
    repo = Path(write_repository(tmp_path, {"cost": "10\n", "other": "x"}))
    git(repo, "add", ".")
    git(repo, "-c", "user.name=n", "-c", "user.email=e", "commit", "--allow-empty", "-m", "Start")
    if uncommitted:
        (repo / "cost").write_text("9\n")
    replies = steps(call("write_file", path="cost", content="4\n"), call("submit", path="."))
    settings = {"goal": "Spend less", "score": "cat cost", "minimize": True, "agent_turns": 2}
    await Race(tmp_path, replies, task=str(repo), **settings)
    before = git(repo, "status", "--short", "--branch"), (repo / "cost").read_text()
    cli("export", "--branch", "cheaper")
    assert (git(repo, "status", "--short", "--branch"), (repo / "cost").read_text()) == before
    assert git(repo, "show", "cheaper:cost", "cheaper:other") == "4\nx"
    subjects = git(repo, "log", "--format=%s", "HEAD..cheaper").splitlines()
    assert (subjects[0], len(subjects)) == ("Spend less", 1 + uncommitted)
    for name in ("cheaper", "-D", "a..b"):
        with pytest.raises(UserError, match="another name"):
            cli("export", f"--branch={name}")
    cli("export", "--files", repo / "inside")
    assert (repo / "inside/cost").read_text() == "4\n"


@pytest.mark.slow
async def test_a_run_is_found_by_the_start_of_its_name(tmp_path):
    runs = [await named(tmp_path, name) for name in ("labs-1", "labs-10", "other")]
    assert [RunFolder.find(start) for start in ("labs-1", "labs-10", "o")] == runs
    with pytest.raises(UserError, match="2 runs begin with"):
        RunFolder.find("la")
    assert [run["name"] for run in json.loads(cli("runs", "OTH", "finished", "--json"))] == [
        "other"
    ]


@pytest.mark.slow
async def test_a_run_is_renamed_and_deleted_and_the_user_s_files_stay(tmp_path):
    await named(tmp_path, "taken")
    race = await Race(tmp_path, steps("Nothing."), agent_turns=1)
    for bad in ("../up", ".hidden"):
        with pytest.raises(UserError, match="cannot be named"):
            cli("rename", race.folder.path, bad)
    cli("rename", race.folder.path, "night")
    assert RunFolder.find("night").state().status == "finished"
    (tmp_path / "night/notes.txt").write_text("Mine.")
    with pytest.raises(UserError, match="--yes"):
        cli("delete", "night")
    cli("delete", "night", "taken", "--yes")
    assert os.listdir(tmp_path / "night") == ["notes.txt"]
    assert not os.listdir(runs_folder())


async def test_nothing_is_removed_or_renamed_under_a_live_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path / "own"))
    folder = await named(tmp_path, "live")
    copy = made_once("tasks", "a task", lambda place: (place / "file").write_text("x"))
    with open(folder.lock()):
        for words in (["delete", "live", "--yes"], ["rename", "live", "x"], ["prune", "--yes"]):
            with pytest.raises(UserError, match="is running"):
                cli(*words)
    cli("prune", "--yes")
    assert not copy.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [("run cir", "circle-packing"), ("attach ni", "night"), ("run --model ti", "tiny")],
)
async def test_a_shell_completes_tasks_runs_and_models(tmp_path, line, expected):
    await named(tmp_path, "night")
    asked = {"COMP_WORDS": f"teamrace {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    variables = os.environ | asked | {"_TEAMRACE_COMPLETE": "bash_complete"}
    assert subprocess.check_output([TEAMRACE], env=variables, text=True) == f"plain,{expected}\n"


def test_help_has_headings_and_leaves_out_what_does_not_apply():
    assert all(text in cli("run", "--help") for text in ("Budget:\n", "--goal", "--loaded"))
    narrowed = cli("run", "labs", "--server", "x", "--help")
    assert "--server-timeout" in narrowed
    assert "--goal" not in narrowed
    assert "--loaded" not in narrowed
    assert "--time " not in cli("demo", "--help")
    assert "--time " in cli("demo", "--live", "--help")
