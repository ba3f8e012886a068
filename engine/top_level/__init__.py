"""Race small independent teams of agents on a task that a program can score.

>>> import teamrace
>>> run = teamrace.run("labs", model="tiny", teams=2, team_size=2, agent_turns=3)
>>> print(run.best.score, run.best.file)

The names in `__all__` are the supported interface. Each is imported when it is first used, so
that the command line starts quickly. In the source tree, this file is in `engine/top_level/`.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Answer",
    "Best",
    "Combination",
    "Draft",
    "Run",
    "RunFailedError",
    "Series",
    "TeamResult",
    "UserError",
    "Verdict",
    "ask",
    "combine",
    "compare",
    "compare_tasks",
    "draft",
    "open_run",
    "resume",
    "run",
    "start",
    "verify",
]

if TYPE_CHECKING:
    from teamrace.engine.api import (
        ask,
        combine,
        compare,
        compare_tasks,
        draft,
        open_run,
        resume,
        run,
        start,
        verify,
    )
    from teamrace.engine.client.combination import Combination
    from teamrace.engine.client.draft_review import Draft
    from teamrace.engine.client.interview import Answer
    from teamrace.engine.client.run_handle import Best, Run, RunFailedError, TeamResult
    from teamrace.engine.client.series import Series
    from teamrace.verifiers.common.errors import UserError
    from teamrace.verifiers.verdict import Verdict
else:
    _MODULES = {
        "engine.api": (
            "ask",
            "combine",
            "compare",
            "compare_tasks",
            "draft",
            "open_run",
            "resume",
            "run",
            "start",
            "verify",
        ),
        "engine.client.combination": ("Combination",),
        "engine.client.draft_review": ("Draft",),
        "engine.client.interview": ("Answer",),
        "engine.client.run_handle": ("Best", "Run", "RunFailedError", "TeamResult"),
        "engine.client.series": ("Series",),
        "verifiers.common.errors": ("UserError",),
        "verifiers.verdict": ("Verdict",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"teamrace.{module}"), name)
        raise AttributeError(f"module 'teamrace' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
