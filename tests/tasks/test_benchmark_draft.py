"""Which drafts of a benchmark are accepted."""

import os
from dataclasses import replace

import pytest

from support.goals import DRAFT, GOAL, PROJECT
from support.tasks import write_files, write_repository
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.drafting.benchmark_draft import faults_of_layout
from teamrace.tasks.drafting.benchmark_trial import Measured, faults_of, measure, summary_of
from teamrace.tasks.preparing.profiling.profile import Profile
from teamrace.verifiers.common.errors import UserError

GOOD = Measured(
    seconds=0.5,
    unseen_ratio=1.2,
    idle_seconds=0.05,
    busy=0.9,
    smallest_gain=0.03,
    noise=0.1,
    profile=Profile(" 90% parse in lib.py", 0.8),
)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"summary.txt": None}, "There is no summary.txt"),
        ({"unseen/rows": None}, "no file in unseen/"),
        ({"seen/edge-cases/copy": DRAFT["unseen/rows"]}, "is also in unseen/"),
        ({"seen/make.py": "write('../unseen', seed=2)"}, "seen/make.py names unseen/"),
        ({"seen/run.sh": "PYTHONPATH=src python b.py"}, "replaces PYTHONPATH"),
    ],
)
def test_a_draft_whose_files_are_wrong_is_refused(tmp_path, changes, fault):
    assert faults_of_layout(write_files(tmp_path / "good", DRAFT)) == []
    files = {name: text for name, text in (DRAFT | changes).items() if text}
    [found] = faults_of_layout(write_files(tmp_path / "bad", files))
    assert fault in found


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"seconds": 0.05}, "too short"),
        ({"busy": 0.1}, "must not wait"),
        ({"smallest_gain": 0.06}, "gain of 6.0%, and must prove 5%"),
        ({"profile": Profile("", 0.4)}, "Only 40% of its time"),
        ({"profile": None, "idle_seconds": 0.4}, "Only 20% of its time"),
        ({"unseen_ratio": 0.2}, "Make it like seen/inputs"),
    ],
)
def test_a_draft_on_which_no_race_could_rest_is_refused(changes, fault):
    assert faults_of(GOOD) == []
    [found] = faults_of(replace(GOOD, **changes))
    assert fault in found


@pytest.mark.slow
async def test_a_draft_is_timed_at_the_priority_of_a_race_s_timings(tmp_path):
    repo = write_repository(tmp_path, PROJECT)
    script = "echo niceness $(nice).; exit 1"
    draft = write_files(tmp_path / "draft", DRAFT | {"seen/run.sh": script})
    choice = TaskChoice(task=str(repo), goal=GOAL, time_command="true", read_only=[str(draft)])
    with pytest.raises(UserError, match=rf"niceness {os.nice(0)}\."):
        await measure(choice, draft)


def test_the_summary_claims_no_share_that_was_not_sampled():
    assert "80% of that time is spent in the project's code" in summary_of(GOOD)
    assert "No profiler could tell" in summary_of(replace(GOOD, profile=None))
