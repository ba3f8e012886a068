"""The one-line summary of an event, as a team's pane or a progress line shows it."""

import json
from collections.abc import Mapping
from typing import Literal

from pydantic import JsonValue

from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import Reply, ToolCall
from teamrace.engine.record import events
from teamrace.verifiers.common.text import shorten

MAX_TEXT = 200

Kind = Literal[
    "say", "tool", "error", "post", "read", "valid", "team_best", "run_best", "invalid", "note"
]


class Activity(Frozen):
    seq: int
    agent: int | None
    """None for a person, or for a note on the whole team."""
    kind: Kind
    text: str
    score: float | None = None


def summarise(event: events.AnyEvent) -> list[tuple[Kind, str]]:
    return [(kind, _one_line(text)) for kind, text in _describe(event)]


def _describe(event: events.AnyEvent) -> list[tuple[Kind, str]]:
    match event:
        case events.Turn():
            return _describe_reply(event.reply)
        case events.ToolResult():
            return [] if (fault := event.fault) is None else [("error", fault)]
        case events.Post():
            carried = [file.name for file in event.files]
            carried += [f"submission {event.submission.id}"] if event.submission else []
            attached = f" (with {', '.join(carried)})" if carried else ""
            addressed = f"to a{event.to}: " if event.to else ""
            return [("post", addressed + event.title + attached)]
        case events.PostRead():
            whose = f"a{event.author}'s post" if event.author else "the hint in post"
            return [("read", f"read {whose} {event.id}")]
        case events.VerdictGiven(outcome="failure"):
            return [("error", f"The verifier failed. {event.feedback}")]
        case events.VerdictGiven(stage="final" | "unseen"):
            return [
                (
                    "valid" if event.valid else "invalid",
                    f"On the {event.stage} cases. {event.feedback}",
                )
            ]
        case events.VerdictGiven():
            values = ", ".join(f"{name} {value:g}" for name, value in event.values.items())
            told = event.feedback if event.summary is None else event.summary
            text = f"({values}) {told}" if values else told
            return [("valid" if event.valid else "invalid", text)]
        case events.AgentCrashed():
            return [("error", f"{'Lost' if event.lost else 'Starting again'}: {event.reason}")]
    return [("note", note)] if (note := _note(event)) else []


def _note(event: events.AnyEvent) -> str | None:
    match event:
        case events.Message(kind="hand_over"):
            return "context full: handing over"
        case events.Message(is_retake=True):
            return "a person had the last turn taken again"
        case events.JobEnded():
            return f"job {event.id} {event.ending}"
        case events.AgentEnded(budget="passed"):
            return "done: the draft has passed its check"
        case events.AgentEnded():
            return f"done: {event.budget} spent"
        case events.ShellOpened():
            return "a person opened a shell here"
        case events.TeamPlaced():
            return f"placed on {event.node or 'this machine'}"
        case events.TeamStopped():
            return "a person stopped this team"
        case events.BudgetChanged():
            return event.text
        case events.RoundStarted():
            return round_in_words(event)
    return None


def round_in_words(event: events.RoundStarted) -> str:
    if not (start := event.start):
        return f"round {event.number} starts from the beginning"
    whose = f"team {start.team}'s" if start.team else "the head start's"
    return f"round {event.number} starts from {whose} {start.score:.6g}"


def _describe_reply(reply: Reply) -> list[tuple[Kind, str]]:
    lines: list[tuple[Kind, str]] = [("say", reply.text)] if reply.text else []
    lines += filter(None, map(_describe_call, reply.calls))
    return lines if lines or reply.calls else [("note", "an empty reply")]


def _describe_call(call: ToolCall) -> tuple[Kind, str] | None:
    """Its arguments have not been checked. A tool that is not named here gets a plain line."""
    arguments = call.arguments
    match call.name:
        case "" | "forum_post" | "forum_read":  # A post and a read have events of their own.
            return None
        case "forum_list":
            return "read", "looked at the forum"
        case "read_file" | "write_file" | "edit_file":
            return "tool", f"{call.name.removesuffix('_file')} {arguments.get('path', '')}"
        case "submit":
            answer = arguments.get("path") or arguments.get("answer")
            return "tool", f"submit {answer if isinstance(answer, str) else json.dumps(answer)}"
        case "submissions":
            number = arguments.get("id")
            return "tool", f"fetch submission {number}" if number else "list own submissions"
    if command := command_in(arguments):
        is_job = str(arguments.get("background")).lower() == "true"
        return "tool", f"$ {command} &" if is_job else f"$ {command}"
    shown = [arguments["path"]] if "path" in arguments else arguments.values()
    return "tool", " ".join([call.name, *map(str, shown)])


def command_in(arguments: Mapping[str, JsonValue]) -> str:
    """The shell command in a call, by the names that our own agent, Codex and pi give it."""
    return str(arguments.get("command") or arguments.get("cmd") or "")


def _one_line(text: str) -> str:
    return shorten(" ".join(text[: 4 * MAX_TEXT].split()), MAX_TEXT)
