"""Keep the code that a model wrote in a fenced block, and took to be saved and run."""

import contextlib
import re
import sys
from dataclasses import dataclass

from markdown_it import MarkdownIt

from teamrace.engine.teams.member import Workspace
from teamrace.verifiers.sandbox.files import FileToolError
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

MOST_SAVED = 3

_LANGUAGES = {
    "python": (".py", "python"),
    "python3": (".py", "python"),
    "py": (".py", "python"),
    "bash": (".sh", "bash"),
    "sh": (".sh", "bash"),
    "shell": (".sh", "bash"),
    "javascript": (".js", "node"),
    "js": (".js", "node"),
    "c": (".c", ""),
    "cpp": (".cpp", ""),
    "c++": (".cpp", ""),
    "rust": (".rs", ""),
    "go": (".go", ""),
    "java": (".java", ""),
    "lean": (".lean", ""),
    "json": (".json", ""),
}
"""Each one's suffix, and the program that runs it with no build."""
_FILE_NAME = re.compile(r"(?<![\w./-])\w[\w-]{0,40}\.[a-z]{1,4}\b")


@dataclass(frozen=True)
class SavedBlock:
    path: str
    command: str
    """What would run it. It is empty for data, and for code that needs a build."""
    is_an_answer: bool
    """Whether it is the kind of file that the task takes."""


def save_code_blocks(workspace: Workspace, text: str, turn: int) -> list[SavedBlock]:
    """No file is replaced, and doing this again for the same reply changes nothing."""
    tokens = MarkdownIt().parse(text)
    prose = "\n".join(token.content for token in tokens if token.type == "inline")
    fences = [token for token in tokens if token.type == "fence"]
    blocks = [(fence.info.strip().lower(), fence.content) for fence in fences]
    answer_name = workspace.task.manifest.file_name or ""
    # JSON that cannot be an answer is nearly always a call, written in the wrong way.
    wanted = _LANGUAGES.keys() - (set() if answer_name.endswith(".json") else {"json"})
    blocks = [(language, code) for language, code in blocks if language in wanted and code]
    saved = []
    for number, (language, code) in enumerate(blocks[:MOST_SAVED], start=1):
        suffix, runner = _LANGUAGES[language]
        own_name = f"block_{turn}_{number}{suffix}"
        if answer_name:
            title = code.partition("\n")[0] if code.startswith(("#", "//")) else ""
            given = _name_in(title, suffix) or _name_in(prose, suffix)
            names = [given, own_name] if given else [own_name]
        else:  # The whole folder is the answer, and this is no part of it yet.
            names = [f"{STATE_FOLDER}/{own_name}"]
        folder = workspace.folder
        if path := next((name for name in names if folder.has_room_for(name, code.encode())), ""):
            with contextlib.suppress(FileToolError):
                folder.write(path, code.encode())
                command = f"{runner} {path}" if runner else ""
                saved.append(SavedBlock(path, command, answer_name.endswith(suffix)))
    return saved


def _name_in(text: str, suffix: str) -> str:
    """The one file of this kind that a text names. A module of Python's must not be shadowed."""
    names: set[str] = {name for name in _FILE_NAME.findall(text) if name.endswith(suffix)}
    name = names.pop() if len(names) == 1 else ""
    return "" if name.removesuffix(".py") in sys.stdlib_module_names else name
