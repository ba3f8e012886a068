"""The program behind an answer: a command from the log, and the files kept with the submission."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import ValidationError

from teamrace.engine.models.protocol import ToolCall
from teamrace.engine.record import events
from teamrace.engine.record.activity import command_in
from teamrace.engine.record.kept_files import KeptFiles, list_name
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.answer_text import readable
from teamrace.verifiers.sandbox.files import FileToolError, Folder

LATEST_TURNS = 30
MOST_FILES = 4

_CODE = (".py", ".c", ".cc", ".cpp", ".h", ".cl", ".cu", ".rs", ".go", ".js", ".jl", ".sh", ".lean")
_CHANGES = (".patch", ".tar")
_INTERPRETER = r"\b(?:python[\d.]*|node|julia|bash|sh)"
_RUNS = re.compile(rf"(?<![.\w]){_INTERPRETER}\s|\b(?:gcc|cc|clang|rustc|go|cargo)\s|g\+\+\s|\./\w")
_INLINE = re.compile(rf"(?<![.\w]){_INTERPRETER}\s+(?:-[ce]\s|-\s|<<)")
_WRITES = re.compile(r"dump|write|save|fprintf|ofstream|>\s*[\w./-]+\.\w")
_HERE_DOCUMENT = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n).*?^\s*\2$", re.S | re.M)


@dataclass(frozen=True)
class Program:
    command: str
    files: dict[str, str]
    """The text of the files that it names, and of those that they use, by their names."""

    @property
    def is_inline(self) -> bool:
        """Whether the command itself holds the code."""
        return bool(_INLINE.search(self.short_command)) or not self.files

    @property
    def short_command(self) -> str:
        """Without the text of any here-document."""
        return _HERE_DOCUMENT.sub(r"\1…\n\2", self.command)


def is_code(file: str) -> bool:
    """Such an answer is its own program."""
    return file.endswith(_CODE + _CHANGES)


def program_of(folder: RunFolder, verdict: events.VerdictGiven) -> Program | None:
    if is_code(verdict.file):
        return None
    answer_names, sources = _kept(folder, verdict)
    return choose_program(_calls_before(folder, verdict), answer_names, sources)


def choose_program(
    calls: list[ToolCall], answer_names: list[str], sources: dict[str, str]
) -> Program | None:
    """The last program that seems to write the answer's file, or else the last that ran.

    An agent often checks its answer with another program before it submits.
    """
    ran: list[Program] = []
    for call in reversed(calls):
        path = PurePosixPath(str(call.arguments.get("path", "")))
        if call.name.startswith("write") and path.name in answer_names:
            break
        if not _RUNS.search(command := command_in(call.arguments)):
            continue
        program = Program(command, _files_used(command, sources))
        if not (program.files or _INLINE.search(command)):
            continue
        text = "\n".join([command, *program.files.values()])
        if _WRITES.search(text) and any(name in text for name in answer_names):
            return program
        ran.append(program)
    else:
        return next(iter(ran), None)
    return None


def _files_used(command: str, sources: dict[str, str]) -> dict[str, str]:
    used: dict[str, str] = {}
    texts = [command]
    for text in texts:  # It grows, as one file leads to another.
        for name, source in sources.items():
            if _is_hidden(name, sources) and name not in text:
                continue
            if name not in used and len(used) < MOST_FILES and _mentions(text, name):
                used[name] = source
                texts.append(source)
    return used


def _is_hidden(name: str, sources: dict[str, str]) -> bool:
    """Whether its bare name means another file, as `s.py` does beside `posts/1/s.py`."""
    bare = PurePosixPath(name).name
    return bare != name and bare in sources


def _mentions(text: str, name: str) -> bool:
    """By its name, as a module, or as the binary that is built from it."""
    path = PurePosixPath(name)
    whole = rf"(?<![\w.-]){re.escape(path.name)}\b"
    by_stem = rf"(?:\bimport |\bfrom |\./){re.escape(path.stem)}\b(?!\.\w)"
    return bool(re.search(f"{whole}|{by_stem}", text))


def _calls_before(folder: RunFolder, verdict: events.VerdictGiven) -> list[ToolCall]:
    """The agent's latest calls, up to the one that made the submission."""
    own = Query(team=verdict.team, agent=verdict.agent, until=verdict.seq)
    with folder.open_log() as log:
        submissions = log.fields(own.model_copy(update={"types": ["submission"]}), "id")
        until = next((seq for seq, _, number in submissions if number == verdict.submission), 0)
        latest = {"types": ["turn"], "until": until, "limit": LATEST_TURNS, "newest": True}
        turns = [e for e in log.find(own.model_copy(update=latest)) if isinstance(e, events.Turn)]
        if not turns:
            return []
        since = {"types": ["tool_result"], "after": turns[-1].seq, "until": until}
        done = len(log.fields(own.model_copy(update=since)))
    earlier = [call for turn in turns[:-1] for call in turn.reply.calls]
    return earlier + turns[-1].reply.calls[: done + 1]


def _kept(folder: RunFolder, verdict: events.VerdictGiven) -> tuple[list[str], dict[str, str]]:
    """The names that the answer had in its agent's folder, and the code that was there."""
    team = folder.team(verdict.team)
    try:
        kept = KeptFiles.model_validate_json((team / list_name(verdict.submission)).read_bytes())
        sources = {
            file.name: readable(Folder(team).read(file.file, file.bytes))
            for file in kept.files
            if file.name.endswith(_CODE)
        }
    except (OSError, ValidationError, FileToolError):  # Older runs kept no files.
        return [], {}
    copies = (file for file in kept.files if file.file.endswith(verdict.sha256))
    return [PurePosixPath(file.name).name for file in copies], sources
