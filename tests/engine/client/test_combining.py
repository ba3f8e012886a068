"""From a race's teams to a branch and its description, on a real repository."""

import json
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

import teamrace
from support.screens import showing
from support.scripted import Race, call
from support.tasks import git, write_files, write_repository
from support.winners import cli, commit_all, win
from teamrace.engine.client.combine_run import combine_run
from teamrace.engine.client.markdown_text import block, code, plain
from teamrace.engine.client.run_contents import foreign_paths
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui.app import TeamraceApp
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.usefixtures("fresh_home")

COSTS = "PARSE=40\n# parsing\n#\n#\nSORT=30\n# sorting\n#\n#\nPRINT=20\n# printing\n"
SCORE = ". ./costs; echo $((PARSE + SORT + PRINT))"
HOSTILE = "Ask @octocat, see ![x](http://e.example/a.png) <img src=x> ``` fixes #12 [skip ci]"
WORK = {
    1: "sed -i 's/PARSE=40/PARSE=10/; s/PRINT=20/PRINT=15/' costs; echo tried > NOTES.md",
    2: "sed -i 's/SORT=30/SORT=20/; s/PRINT=20/PRINT=10/; s/# parsing/# slow/' costs",
}


def script(speaker, turn, request):
    if speaker.agent == 2:
        return call("forum_list")
    post = call("forum_post", title="Halve the cost of PRINT", body=HOSTILE)
    return call("shell", command=WORK[speaker.team]) + post + call("submit", path=".")


@pytest.fixture
async def raced(tmp_path):
    repo = write_repository(tmp_path, {"costs": COSTS, "README.md": "Costs\n"})
    settings = {"goal": "Spend less", "score": SCORE, "minimize": True, "check": "sh costs"}
    shape = {"teams": 2, "team_size": 2, "agent_turns": 1}
    race = await Race(tmp_path, script, task=str(repo), **shape, **settings)
    return SimpleNamespace(repo=repo, race=race, run=race.folder.path)


def score_at(repo, commit):
    costs = git(repo, "show", f"{commit}:costs").decode()
    return sum(int(line.partition("=")[2]) for line in costs.splitlines() if "=" in line)


def alive_in(markdown):
    """What a page would link or load, and its text outside code."""
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens += [child for token in tokens for child in token.children or ()]
    kinds = {token.type for token in tokens} & {"link_open", "image", "html_inline", "html_block"}
    return kinds, " ".join(token.content for token in tokens if token.type == "text")


@pytest.mark.slow
async def test_two_teams_gains_end_in_one_branch_and_its_description(raced):
    assert raced.race.state.best.score == 55
    assert teamrace.combine(raced.run, time=0.001).setback == "time"

    # It is stopped after its first comparison, and repeats nothing when it goes on.
    def stop_after_one(step):
        if step.done:
            raced.race.folder.stop_request.touch()

    assert (await combine_run(raced.race.folder, report=stop_after_one)).setback == "stopped"
    assert 0 < len(raced.race.events("trial")) < 4
    result = teamrace.combine(raced.run)
    trials = [(e.sha256, e.rival, e.question) for e in raced.race.events("trial")]
    assert len(trials) == len(set(trials))

    assert (result.score, result.gain.value, result.over_winner.value) == (40, 50, 15)
    assert "PRINT in costs, from team 1: it clashes with team 2's" in "\n".join(result.lines())
    printed = result.as_json()
    assert [change["share"] for change in printed["changes"]] == [0.6, 0.2, 0.2]
    assert teamrace.open_run(raced.run).best.file == result.file
    assert cli("export", raced.run, "--best").stdout_bytes == result.file.read_bytes()
    assert "NOTES.md" in cli("export", raced.run, "--best", "--team", 1).stdout
    assert foreign_paths(raced.race.folder) == []

    text = cli("export", raced.run, "--branch", "less", "--pr").stdout
    assert [score_at(raced.repo, f"less~{back}") for back in (3, 2, 1, 0)] == [90, 60, 50, 40]
    assert git(raced.repo, "diff", "--numstat", "HEAD", "less") == b"3\t3\tcosts\n"
    message = " ".join(git(raced.repo, "log", "-1", "--format=%B", "less").decode().split())
    assert message.startswith("Halve the cost of PRINT Ask @ octocat")
    assert "fixes # 12 (skip ci)" in message
    assert "20% of the branch's" in message
    assert "| 90 | 40 | +50 |" in text
    assert "Ask @octocat" in text
    kinds, prose = alive_in(text)
    assert (kinds, "octocat" in prose, "A model wrote this patch" in prose) == (set(), False, True)

    app = TeamraceApp(raced.race.folder)
    async with app.run_test(size=(100, 40)) as pilot:
        await showing(app, "Combine")
        await pilot.press("r")
        await showing(app, "The combined changes score 40")
        await pilot.press("enter")
        await showing(app, "PARSE in costs, from team 1: 60% of the gain")

    await move_on(raced, json.loads(cli("combine", raced.run, "--json").stdout))


async def move_on(raced, printed):
    """After later commits, the patch is checked and measured on HEAD, whatever is uncommitted."""
    repo = raced.repo
    git(repo, "branch", "-D", "less")
    (repo / "costs").write_text(COSTS.replace("SORT=30", "SORT=20"))
    commit_all(repo)
    write_files(repo, {"README.md": "Unfinished\n", "draft.txt": "Mine\n"})
    with (repo / "costs").open("a") as file:
        file.write("exit 1\n")
    text = cli("export", raced.run, "--branch", "less", "--pr").stdout
    assert git(repo, "rev-parse", "less~2") == git(repo, "rev-parse", "HEAD")
    assert git(repo, "diff", "--numstat", "HEAD", "less") == b"2\t2\tcosts\n"
    assert "| 80 | 40 | +40 |" in text
    git(repo, "checkout", ".")

    verdict = teamrace.verify(repo, printed["file"], score=SCORE, minimize=True)
    assert (verdict.score, verdict.gain.value) == (40, 40)
    settings = {"task": str(repo), "goal": "Less", "score": SCORE, "minimize": True}
    later = Race(repo.parent / "later", lambda *_: "Done.", agent_turns=1, **settings)
    later.earlier = raced.race.folder
    assert (await later).state.best.score == 40

    (repo / "costs").write_text(COSTS.replace("PARSE=40", "PARSE=39"))
    commit_all(repo)
    with pytest.raises(UserError, match="clashes with later work in costs"):
        cli("export", raced.run, "--branch", "again")
    verdict = teamrace.verify(repo, printed["file"], score=SCORE, minimize=True)
    assert "clashes with later work in costs" in verdict.feedback


@pytest.mark.slow
async def test_a_winner_s_branch_lacks_the_files_that_nothing_needed(tmp_path):
    check = "cat lint-*; grep -q 10 cost || test -e marker"
    repo = write_repository(tmp_path, {"cost": "10\n", "lint-a": "", "README.md": "Old\n"})
    command = "touch marker; echo x | tee lint-scratch notes.txt >> README.md"
    won = await win(repo, command, check=check)
    exported = cli("export", won.run, "--branch", "won", "--pr")
    assert git(repo, "diff", "--name-only", "HEAD", "won") == b"cost\nmarker\n"
    assert "do not need them: README.md, lint-scratch, notes.txt." in exported.stderr

    with pytest.raises(UserError, match="has a branch won already"):
        cli("export", won.run, "--branch", "won")

    git(repo, "switch", "won")
    assert cli("export", won.run, "--pr").stdout == exported.stdout
    assert foreign_paths(RunFolder(won.run)) == []
    commands = MarkdownIt().parse(exported.stdout)[-1].content.replace("\\\n", "").splitlines()
    subprocess.run(["bash", "-ec", "\n".join(commands[:-1])], cwd=repo, check=True)
    words = shlex.split(commands[-1])
    assert "+6" in cli("verify", repo, repo / words[3], *words[4:]).stdout

    shutil.rmtree(won.run / "task")
    with pytest.raises(UserError, match="no copy of the repository"):
        cli("combine", won.run)


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        "`a` ``b",
        "a|b\n# c",
        "www.e.example GH-1 a@b.example :tada: *b* _c_ &amp; \\",
        "\x1b",
    ],
)
def test_no_text_comes_alive_in_markdown(text):
    page = f"# {plain(text)}\n\n| a |\n|---|\n| {code(text)} |\n\n{block(text)}\n\nEnd"
    kinds, prose = alive_in(page)
    assert kinds == set()
    assert [
        mark for mark in ("@", "#", "www", "GH", ":", "http", "`", "\x1b") if mark in prose
    ] == []
    assert prose.endswith("End")
