"""Check all that a new run needs before its folder exists, then write its first event."""

import contextlib
import functools
import os
import secrets
from dataclasses import replace
from pathlib import Path

from teamrace.engine.bus.client import require_broker
from teamrace.engine.client.checked_task import CheckedTask
from teamrace.engine.client.earlier_run import EarlierRun, Inheritance
from teamrace.engine.client.found_commands import with_found_commands
from teamrace.engine.client.moved_patch import PatchConflictError, carried_over
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.cluster import require_ray
from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.harnesses.requirements import require_harnesses
from teamrace.engine.machine_needs import require_disk, shortages
from teamrace.engine.models.server.server_info import describe_server
from teamrace.engine.record import events
from teamrace.engine.record.kept_files import keep_with_head_start
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.alerts import require_alerts
from teamrace.engine.run.early_finish import require_possible_finish
from teamrace.engine.run.engine_start import Launch
from teamrace.engine.run.rescoring import measure_head_start
from teamrace.engine.scoring.judge import Judge, NoScoreError
from teamrace.engine.scoring.unseen import try_unseen
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.drafting.draft_kinds import ready_for_agents
from teamrace.tasks.loading.catalogue import choose_task, lasting_name, unscored_repository
from teamrace.tasks.preparing.baseline import measure_baseline
from teamrace.tasks.preparing.consent import as_stored
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.parts.trial import require_unseen_scores
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.settling import WhichScoreError, settled
from teamrace.tasks.preparing.task_copies import Tell, link_tree
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.availability import require_sandbox


def prepare_run(
    config: RunConfig,
    prompter: Prompter,
    out: Path | None = None,
    earlier: EarlierRun | None = None,
) -> Launch:
    """Take a run from its config to a log that an engine can start from. It may block for minutes.

    The app, the command line and the Python interface all start a run through this. Each catches
    NeedsBenchmarkError, has the benchmark drafted, and calls this again.
    """
    folder = run_blocking(check_surroundings(config, out))
    prompter.obtain_consent([choose_task(config)], confined=config.sandbox)
    attempt = functools.partial(_try_and_ask, prompter, earlier)
    if repository := unscored_repository(config):
        config, checked = with_found_commands(repository, config, prompter, attempt)
    else:
        parts = earlier.folder.state().config.parts if earlier else None
        config, checked = attempt(config, dict(parts.answers) if parts else {})
    require_possible_finish(config, _facts(checked))
    require_disk(config, size := checked.ready.copy_bytes, folder.path)
    lacks = shortages(config, size, checked.baseline, folder.path)
    prompter.introduce(replace(checked, shortages=tuple(lacks)))
    model = None
    if config.model_is_here:
        from teamrace.engine.client.model_file import prepare_model

        config, model = prepare_model(config, folder, prompter)
    config, chosen = sized(config, checked)
    prompter.confirm_start(chosen)
    return begin_run(config, checked, folder, model)


def _try_and_ask(
    prompter: Prompter, earlier: EarlierRun | None, config: RunConfig, answers: dict[str, bool]
) -> tuple[RunConfig, CheckedTask]:
    """`answers` say which files in doubt are protected. The config may gain a metric."""
    asking = Asking(prompter.is_measure, answers)
    try:
        return config, try_task(config, prompter.tell, earlier, asking)
    except WhichScoreError as question:
        if not (metric := prompter.choose_score(question.choices)):
            raise
    config = config.model_copy(update={"metric": metric})
    return config, try_task(config, prompter.tell, earlier, asking)


async def check_surroundings(config: RunConfig, out: Path | None) -> RunFolder:
    """Check the servers, the broker, Ray and the sandbox, and return where the run will go."""
    folder = RunFolder.choose(out, choose_task(config).name)
    require_ray(config)
    require_alerts(config.alert)
    if config.ray in (None, "local"):  # A cluster's nodes check for themselves.
        require_harnesses(config)
    for own_model, its_config in config.by_model().items():
        if its_config.server:
            await describe_server(its_config)
        elif own_model and its_config.model_is_here:
            from teamrace.engine.models.local.model_choice import find_again

            find_again(its_config, folder)
    if config.broker:
        await require_broker(BrokerAddress.parse(config.broker))
    if config.sandbox:
        await require_sandbox()
    return folder


def try_task(
    config: RunConfig, tell: Tell, earlier: EarlierRun | None = None, asking: Asking | None = None
) -> CheckedTask:
    """Install, set up and score what agents start from. It blocks, perhaps for minutes."""
    inheritance = earlier.inheritance() if earlier else None
    ready = ready_for_agents(choose_task(config), confined=config.sandbox, tell=tell, asking=asking)
    if ready.task.UNTOUCHED is not None or ready.task.example("starter", ready.folder):
        tell(f"Scoring the {ready.STARTING_POINT}.")
    ready, baseline = run_blocking(settled(ready, measure_baseline))
    run_blocking(require_unseen_scores(ready))
    baseline = baseline.model_copy(update={"profile": run_blocking(ready.profile(baseline))})
    if not (earlier and inheritance):
        return CheckedTask(ready, baseline)
    head_start = run_blocking(_head_start(ready, baseline, earlier.folder, inheritance, tell))
    return CheckedTask(ready, baseline, head_start, inheritance)


async def _head_start(
    ready: ReadyTask, baseline: Baseline, earlier: RunFolder, inheritance: Inheritance, tell: Tell
) -> tuple[events.HeadStart, bytes] | None:
    answer = inheritance.answer
    source = inheritance.parent.source
    try:
        if copy := ready.snapshot_folder:
            answer = carried_over(answer, Snapshot(earlier.task_copy), Snapshot(copy))
        if copy and not answer:
            tell(f"The repository already has {source}. Teams start from it.")
            return None
        start = await measure_head_start(ready, baseline, earlier.path.name, answer)
        return await _tried_unseen(start, answer, ready, baseline, tell), answer
    except PatchConflictError as error:
        raise UserError(
            f"The starting answer, {source}, does not fit the repository as it is. {error}",
            "Merge `teamrace export --branch NAME --as-scored` yourself, and leave out --from.",
        ) from None
    except NoScoreError as error:
        raise UserError(
            f"The starting answer, {source}, does not score on this task. {error}",
            "Choose a valid answer, and use that run's task and parameters.",
        ) from None


async def _tried_unseen(
    start: events.HeadStart, answer: bytes, ready: ReadyTask, baseline: Baseline, tell: Tell
) -> events.HeadStart:
    """Every team builds on the head start, so a false gain in it would spoil the whole race."""
    judge = Judge.of(ready, ready.sandbox(), baseline)
    if not judge.unseen or baseline.score is None:
        return start
    tell(f"Trying the best of {start.run} on the unseen benchmark.")
    found = await try_unseen(judge, answer, start.score, baseline.score)
    if found.check.state == "failed":
        raise UserError(
            f"The best answer of {start.run} loses its gain on the unseen benchmark: "
            f"{found.check.detail}.",
            "Leave out --from, so that the teams start from the repository as it is.",
        )
    return start.model_copy(update={"checks": (*start.checks, found.check)})


def sized(config: RunConfig, tried: CheckedTask) -> tuple[RunConfig, str]:
    """Choose the size for `team_size = "auto"`. Return the config, and how it was chosen."""
    if not config.auto_size:
        return config, ""
    from teamrace.engine.analysis.team_size import choose_team_size
    from teamrace.engine.models.files.sources import parse_source

    model = (
        run_blocking(describe_server(config)) if config.server else parse_source(str(config.model))
    )
    return choose_team_size(config, tried.ready.task, model.name)


def begin_run(
    config: RunConfig, tried: CheckedTask, folder: RunFolder, model: Path | None
) -> Launch:
    """Make the run's folder, and write its first event. `model` is a local model's file."""
    copy = tried.ready.snapshot_folder
    lock = folder.claim()
    with contextlib.ExitStack() as on_error:
        on_error.callback(os.close, lock)
        if copy:
            link_tree(copy, folder.task_copy)
        if tried.head_start and tried.inheritance:
            keep_with_head_start(folder.path, tried.inheritance.files)
            (folder.path / tried.head_start[0].file).write_bytes(tried.head_start[1])
        first: list[events.AnyEvent] = [
            events.RunStarted(
                run_id=secrets.token_hex(8),
                config=_spelled_out(config, tried.ready),
                task=_facts(tried),
                paths=events.Paths(run=folder.path, task_copy=copy, model=model),
                parent=tried.inheritance.parent if tried.inheritance else None,
            )
        ]
        folder.start_log(first + debug_events(config))
        on_error.pop_all()
    folder.enlist()
    return Launch(folder=folder.path, lock=lock, broker=config.broker, alerts=config.alert)


def debug_events(config: RunConfig) -> list[events.AnyEvent]:
    return [events.BY_A_PERSON] if config.debug else []


def _facts(tried: CheckedTask) -> events.TaskFacts:
    task = tried.ready.task
    return events.TaskFacts(
        name=task.name,
        goal=task.manifest.goal,
        floor=task.floor_given(tried.baseline.score),
        params=task.params,
        best_known=task.best_known,
        baseline=tried.baseline,
        less_protected=task.manifest.less_protected,
        graded_at_deadline=task.manifest.graded_at_deadline,
        head_start=tried.head_start and tried.head_start[0],
        scorer=tried.ready.verifier().scorer_hash,
    )


def _spelled_out(config: RunConfig, ready: ReadyTask) -> RunConfig:
    """Fill in paths and defaults, so that the log means the same elsewhere and after upgrades."""
    paths = ready.task.manifest.read_only
    choice = ready.task.settings(config)
    update = {
        **{name: getattr(choice, name) for name in TaskChoice.model_fields},
        "task": lasting_name(ready.task),
        "read_only": paths[len(paths) - len(choice.read_only) :],
        "gpu": ready.task.manifest.gpu,
        **as_stored(ready.task, confined=ready.confined),
        "team": config.groups,
        "teams": None,
        "team_size": None,
        "auto_size": False,
        "agent_count": config.agent_count if config.is_comparison else None,
        "time": config.time if config.prices.gpu_hour and config.dollars else config.seconds,
    }
    return config.without_secrets().model_copy(update=update)
