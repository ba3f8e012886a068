"""The task of drafting. Its answer is a folder, and its first valid answer ends it."""

from pathlib import Path

from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tasks.definition.manifest import Manifest, Needs
from teamrace.tasks.definition.task import DraftTask
from teamrace.tasks.loading.built_in import BUILT_IN


def draft_task(order: DraftOrder, packages: list[str]) -> DraftTask:
    """Its text is only the user's sentence, until it is made ready and gets its kind's brief."""
    manifest = Manifest(
        goal="max", floor=0, answer="folder", data_only=True, max_answer_mb=64, packages=packages
    )
    return DraftTask(
        BUILT_IN / "drafting",
        manifest,
        order.sentence,
        title=f"draft of {Path(order.out).name}",
        typed=Needs(packages=packages),
        order=order,
    )
