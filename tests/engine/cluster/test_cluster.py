import importlib.util

import pytest

from support.cluster import run_offline
from teamrace.engine.cluster import require_ray
from teamrace.engine.config import RunConfig
from teamrace.verifiers.errors import UserError


@pytest.mark.parametrize(
    "trial",
    [
        "a_node_dies_and_another_joins",
        "a_waiting_team_gets_a_node_that_joins",
        "each_gpu_holds_one_model",
        "a_local_cluster_runs_the_real_model_on_loopback_alone",
    ],
)
def test_on_a_real_cluster(trial, tmp_path, tiny):
    with (tmp_path / "said").open("w") as said:
        result = run_offline("support.cluster_trials", trial, tmp_path, stdout=said, stderr=said)
    assert result.returncode == 0, (tmp_path / "said").read_text()[-3000:]


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r'pip install ".\[ray\]"'):
        require_ray(RunConfig(task="labs", ray="local"))
