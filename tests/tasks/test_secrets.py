"""Secrets that are not committed stay out. Every secret here is made up, from a seed."""

import random
import stat
import string

import pytest

from support.scripted import Race, call, steps
from support.tasks import git, write_files, write_repository, write_task
from support.winners import cli, commit_all, win
from teamrace.engine.client.new_run import try_task
from teamrace.engine.cluster.task_bundle import pack
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.threads import run_blocking
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.secret_files import holds_secret
from teamrace.verifiers.common.errors import UserError

pytestmark = pytest.mark.usefixtures("fresh_home")


def made_up(length, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


TOKEN = "ghp_" + made_up(36)
KEY_LINES = "\n".join(made_up(64, seed) for seed in range(6))
PRIVATE_KEY = "-----{0} RSA PRIVATE KEY-----\n".format


def files_with(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]


def prepared(task, **settings):
    told = []
    ready = make_ready(choose_task(RunConfig(task=str(task), **settings)), tell=told.append)
    return ready, " ".join(told)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (".env", "A=1", True),
        ("deploy/.env.production", "A=1", True),
        ("config/secrets.yaml", "a: 1", True),
        (".aws/config", "", True),
        (".env~", "A=1", True),
        ("deploy/#.env#", "A=1", True),
        (".env copy", "A=1", True),
        ("secrets.json.bak", "{}", True),
        ("notes.txt.bak", "A=1", False),
        ("db.yml", f"password: {made_up(20)}  # production", True),
        ("db.yml", f"db: {{password: {made_up(20)}}}", True),
        ("db.ini", f"password = {made_up(20)}!", True),
        ("notes.txt", f"Use {TOKEN} for CI.", True),
        ("backup", f"{PRIVATE_KEY('BEGIN')}{KEY_LINES}\n{PRIVATE_KEY('END')}", True),
        ("db.yml", f"url: postgres://me:{made_up(14)}@db.corp.net/x", True),
        ("local.py", f'API_KEY = "{made_up(32)}"', True),
        ("run.sh", f"export MY_TOKEN={made_up(24)}\n", True),
        ("call.sh", f"curl -H 'Authorization: Bearer {made_up(30)}'", True),
        ("settings.ini", "DB_PASSWORD=madeupword", True),
        ("app.json", '{"password": "madeup"}', True),
        ("app.yml", "password: ${DB_PASSWORD}\nuse_password: false\nold_password:\n", False),
        (".env.example", "API_KEY=your-key-goes-here\n", False),
        ("secrets.py", "token = next_token_of_utf8\npassword = args.password\n", False),
        ("token.py", 'TOKEN = "IDENTIFIER_OR_KEYWORD"\nsecret = os.environ["SECRET"]', False),
        ("sums.txt", f"sha256 = {random.Random(0).randbytes(32).hex()}", False),
        ("id_rsa.pub", f"ssh-rsa {made_up(200)}", False),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_content(tmp_path, name, content, expected):
    assert holds_secret(write_files(tmp_path, {name: content}), name) == expected


@pytest.mark.slow
async def test_no_secret_reaches_an_agent_the_cache_the_run_or_an_export(tmp_path):
    padding = "a = 1\nb = 2\n"
    repo = write_repository(tmp_path, {"cost": "10\n", "settings.py": f"key = ''\n{padding}"})
    untracked = {".env": f"A={TOKEN}", "notes.txt": TOKEN, "staged.txt": TOKEN, "util.py": "x = 1"}
    write_files(repo, untracked | {"settings.py": f"key = '{TOKEN}'\n{padding}"})
    git(repo, "add", "staged.txt")
    won = await win(repo, "cat .env *; git log -p; sed -i s/2/3/ settings.py")
    assert "key = ''" in won.race.results()[0]
    assert "x = 1" in won.race.results()[0]
    cli("export", won.run, "--files", tmp_path / "files")
    cli("export", won.run, "--branch", "won")
    cached = won.race.state.paths.task_copy
    assert files_with(TOKEN, won.run, cached, tmp_path / "files") == []
    assert TOKEN.encode() not in git(repo, "log", "--patch", "won")
    for kind in ("--best", "--story", "--events"):
        assert TOKEN not in cli("export", won.run, kind).stdout
    assert "secret that you added to settings.py" in cli("export", won.run, "--best").stderr
    for folder in (won.run, cached.parent):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_what_was_left_out_is_named_and_can_be_given_back(tmp_path):
    repo = write_repository(tmp_path, {"fixture.py": f"{TOKEN}\n", "hidden.py": ""})
    git(repo, "update-index", "--assume-unchanged", "hidden.py")
    write_files(repo, {".env": "A=1", "fixture.py": f"{TOKEN}\nmore\n", "hidden.py": TOKEN})
    settings = {"goal": "Go.", "score": "echo 1"}
    ready, told = prepared(repo, **settings)
    assert "not committed: .env, hidden.py. " in told
    assert "--read-only" in told
    assert files_with(TOKEN, ready.folder / "tree") == [ready.folder / "tree/fixture.py"]
    ready, told = prepared(repo, read_only=[".env"], **settings)
    assert "not committed: hidden.py. " in told
    assert (ready.folder / "tree/.env").readlink() == repo / ".env"


def test_a_submodule_s_secrets_stay_out_too(tmp_path):
    repo = write_repository(tmp_path, {"a": ""})
    inner = write_repository(tmp_path / "inner", {"test.key": "committed"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", inner, "sub")
    write_files(repo, {"sub/.env": "A=1"})
    ready, told = prepared(repo, goal="Go.", score="echo 1")
    assert "not committed: sub/.env. " in told
    assert [path.name for path in (ready.folder / "tree/sub").iterdir()] == ["test.key"]


@pytest.mark.slow
async def test_a_task_folder_s_secrets_stay_out_until_they_are_committed(tmp_path):
    files = {".env": TOKEN, "input/notes.txt": TOKEN, "input/data": "42"}
    task = write_task(tmp_path, files=files)
    script = steps(call("shell", command="cat *") + call("submit", answer={"value": 1}))
    race = await Race(tmp_path, script, task=task, agent_turns=1)
    assert race.results()[0] == "42"
    assert race.state.best.score == 1
    ready, told = prepared(task)
    assert "not committed: .env, input/notes.txt. " in told
    assert files_with(TOKEN, ready.folder, race.folder.path) == []
    git(task, "init")
    commit_all(task)
    assert prepared(task)[1] == ""


def test_a_scorer_s_hidden_data_is_no_secret_by_its_name_alone(tmp_path):
    scorer = "def score(answer):\n    return len([*open('secret.txt'), *open('a.key')])\n"
    files = {"secret.txt": "abcdef", "a.key": TOKEN, "credentials.json": "{}"}
    ready, _ = prepared(write_task(tmp_path, scorer, files=files))
    assert ready.secrets == ["a.key", "credentials.json"]


def test_a_run_s_folder_is_private_even_if_it_was_there_before(tmp_path):
    race = Race(tmp_path, steps("Nothing."), agent_turns=1)
    race.folder.path.mkdir(mode=0o755)
    open(race._launch().lock).close()
    assert stat.S_IMODE(race.folder.path.stat().st_mode) == 0o700
    assert stat.S_IMODE(race.folder.log_file.stat().st_mode) == 0o600


def test_a_task_s_own_file_cannot_ask_for_a_secret_and_ray_is_sent_none(tmp_path):
    toml = 'goal = "max"\nfloor = 0\nread_only = ["input"]\n'
    ready, _ = prepared(write_task(tmp_path, toml=toml, files={"input/.env": TOKEN}))
    assert ready.secrets == ["input/.env"]
    assert TOKEN.encode() not in pack(ready).files


def test_an_imported_task_s_helper_module_does_not_bring_a_key(tmp_path):
    files = {
        "initial_program.py": "import shapes, keys\n",
        "evaluator.py": "def evaluate(path):\n    return {'combined_score': 1}\n",
        "shapes.py": "",
        "keys.py": f"KEY = '{TOKEN}'",
    }
    task = write_files(tmp_path / "evolve", files)
    (agent := tmp_path / "agent").mkdir()
    ready = prepared(task)[0]
    run_blocking(ready.fill(agent, ready.sandbox()))
    assert sorted(path.name for path in agent.iterdir()) == ["initial_program.py", "shapes.py"]
    write_files(task, {"initial_program.py": files["keys.py"]})
    with pytest.raises(UserError, match="holds a secret"):
        prepared(task)


def test_a_baseline_that_needs_a_secret_says_how_to_give_it(tmp_path):
    repo = write_files(write_repository(tmp_path, {"a": ""}), {".env": "N=1"})
    settings = {"task": str(repo), "goal": "Go.", "score": "source .env && echo $N"}
    with pytest.raises(UserError, match=r"not committed: \.env.*--read-only[^\n]*$"):
        try_task(RunConfig(**settings), print)
    assert try_task(RunConfig(**settings, read_only=[".env"]), print).baseline.score == 1
