"""Build the record of one agent's work from the log."""

import json

from teamrace.engine.record.activity import command_in
from teamrace.engine.record.log import EventLog, Query
from teamrace.engine.record.state import Round
from teamrace.engine.teams.team_store import AgentRecord, Attempt, JobRecord

LATEST_TURNS = 100
_KNOWN_STAGES = ("live", "confirm", "rescore")
"""Scores on hidden cases are never shown to an agent."""


def read_record(log: EventLog, team: int, agent: int, present: Round) -> AgentRecord:
    def own(kind: str, limit: int | None = None) -> Query:
        return Query(
            team=team, agent=agent, types=[kind], after=present.seq, limit=limit, newest=bool(limit)
        )

    attempts = {
        number: Attempt(
            id=number,
            file=file,
            outcome=outcome,
            score=score,
            counts=counts != 0,
            feedback="" if outcome == "failure" else feedback,
        )
        for _, _, number, stage, file, outcome, score, counts, feedback in log.fields(
            own("verdict"), "submission", "stage", "file", "outcome", "score", "counts", "feedback"
        )
        if (stage or "live") in _KNOWN_STAGES and number > present.submissions_before
    }
    endings = {job: ending for *_, job, ending in log.fields(own("job_ended"), "id", "ending")}
    turns = log.fields(own("turn", LATEST_TURNS), "reply.calls")
    calls = [(c["name"], c["arguments"]) for *_, text in turns for c in json.loads(text)]
    files = [str(a.get("path", "")) for name, a in calls if name.startswith(("write", "edit"))]
    return AgentRecord(
        attempts=[attempts[number] for number in sorted(attempts)],
        jobs=[
            JobRecord(id=job, command=command, ending=endings.get(job))
            for *_, job, command in log.fields(own("job_started"), "id", "command")
        ],
        posts_read=sorted({post for *_, post in log.fields(own("post_read"), "id")}),
        files=[*dict.fromkeys(filter(None, reversed(files)))][::-1],
        commands=[*filter(None, (command_in(arguments) for _, arguments in calls))],
    )
