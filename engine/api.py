"""The Python interface, which `import teamrace` offers.

Each function blocks, and may be called from any thread, or from a notebook's running event loop.
The engine has a process of its own, so the caller's signal handlers and logging are left alone.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from teamrace.engine.client import new_run, resuming
from teamrace.engine.client.combination import Combination
from teamrace.engine.client.combine_run import combine_run, seconds_in
from teamrace.engine.client.draft_review import Draft, accept_unasked
from teamrace.engine.client.earlier_run import earlier_run
from teamrace.engine.client.found_commands import NeedsBenchmarkError
from teamrace.engine.client.interview import Answer, Interview, answer_to, whom_to_ask
from teamrace.engine.client.launch import start_detached
from teamrace.engine.client.new_benchmark import prepare_benchmark_draft
from teamrace.engine.client.new_draft import draft_config, order_problem, prepare_draft
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.client.run_handle import Run, RunFailedError
from teamrace.engine.client.series import Series, plan_series, race_series
from teamrace.engine.client.verifying import judge_file
from teamrace.engine.config.config_file import build_config, comparison_settings
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.series_folder import SeriesFolder
from teamrace.engine.run.engine_start import Launch
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.verifiers.common.errors import file_error
from teamrace.verifiers.common.toml_file import require_shallow, validated
from teamrace.verifiers.verdict import Verdict

PathLike = str | os.PathLike[str]
Tell = Callable[[str], None]


def run(task: PathLike | None = None, **settings: Any) -> Run:
    """Race to the end, and return the run. It takes the same arguments as `start`.

    >>> teamrace.run("labs", model="tiny", teams=2, team_size=2, agent_turns=3).best.score

    Raises UserError if the run cannot start, and RunFailedError if it fails later.
    A KeyboardInterrupt stops the run, which can then be resumed.
    """
    return _see_through(start(task, **settings))


def start(
    task: PathLike | None = None,
    *,
    config: PathLike | None = None,
    out: PathLike | None = None,
    start_from: PathLike | None = None,
    from_team: int | None = None,
    from_submission: int | None = None,
    hint: str | None = None,
    tell: Tell | None = None,
    yes: bool = False,
    **settings: Any,
) -> Run:
    """Check the task, download the model if need be, and start a race in the background.

    The race goes on after this program ends. Nothing is asked: a task that wants more than the
    sandbox gives raises UserError, unless you pass `trust=True`.

    Args:
        task: A built-in task's name, a task folder or a git repository.
        config: A TOML file of settings. Those that are given here win over it.
        out: The run's folder. By default it is a new one among the user's runs.
        start_from: An earlier run, whose best answer and settings this one starts from.
        from_team: Start from this team's best in that run.
        from_submission: Or from that team's submission with this number.
        hint: Told to every agent of a run that starts from another.
        tell: Called with each line of progress until the race starts, as `print` could be.
        yes: For a repository with only a goal, take the commands that are found. If it has no
            benchmark, an agent first writes one.
        settings: The keys of a config file, such as `teams=4` or `time="8h"`.
    """
    with _explained():
        named = os.fspath(start_from) if start_from else None
        earlier = earlier_run(named, from_team, from_submission, hint, str)
        run_config = build_config(
            _plain({"task": task, **settings}),
            str,
            Path(config) if config else None,
            earlier.folder.state().config if earlier else None,
        )
        prompter = Prompter(tell, yes=yes)
        folder = Path(out) if out else None
        try:
            launch = new_run.prepare_run(run_config, prompter, folder, earlier)
        except NeedsBenchmarkError as need:
            drafting = start_detached(prepare_benchmark_draft(need, run_config, prompter))
            _see_through(Run(drafting.path))
            prompter.tell(accept_unasked(drafting).summary)
            launch = new_run.prepare_run(run_config, prompter, folder, earlier)
        return Run(start_detached(launch).path)


def draft(
    sentence: str,
    *paths: PathLike | Sequence[PathLike],
    out: PathLike,
    config: PathLike | None = None,
    tell: Tell | None = None,
    **settings: Any,
) -> Draft:
    """Have an agent write a task from a sentence and files, into the new folder `out`.

    >>> teamrace.run(teamrace.draft("Seat these guests at 6 tables", "guests.csv", out="seating"))

    The settings are those of the budget and the model. Raises RunFailedError if no draft passed
    its check. `resume` then goes on with the error's `run`, and writes the folder.
    """
    named = [[each] if isinstance(each, str | os.PathLike) else each for each in paths]
    files = [os.fspath(path) for group in named for path in group]
    with _explained():
        order = order_problem(sentence, files, os.fspath(out))
        run_config = draft_config(order, _plain(settings), str, Path(config) if config else None)
        folder = start_detached(prepare_draft(run_config, Prompter(tell)))
        _see_through(Run(folder.path))
        return accept_unasked(folder)


def compare(
    task: PathLike | None = None, *, config: PathLike | None = None, **settings: Any
) -> Run:
    """Race teams of several sizes on equal budgets, to the end. `Run.report` has the outcome.

    It takes the same arguments as `run`, and needs `agents`. Without `team_sizes`, it races solo
    agents, small teams and one large team.
    """
    with _explained():
        settings = comparison_settings(_plain(settings), Path(config) if config else None, str)
    return run(task, config=config, **settings)


def compare_tasks(
    tasks: Sequence[PathLike],
    *,
    config: PathLike | None = None,
    out: PathLike | None = None,
    tell: Tell | None = None,
    **settings: Any,
) -> Series:
    """Run `compare` on each task in turn. If `out` already holds that series, it goes on.

    A task that fails is passed over, and is named in `Series.problems`.
    """
    file = Path(config) if config else None
    prompter = Prompter(tell)
    unstored = _plain({key: settings.get(key) for key in ("trust", "broker", "alert")})
    with _explained():
        if not (series := SeriesFolder.find(os.fspath(out)) if out else None):
            names = [os.fspath(task) for task in tasks]
            settings = comparison_settings(
                _plain({"task": next(iter(names), None), **settings}), file, str
            )
            run_config = build_config(settings, str, file)
            unstored |= run_config.secret_settings()
            series = plan_series(run_config, names, Path(out) if out else None, prompter)
        return race_series(series, unstored, str, prompter, _race_detached)


def _race_detached(launch: Launch) -> None:
    with contextlib.suppress(RunFailedError):
        _see_through(Run(start_detached(launch).path))


def resume(run: PathLike, *, wait: bool = True, tell: Tell | None = None, **settings: Any) -> Run:
    """Go on with a run that was stopped, killed or paused, or that has finished.

    A budget is the new total, or after a `+`, an amount to add: `resume(run, time="+2h")`. A run
    that has no budget left is returned as it is. With `wait=False`, the race goes on in the
    background. Otherwise this ends as `run` does.
    """
    with _explained():
        folder = RunFolder.find(os.fspath(run))
        with contextlib.suppress(resuming.NothingLeftError):
            if launch := resuming.prepare_resume(folder, _plain(settings), str, Prompter(tell)):
                start_detached(launch)
        if wait:
            _see_through(Run(folder.path))
            if folder.state().config.drafting:
                accept_unasked(folder)
    return Run(folder.path)


def open_run(run: PathLike) -> Run:
    """Read a run, by its folder or its name. It may be live."""
    with _explained():
        folder = RunFolder.find(os.fspath(run))
        folder.open_log().close()  # A log that cannot be read is reported here, not later.
    return Run(folder.path)


def ask(
    run: PathLike,
    question: str,
    *,
    team: int | None = None,
    agent: int | None = None,
    model: PathLike | None = None,
    server: str | Sequence[str] | None = None,
) -> Answer:
    """Put a question to a copy of an agent of a live or finished run. The race does not change.

    >>> teamrace.ask(run, "Why this layout?", team=2).ask("What would you try next?").text

    By default it is the agent that found the best. `model` and `server` say where those now are,
    if the run has ended and they have moved.
    """
    with _explained():
        folder = RunFolder.find(os.fspath(run))
        team, agent = whom_to_ask(folder.state(), team, agent)
        settings = _plain({"model": model, "server": server})
        return answer_to(Interview(folder, team, agent, settings=settings), question)


def combine(
    run: PathLike, *, time: str | float | None = None, tell: Tell | None = None, trust: bool = False
) -> Combination:
    """Join the gains of a finished race's teams on a repository, and drop what gains nothing.

    `time` is a limit, such as "30m". If that runs out, or this is interrupted, the next call goes
    on from there. `tell` is called with a line for each comparison.
    """
    with _explained():
        seconds = seconds_in(time, "time")
        folder = RunFolder.find(os.fspath(run))
        say = Prompter(tell).tell
        return run_blocking(combine_run(folder, seconds, lambda step: say(str(step)), trust=trust))


def verify(
    task: PathLike,
    file: PathLike,
    *,
    sandbox: bool = True,
    tell: Tell | None = None,
    **settings: Any,
) -> Verdict:
    """Score one answer: a file, a folder or a patch. The settings are the task's, as `params` is.

    A wrong answer gives a verdict that is not `valid`. A wrong task or path raises UserError.
    """
    with _explained():
        choice = validated(TaskChoice, _plain({"task": task, **settings}), str)
        return judge_file(choice, os.fspath(file), sandbox=sandbox, prompter=Prompter(tell))[0]


def _see_through(started: Run) -> Run:
    try:
        started.wait()
    except KeyboardInterrupt:
        started.stop()
        raise
    if started.status == "failed":
        error = RunFailedError("The run failed.", started.reason)
        error.run = started
        raise error
    return started


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Paths become text, as in a config file. None leaves a setting at its default."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    for key, value in settings.items():
        require_shallow(value, key)
    return {key: plain(value) for key, value in settings.items() if value is not None}


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(error) from error
