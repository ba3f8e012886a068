"""Judge stored submissions again."""

import hashlib
import itertools
import os
import statistics
import time
from collections.abc import AsyncIterator, Iterable

from teamrace.engine import prompts
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import events
from teamrace.engine.record.fold_scores import new_board
from teamrace.engine.record.log import Query
from teamrace.engine.record.results import answer_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.judge import FIRST_RUNS, Judge, NoScoreError
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.scoring.scorekeeper import Scorekeeper
from teamrace.engine.threads import in_thread
from teamrace.tasks.definition.task import Task
from teamrace.tasks.drafting.draft_kinds import ready_for_agents
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.baseline import PATIENCE_SECONDS, measure_baseline
from teamrace.tasks.preparing.noise import Baseline, differ
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.settling import settled
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.verifier import Verifier


def stored_task(config: RunConfig) -> Task:
    if os.path.isabs(config.task) and not os.path.isdir(config.task):
        fix = "Put it back, or name its new place with --task on `resume` or `rescore`."
        raise UserError(f"The run's task is no longer at {config.task}.", fix)
    return choose_task(config)


def ready_task(state: RunState) -> ReadyTask:
    """A task folder as it is now, or a repository as it was when the run began."""
    config = state.config
    return ready_for_agents(
        stored_task(config), confined=config.sandbox, copy=state.paths.task_copy
    )


def is_same_scorer(state: RunState, folder: RunFolder, verifier: Verifier) -> bool:
    """Whether the run's scores so far are from this verifier's scorer."""
    known = state.task.scorer
    if not known:
        last = folder.find_events(Query(types=["verdict"], limit=1, newest=True))
        known = getattr(last[0], "scorer", "") if last else ""
    return known in ("", verifier.scorer_hash) or known in getattr(verifier, "earlier_hashes", ())


async def measure_head_start(
    ready: ReadyTask, baseline: Baseline, run: str, answer: bytes
) -> events.HeadStart:
    """Score an earlier run's best. Raises NoScoreError if it has no score on this task."""
    judge = Judge(ready.task, ready.verifier(timed=baseline.timed, baseline=baseline), baseline)
    deadline = time.monotonic() + PATIENCE_SECONDS
    scores: list[float] = []
    while len(scores) < (FIRST_RUNS if judge.may_vary else 1) and time.monotonic() < deadline:
        score, verdict = await judge.measured(lambda: judge.verifier.judge(answer))
        scores.append(score)
    varies = differ(min(scores), max(scores))
    return events.HeadStart(
        run=run,
        score=statistics.fmean(scores) if varies else scores[0],
        file=f"head-start{ready.task.manifest.suffix}",
        sha256=hashlib.sha256(answer).hexdigest(),
        varies=varies,
        checks=verdict.checks,
        memory=verdict.memory,
        picture=verdict.picture,
    )


async def facts_now(folder: RunFolder, state: RunState, ready: ReadyTask) -> events.TaskFacts:
    """The run's facts under the scorer as it is now, which gives a baseline of its own."""
    verifier = ready.verifier()
    update: dict[str, object] = {}
    if not (ready.snapshot_folder or is_same_scorer(state, folder, verifier)):
        _, baseline = await settled(ready, measure_baseline)
        update = {"baseline": baseline, "floor": ready.task.floor_given(baseline.score)}
        if start := state.task.head_start:
            answer = folder.answer(start.file, start.sha256)
            try:
                update["head_start"] = await measure_head_start(ready, baseline, start.run, answer)
            except NoScoreError:
                update["head_start"] = None
    return state.task.model_copy(update=update | {"scorer": verifier.scorer_hash})


def replacement(
    state: RunState, verdicts: list[events.VerdictGiven], facts: events.TaskFacts | None = None
) -> list[events.AnyEvent]:
    """The events that put new verdicts in place of all earlier ones."""
    refuse_new_failures(state, verdicts)
    scorer = {"scorer": verdicts[0].scorer} if verdicts else {}
    cleared = events.ScoresCleared(task=facts or state.task.model_copy(update=scorer))
    done = events.Notice(text=f"The corrected scores count now ({len(verdicts):,} judged).")
    told = corrections(Scoreboard(goal=state.task.goal), verdicts)
    return [cleared, *verdicts, *told, done]


def refuse_new_failures(state: RunState, verdicts: list[events.VerdictGiven]) -> None:
    """Raise if the scorer now fails where it worked, so that a typo cannot erase the bests."""
    unscored = state.board.unjudged | state.board.pending
    for verdict in verdicts:
        if verdict.outcome == "failure" and verdict.path not in unscored:
            cause = verdict.feedback.partition("\n")[0]
            raise UserError(
                f"The scorer now fails on {verdict.path}. {cause}.", "Fix it, and score again."
            )


async def judge_all_again(
    folder: RunFolder, state: RunState, judge: Judge, facts: events.TaskFacts
) -> AsyncIterator[events.VerdictGiven]:
    """Give every submission one new verdict, as if there had been none before."""
    found = await in_thread(lambda: folder.find_events(Query(types=["submission"])))
    submissions = [event for event in found if isinstance(event, events.Submission)]
    board = new_board(facts, is_repository=state.config.is_repository)
    board.reviews = state.board.reviews
    async for verdict in judge_again(folder, judge, submissions, board, after=state.seq):
        yield verdict


async def judge_again(
    folder: RunFolder,
    judge: Judge,
    submissions: Iterable[events.Submission],
    board: Scoreboard,
    after: int,
) -> AsyncIterator[events.VerdictGiven]:
    """Give each one verdict, held against a copy of `board`. `after` is the log's last `seq`."""
    board = board.model_copy(deep=True)
    seqs = itertools.count(after + 1)

    async def read(candidate: Candidate) -> bytes:
        return answer_of(folder, candidate)

    async def note(verdict: events.VerdictGiven) -> None:
        board.take(verdict.model_copy(update={"seq": next(seqs)}))

    keeper = Scorekeeper(judge, board, read, note)
    for submission in submissions:
        answer = answer_of(folder, submission)
        verdict = await judge.rule(submission, answer, "rescore", board)
        if verdict.pending and verdict.valid:
            verdict = await keeper.compare(submission, answer, "rescore")
        await note(verdict)
        yield verdict


def corrections(board: Scoreboard, verdicts: list[events.VerdictGiven]) -> list[events.Message]:
    """Tell each agent whose submissions were judged again what its best is after these."""
    board = board.model_copy(deep=True)
    for verdict in verdicts:
        board.take(verdict)
    messages = []
    for team, agent in dict.fromkeys((verdict.team, verdict.agent) for verdict in verdicts):
        best = board.best_of(team, agent)
        text = prompts.render("correction", best=best.score if best else None)
        messages.append(events.Message(team=team, agent=agent, kind="correction", text=text))
    return messages
