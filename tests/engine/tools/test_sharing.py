import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_repository, write_task

READ = call("forum_read", id=1)


def shell(command):
    return call("shell", command=command)


def post(**carried):
    return call("forum_post", title="t", body="", **carried)


async def hand_over(tmp_path, giver, taker, **settings):
    """Team 1's first agent posts. Every other agent then has one turn. Returns their results."""

    async def script(speaker, turn, request):
        if (speaker.team, speaker.agent) == (1, 1):
            return giver
        await until(lambda: race.state.teams[0].agents[0].ended)
        return taker

    settings = {"task": write_task(tmp_path), "team_size": 2, "agent_turns": 1} | settings
    results, race = {}, Race(tmp_path, script, **settings)
    for event in (await race).events("tool_result"):
        results.setdefault((event.team, event.agent), []).append(event.text)
    return results


@pytest.mark.parametrize("files", [["run", "lib/data"], '["run", "lib/data"]', "run, lib/data"])
async def test_a_reader_gets_exact_copies_as_they_were_when_posted(tmp_path, files):
    make = r"mkdir lib; printf '\xff\0\r\n' > lib/data; echo 'od -An -tx1 lib/data' > run"
    giver = shell(f"{make}; chmod +x run") + post(files=files) + shell("echo changed > run")
    results = await hand_over(tmp_path, giver, READ + shell("./run"), teams=2)
    assert "as: run, lib/data" in results[1, 2][0]
    assert results[1, 2][1].strip() == "ff 00 0d 0a"
    assert "no post 1" in results[2, 2][0]
    assert "No such file" in results[2, 2][1]


@pytest.mark.slow
async def test_reading_replaces_nothing(tmp_path):
    giver = shell("echo theirs > a; echo b > b") + post(files=["a", "b"])
    taker = shell("echo mine > a") + READ + shell("echo edited > posts/1/a") + READ
    _, first, _, second, seen = (
        await hand_over(tmp_path, giver, taker + shell("cat a posts/1/a .teamrace/posts/1-2/a"))
    )[1, 2]
    assert "posts/1/a, posts/1/b" in first
    assert "1-2/a" in second
    assert seen.split() == ["mine", "edited", "theirs"]


@pytest.mark.slow
async def test_a_link_neither_posts_nor_receives_a_file_outside_the_folder(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("secret")
    giver = shell(f"ln -s {outside}/secret s; mkdir d; echo x > d/x") + post(files=["s"])
    results = await hand_over(
        tmp_path, giver + post(files=["d/x"]), shell(f"ln -s {outside} d") + READ
    )
    assert "outside your folder" in results[1, 1][1]
    assert "posts/1/d/x" in results[1, 2][1]
    assert [path.name for path in outside.iterdir()] == ["secret"]


@pytest.mark.slow
async def test_the_limits_of_a_post_are_stated(tmp_path):
    giver = shell("truncate -s 9M a b") + post(files=["a", "b"]) + post(files=["a"] * 21)
    _, large, many = (await hand_over(tmp_path, giver, ""))[1, 1]
    assert "16 MB" in large
    assert "up to 20 files" in many


@pytest.mark.slow
async def test_a_posted_submission_can_be_submitted_again(tmp_path):
    giver = "".join(call("submit", answer={"value": n}) for n in (7, 3)) + post(submission="best")
    taker = READ + call("submit", path=".teamrace/posts/1/answer.json") + post(submission=1)
    read, verdict, stolen = (await hand_over(tmp_path, giver, taker))[1, 2]
    assert "scored 7.0" in read
    assert "score is 7.0" in verdict
    assert "no submission 1" in stolen


@pytest.mark.slow
async def test_a_posted_patch_applies_as_the_result_says(tmp_path):
    repo = write_repository(tmp_path, {"cost": "100"})
    giver = shell("echo 50 > cost") + call("submit", path=".") + post(submission=True)
    switch = "git stash -u && git apply .teamrace/posts/1/submission.patch"
    taker = shell("echo 70 > cost") + READ + shell(switch) + call("submit", path=".")
    task = {"task": str(repo), "goal": "g", "score": "cat cost", "minimize": True}
    _, read, _, verdict = (await hand_over(tmp_path, giver, taker, **task))[1, 2]
    assert switch in read
    assert "score is 50" in verdict


@pytest.mark.slow
async def test_an_agent_lists_its_submissions_and_gets_one_back(tmp_path):
    script = steps(
        "".join(call("submit", answer=each) for each in ({"value": 2}, "{", {"value": 1})),
        call("submissions") + call("submissions", id=3) + shell("cat .teamrace/submission-3.json"),
    )
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=2)
    listed, _, fetched = race.results()[3:]
    assert [line.split()[:2] for line in listed.splitlines()] == [
        ["1.", "2.0"],
        ["2.", "invalid"],
        ["3.", "1.0"],
    ]
    assert "2.0 (your best)" in listed
    assert fetched == '{"value": 1}'
