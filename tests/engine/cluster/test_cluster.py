import importlib.util

import pytest

from support.cluster import run_offline
from support.processes import teamrace
from teamrace.engine.cluster import require_ray
from teamrace.engine.config.run_config import RunConfig
from teamrace.verifiers.common.errors import UserError


@pytest.mark.parametrize(
    "trial",
    [
        "a_node_dies_and_another_joins",
        "a_waiting_team_gets_a_node_that_joins",
        "the_head_dies",
        "a_local_cluster_ends_with_its_engine",
        "a_port_that_is_not_rays_can_be_left",
        "a_node_gives_a_task_what_was_allowed",
        "each_gpu_holds_one_model",
        "codex_races_on_a_node",
        "a_local_cluster_runs_the_real_model_on_loopback_alone",
    ],
)
def test_on_a_real_cluster(trial, tmp_path, tiny, request):
    if "codex" in trial:
        request.getfixturevalue("harnesses")
    with (tmp_path / "said").open("w") as said:
        result = run_offline("support.cluster_trials", trial, tmp_path, stdout=said, stderr=said)
    assert result.returncode == 0, (tmp_path / "said").read_text()[-3000:]


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r'pip install ".\[ray\]"'):
        require_ray(RunConfig(task="labs", ray="local"))


@pytest.mark.slow
@pytest.mark.parametrize("address", ["head", "head:99999", "ray://head:10001", ":6379"])
def test_a_malformed_address_is_refused_before_a_run_is_made(address, tmp_path):
    result = teamrace("run", "labs", "--ray", address, "--out", tmp_path / "run", "--headless")
    assert result.returncode == 2
    assert "HOST:PORT" in result.stderr
    assert not (tmp_path / "run").exists()


def test_local_is_read_in_any_case():
    assert RunConfig(task="labs", ray=" LOCAL").ray == "local"
