import shutil

import pytest
from hypothesis import HealthCheck, settings

from support.processes import free_port, listening, need
from teamrace.engine.machine import peers
from teamrace.engine.models.files.download import obtain_quietly
from teamrace.verifiers.places import cache_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Runs go to a folder of the tests' own. Downloads and builds are shared with the user."""
    cache, home = cache_folder(), tmp_path_factory.mktemp("home")
    cache.mkdir(parents=True, exist_ok=True)
    (home / "cache").mkdir()
    for kind in ("models", "bench", "source", "peers", "python"):
        (cache / kind).mkdir(exist_ok=True)
        (home / "cache" / kind).symlink_to(cache / kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEAMRACE_HOME", str(home))
        for name in ("TEAMRACE_API_KEY", "VIRTUAL_ENV", "CONDA_PREFIX"):
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture(scope="session")
def tiny():
    return obtain_quietly("tiny")


@pytest.fixture(scope="session")
def hybrid():
    return obtain_quietly("hybrid")


@pytest.fixture(scope="session")
def templates():
    """Real chat templates, from llama.cpp's source."""
    folder = peers.llama_source() / "models" / "templates"
    return lambda name: (folder / f"{name}.jinja").read_text()


@pytest.fixture(scope="session")
def server_program():
    return need(peers.find_peer(peers.SERVER), "Run `teamrace setup --peers` for llama-server.")


@pytest.fixture
def mosquitto():
    program = need(shutil.which("mosquitto"), "Install mosquitto.")
    port = free_port()
    with listening([program, "-p", str(port)], port) as process:
        process.url = f"mqtt://127.0.0.1:{port}"
        yield process


@pytest.fixture
def fresh_home(own_home, tmp_path, monkeypatch):
    """With no runs and no settings."""
    (home := tmp_path / "home").mkdir()
    (home / "cache").symlink_to(own_home / "cache")
    monkeypatch.setenv("TEAMRACE_HOME", str(home))
    return home
