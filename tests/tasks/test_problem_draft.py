"""What a drafted task must be, to pass its check."""

import pytest

from support.drafts import DRAFT, ITEMS, SENTENCE, write_items
from support.tasks import write_files
from teamrace.engine.client.new_draft import draft_config, order_problem, prepare_draft
from teamrace.engine.client.prompter import Prompter
from teamrace.tasks.drafting.draft_kinds import ready_for_agents
from teamrace.tasks.drafting.given_files import describe_file, read_given
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.verifiers import archive
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.verdict import InvalidAnswerError


@pytest.fixture
async def drafting(tmp_path):
    """The verifier, and an agent's folder that holds a good draft."""
    order = order_problem(SENTENCE, [str(write_items(tmp_path))], str(tmp_path / "bag"))
    ready = ready_for_agents(choose_task(draft_config(order, {}, str)), confined=True)
    folder = write_files(tmp_path / "agent", DRAFT)
    await ready.fill(folder, ready.sandbox())
    return ready.verifier(), folder


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('setup = "touch {mark}"', "setup"),
        ('toolchain = "touch {mark}"', "toolchain"),
        ('packages = ["left-pad"]', "the package left-pad"),
        ('read_only = ["{mark}"]', "read_only"),
        ('env = ["LANG"]', "env"),
        ('include = "../x"', "include"),
        ("gpu = true", "gpu"),
        ("limits = {{ memory_mb = 99999 }}", "memory_mb above 2048"),
        ("goal = 3", "task.toml"),
    ],
)
async def test_a_draft_gets_nothing_unasked(drafting, tmp_path, line, named):
    verifier, folder = drafting
    write_files(folder, {"task.toml": DRAFT["task.toml"] + line.format(mark=tmp_path / "mark")})
    verdict = await verifier.judge(await verifier.collect(Folder(folder), "."))
    assert verdict.outcome == "invalid"
    assert named in verdict.feedback
    assert "scratch" not in verdict.feedback
    assert not (tmp_path / "mark").exists()


async def test_links_are_refused_hidden_files_dropped_and_given_files_put_back(drafting, tmp_path):
    verifier, folder = drafting
    (folder / "link").symlink_to(tmp_path / "items.csv")
    with pytest.raises(InvalidAnswerError, match="link"):
        await verifier.collect(Folder(folder), ".")
    (folder / "link").unlink()
    write_files(folder, {"input/items.csv": "tidied", ".envrc": "x", ".vscode/tasks.json": "x"})
    with pytest.raises(InvalidAnswerError, match=r"put back input/items\.csv"):
        await verifier.collect(Folder(folder), ".")
    (folder / "input").rename(folder / "hidden")
    files = archive.contents(await verifier.collect(Folder(folder), "."))
    assert files.keys() == {*DRAFT, "hidden/items.csv"}
    assert files["hidden/items.csv"] == ITEMS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"starter/answer.json": None}, "needs a valid answer in starter/answer.json"),
        ({"invalid/light.json": '{"pack": []}'}, '"light" is accepted'),
        ({"schema.json": '{"$ref": "#"}'}, "refers to itself"),
    ],
)
async def test_a_draft_with_a_fault_goes_back(drafting, files, fault):
    verifier, folder = drafting
    for name, text in files.items():
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(text)
    verdict = await verifier.judge(await verifier.collect(Folder(folder), "."))
    assert verdict.outcome == "invalid"
    assert fault in verdict.feedback


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (ITEMS, 'encoding="utf-8-sig", CRLF line ends. It begins:\n    Our gear\n    name;kg'),
        ("Zoë\t1".encode("utf-16"), 'encoding="utf-16". It begins:\n    Zoë\t1'),
        ("Zoë;1".encode("cp1252"), 'probably encoding="cp1252". It begins:\n    Zoë;1'),
        (b"PK\3\4\0\0", "not text"),
    ],
)
def test_the_agent_is_told_how_a_file_was_saved(data, words):
    assert words in describe_file(data)


def test_secrets_do_not_reach_the_model(tmp_path):
    files = {"a.csv": "1", "deep/b.csv": "2", "secrets.txt": "made up", ".env": "A=1"}
    folder = write_files(tmp_path / "data", files)
    (folder / "link.csv").symlink_to(write_items(tmp_path))
    given = read_given([str(folder)])
    assert given.contents == {"data/a.csv": b"1", "data/deep/b.csv": b"2"}
    assert given.secrets == ["data/secrets.txt"]
    (tmp_path / "plain.csv").symlink_to(folder / ".env")
    with pytest.raises(UserError, match="looks like a secret"):
        read_given([str(tmp_path / "plain.csv")])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sentence": " "}, "not described"),
        ({"sentence": "items.csv"}, "is a path"),
        ({"paths": ["absent.csv"]}, "no file or folder"),
        ({"paths": ["items.csv", "empty/export.csv"]}, "export.csv holds no data"),
        ({"paths": ["empty"]}, "empty holds no data"),
        ({"paths": ["items.csv", "old/items.csv"]}, "Two of the files"),
        ({"out": "old"}, "not an empty folder"),
        ({"out": "items.csv/bag"}, "No folder can be made"),
        ({"settings": {"sandbox": False}}, "not a setting of a draft"),
        ({"settings": {"model": "tiny"}}, "too small to write a task"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(tmp_path, monkeypatch, given, message):
    files = {"items.csv": "1", "old/items.csv": "2", "empty/export.csv": ""}
    monkeypatch.chdir(write_files(tmp_path, files))
    asked = {"sentence": SENTENCE, "paths": [], "out": "bag", "settings": {}} | given

    def start():
        order = order_problem(asked["sentence"], asked["paths"], asked["out"])
        read_given(order.paths)
        prepare_draft(draft_config(order, asked["settings"], str), Prompter())

    with pytest.raises(UserError, match=message):
        start()
