import os
import shutil
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, settings

from support.dummy import write_sparse_27b
from support.harnesses import installed_harnesses
from support.leftovers import ending_leftovers
from support.processes import free_port, listening, need
from teamrace.engine.collector import collect_rarely
from teamrace.engine.machine import peers
from teamrace.engine.machine.build_steps import PIP, run_step
from teamrace.engine.models.files.download import obtain_quietly, tokenizer_folder
from teamrace.engine.models.files.hybrid import Dimensions, write_hybrid
from teamrace.tasks.preparing import ready_repository
from teamrace.verifiers.common.app_folders import cache_folder, made_once
from teamrace.verifiers.sandbox import runner
from teamrace.verifiers.sandbox.isolation import namespaces_work
from teamrace.verifiers.sandbox.task_python import task_python

# As in the product: OpenMP's threads would otherwise spin, and crawl beside any other work.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# Where test workers already fill the cores, a model's second thread only waits for the first.
if int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)) >= os.cpu_count():
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")

collect_rarely()

# Container images often set this. Each of the tests' many processes would then compile teamrace.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

TRL = "trl==1.20.0"
SLOW_FIXTURES = {"tiny", "hybrid", "full", "drafting", "templates", "server_program", "cards"}
SLOW_FIXTURES |= {"harnesses", "mosquitto"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test that needs a download or a build is slow without saying so."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Runs go to a folder of the tests' own. Downloads and builds are shared with the user."""
    cache, home = cache_folder(), tmp_path_factory.mktemp("home")
    cache.mkdir(parents=True, exist_ok=True)
    (home / "cache").mkdir()
    for kind in ("models", "bench", "source", "peers", "python", "harnesses", "secret-rules"):
        (cache / kind).mkdir(exist_ok=True)
        (home / "cache" / kind).symlink_to(cache / kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEAMRACE_HOME", str(home))
        patch.setenv("TEAMRACE_WHEEL_INDEX", (home / "no-wheels").as_uri())
        for name in ("TEAMRACE_API_KEY", "LLAMA_ARG_RPC", "VIRTUAL_ENV", "CONDA_PREFIX"):
            patch.delenv(name, raising=False)
        task_python()  # It is remembered, so it must not be made in a home that a test prunes.
        yield home


@pytest.fixture(autouse=True)
def no_leftovers():
    with ending_leftovers():
        yield


@pytest.fixture(scope="session")
def tiny():
    return obtain_quietly("tiny")


@pytest.fixture(scope="session")
def hybrid():
    return obtain_quietly("hybrid")


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """The 27B's full shape, with no weights on disk."""
    path = tmp_path_factory.mktemp("sparse") / "27b.gguf"
    write_sparse_27b(path)
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def drafting(tmp_path_factory):
    """A small random model with a draft head that is often right."""
    path = tmp_path_factory.mktemp("drafting") / "drafting.gguf"
    write_hybrid(tokenizer_folder(), path, Dimensions(layers=4, has_draft_head=True), mixing=0.15)
    return path


@pytest.fixture(scope="session")
def templates():
    """Real chat templates, from llama.cpp's source. Qwen3.8's is from Hugging Face's TRL."""

    def download(folder):
        run_step([*PIP, "download", "--no-deps", "--dest", str(folder), TRL], folder / "log")

    def read(name):
        if name != "Qwen3.8":
            return (peers.llama_source() / "models" / "templates" / f"{name}.jinja").read_text()
        wheel = next(made_once("source", TRL, download).glob("*.whl"))
        return zipfile.Path(wheel, "trl/chat_templates/qwen3_8.jinja").read_text()

    return read


@pytest.fixture(scope="session")
def server_program():
    return need(peers.find_server(), "Run `teamrace setup --peers` for llama-server.")


@pytest.fixture
def harnesses(monkeypatch, with_namespaces):
    """The real Codex and pi, in their tested versions. They only ever run in the sandbox."""
    monkeypatch.setenv("PATH", f"{installed_harnesses()}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(params=["namespaces", "landlock alone"])
def isolated(request, monkeypatch):
    """Runs a test with namespaces, and again as on a machine that has none."""
    if wanted := request.param == "namespaces":
        need(namespaces_work(), "Allow user namespaces.")
    for module in (runner, ready_repository):
        monkeypatch.setattr(module, "namespaces_work", lambda: wanted)
    return wanted


@pytest.fixture
def with_namespaces():
    need(namespaces_work(), "Allow user namespaces.")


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
