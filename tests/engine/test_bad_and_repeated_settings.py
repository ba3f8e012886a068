"""An error quotes no key, no file is too deep to refuse, and what can be repeated takes a list."""

import subprocess

import pytest

import teamrace as api
from support.processes import teamrace
from support.tasks import write_files, write_task
from teamrace.engine.config.config_file import build_config
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.loading.catalogue import load_task
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.setting import declared

KEY = "madeup4711"
DEEP = 3000
LISTS = {
    "packages": (["a", "b"], ["a", "b"]),
    "read_only": (["a", "b"], ["a", "b"]),
    "protect": (["a", "b"], ["a", "b"]),
    "edit": (["a", "b"], ["a", "b"]),
    "same": (["a", "b"], ["a", "b"]),
    "require": (["a <= 1", "b >= 2x"], ["a <= 1", "b >= 2x"]),
    "alert": (["ntfy://a", "ntfy://b"], ["ntfy://a", "ntfy://b"]),
    "env": (["A", "B=1"], ["A", "B=1"]),
    "server": (["http://a/v1", "http://b/v1"], ["http://a/v1", "http://b/v1"]),
    "setup": (["a", "b"], "( a ) && ( b )"),
    "check": (["a", "b"], "( a ) && ( b )"),
    "build": (["a", "b"], "( a ) && ( b )"),
    "params": (["n=3", "m=a=b"], {"n": "3", "m": "a=b"}),
    "limits": (["seconds=3", "cores=2"], {"seconds": 3, "cores": 2}),
    "arm": (["size=2,manager", {"size": 1}], [{"size": 2, "manager": True}, {"size": 1}]),
}


def config_from(tmp_path, text, **settings):
    (tmp_path / "race.toml").write_text(f'task = "labs"\n{text}')
    return build_config(settings, str, tmp_path / "race.toml")


@pytest.mark.parametrize(
    "text",
    [
        f'server = "https://host/v1?api_key={KEY}"',
        f'server = "https://me:{KEY}@host/v1"',
        f'server = "https://me:{KEY}/x@host/v1"',
        f'server = "me:{KEY}@host/v1"',
        f'server = "https://{KEY}@host\\u2100/v1"',
        f'server = "https://me:{KEY}@host/v1',
        f'server = [\n"https://host/v1?key={KEY}" "b"]',
        f'broker = "mqtt://me:{KEY}"',
        f'broker = "http://me:{KEY}@host"',
        f'ray = "ray://me:{KEY}@host"',
        f'request = "Authorization: Bearer {KEY}"',
        f'[request]\nheaders = {{ Authorization = "Bearer {KEY}" }}',
        f'[request]\nheaders = {{ Custom = "{KEY}\\n" }}',
        f'[request]\nheaders = ["Custom: {KEY}"]',
        f"[request.headers]\napi-key = {KEY}",
        f"[request.headers]\nAuthorization: Bearer {KEY}",
        f'env = {{ A = "{KEY}" }}',
        f'[[team]]\nsize = 1\nserver = "https://host/v1?key={KEY}"',
        f'[team]\nserver = "https://host/v1?key={KEY}"',
    ],
)
def test_a_refused_setting_does_not_show_its_key(tmp_path, text):
    with pytest.raises(UserError, match=r"race\.toml") as refusal:
        config_from(tmp_path, text)
    assert KEY not in repr(refusal.value)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "labs", "--json", "--server", f"https://host/v1?key={KEY}"],
        ["run", "labs", f"https://me:{KEY}@host/v1"],
        ["run", f"https://me:{KEY}@host/task.git"],
        ["attach", "abc", "--broker", f"mqtt://me:{KEY}"],
        ["compare", "labs", "--agents", "2", "--arm", f"size=1,server=http://me:{KEY}@host"],
    ],
)
def test_a_refused_flag_does_not_show_its_key(arguments):
    result = teamrace(*arguments)
    assert result.returncode == 2
    assert KEY not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "text",
    [
        f"[request.fields{'.a' * 100}]",
        f"[request.fields{'.a' * DEEP}]",
        f"params{'.a' * 400_000} = 1",
        "params = { n" + ' . "a"' * 100_000 + " = 1 }",
        f"teams = {'[' * DEEP}{']' * DEEP}",
        f"params = {'{a = ' * DEEP}1{'}' * DEEP}",
    ],
    ids=range(6),
)
def test_a_deep_config_or_manifest_is_refused(tmp_path, text):
    with pytest.raises(UserError, match="more than 32 levels deep"):
        config_from(tmp_path, text)
    with pytest.raises(UserError, match="more than 32 levels deep"):
        load_task(write_task(tmp_path, toml=text))


def test_a_deep_file_of_another_format_is_refused(tmp_path):
    write_files(tmp_path, {"task.yaml": f"grader:\n{'- ' * 100_000}a"})
    with pytest.raises(UserError, match="more than 32 levels deep"):
        load_task(str(tmp_path))


def test_an_empty_task_is_not_taken_for_the_files_own_folder(tmp_path):
    write_files(tmp_path, {"race.toml": 'task = ""'})
    with pytest.raises(UserError, match='no task or task folder ""'):
        api.start(config=tmp_path / "race.toml")


def test_a_keyword_that_holds_itself_is_refused():
    fields = {}
    fields["a"] = fields["b"] = [fields]
    with pytest.raises(UserError, match="request is nested more than 32"):
        api.start("labs", request={"fields": fields})


@pytest.mark.parametrize("key", [key for key, setting in declared(RunConfig) if setting.many])
@pytest.mark.parametrize("kind", [list, tuple])
def test_every_repeatable_setting_takes_a_list(key, kind):
    given, meant = LISTS[key]
    config = build_config({"task": "labs", "agents": 2, key: kind(given)}, str)
    assert (config.as_settings() | config.secret_settings())[key] == meant


def test_a_list_of_pairs_adds_to_the_files_table(tmp_path):
    assert config_from(tmp_path, "params = {a = 1}", params=["b=2"]).params == {"a": 1, "b": "2"}
    with pytest.raises(UserError, match="NAME=VALUE"):
        config_from(tmp_path, "params = {a = 1}", params=["b"])


def test_every_command_of_a_list_must_pass_even_after_a_comment():
    check = RunConfig(task=".", check=["echo one # first", "exit 3", "echo never"]).check
    result = subprocess.run(["bash", "-c", check], capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("one\n", 3)
