"""Judge stored submissions again."""

from collections.abc import AsyncIterator, Iterable

from teamrace.engine import prompts
from teamrace.engine.agents.judge import Judge
from teamrace.engine.record import events
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState, team_folder
from teamrace.tasks.manifest import beats


def stored_answer(folder: RunFolder, submission: events.Submission) -> bytes:
    return folder.answer(f"{team_folder(submission.team)}/{submission.file}", submission.sha256)


def submission_of(verdict: events.VerdictGiven) -> events.Submission:
    return events.Submission(
        team=verdict.team,
        agent=verdict.agent,
        id=verdict.submission,
        file=verdict.file,
        sha256=verdict.sha256,
    )


async def judge_again(
    folder: RunFolder,
    judge: Judge,
    submissions: Iterable[events.Submission],
    bars: dict[int, float | None],
) -> AsyncIterator[events.VerdictGiven]:
    """`bars` holds each team's best so far, which a noisy score must beat twice."""
    for submission in submissions:
        answer, bar = stored_answer(folder, submission), bars.get(submission.team)
        bar = judge.untouched if bar is None else bar
        verdict = await judge.rule(submission, answer, "rescore", bar)
        if verdict.counts and judge.baseline.needs_confirming:
            verdict = await judge.rule(submission, answer, "rescore", bar)
        score = events.counted_score(verdict)
        if score is not None and beats(judge.task.manifest.goal, score, bar):
            bars[submission.team] = score
        yield verdict


def corrections(
    state: RunState, verdicts: list[events.VerdictGiven], *, cleared: bool
) -> list[events.Message]:
    """Tell each agent whose submissions were judged again of its best."""
    bests: dict[tuple[int, int], float | None] = {}
    for verdict in verdicts:
        kept = (
            None if cleared else state.teams[verdict.team - 1].agents[verdict.agent - 1].best_score
        )
        who, score = (verdict.team, verdict.agent), events.counted_score(verdict)
        best = bests.setdefault(who, kept)
        if score is not None and beats(state.task.goal, score, best):
            bests[who] = score
    return [
        events.Message(
            team=team, agent=agent, kind="correction", text=prompts.render("correction", best=best)
        )
        for (team, agent), best in bests.items()
    ]
