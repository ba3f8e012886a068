"""Fill in a repository's settings from the files of autoresearch or pi-autoresearch."""

import contextlib
import json
import re
import shutil
from pathlib import Path
from typing import Any

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.importers.reading import imports_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import read_text
from teamrace.verifiers.git import Git
from teamrace.verifiers.sandbox.limits import Limits

_PI_FILES = (
    (".auto/measure.sh", ".auto/prompt.md", ".auto/checks.sh", ".auto/log.jsonl"),
    ("autoresearch.sh", "autoresearch.md", "autoresearch.checks.sh", "autoresearch.jsonl"),
)
_OVERRULED = (
    "The text above was written for another tool. Here the set-up is done, and the verifier runs "
    "and records each experiment that you submit. So make no branch, and keep no log of results."
)
_USES_HUGGING_FACE = {"kernels", "huggingface_hub", "transformers", "datasets", "diffusers", "timm"}
_TRAINING = {"seconds": 900, "memory_mb": 65_536}


def is_set_up(folder: Path) -> bool:
    has_script = any((folder / names[0]).is_file() for names in _PI_FILES)
    return has_script or all((folder / name).is_file() for name in ("program.md", "train.py"))


def completed(choice: TaskChoice, folder: Path) -> TaskChoice:
    """What the user gave wins. With a scoring command of theirs, the files are not read at all."""
    if choice.score or choice.time_command or not is_set_up(folder):
        return choice
    names = next((names for names in _PI_FILES if (folder / names[0]).is_file()), None)
    found = _from_pi(folder, names, choice) if names else _from_program(folder, choice)
    for key, value in found.items():
        given = getattr(choice, key)
        if key != "limits":
            found[key] = [*value, *given] if isinstance(value, list) else given or value
    return choice.model_copy(update=found)


def _from_program(folder: Path, choice: TaskChoice) -> dict[str, Any]:
    uses_uv = shutil.which("uv") and (folder / "uv.lock").is_file()
    caches = [Path.home() / ".cache/autoresearch"]
    modules = {name.partition(".")[0] for name in imports_of(folder.glob("*.py"))}
    if modules & _USES_HUGGING_FACE:
        caches.append(Path.home() / ".cache/huggingface/hub")
    return {
        "goal": f"{read_text(folder / 'program.md').strip()}\n\n{_OVERRULED}",
        "score": "uv run train.py" if uses_uv else "python train.py",
        "metric": "val_bpb",
        "minimize": True,
        "protect": [name for name in ("prepare.py", "program.md") if (folder / name).exists()],
        "edit": [] if choice.edit else ["train.py"],
        "read_only": [str(cache) for cache in caches if cache.is_dir()],
        "env": ["HF_HUB_OFFLINE=1"],
        "gpu": "cuda" in read_text(folder / "train.py"),
        "limits": Limits.model_validate(_TRAINING | choice.limits.model_dump()),
    }


def _from_pi(folder: Path, names: tuple[str, ...], choice: TaskChoice) -> dict[str, Any]:
    measure, prompt, checks, log = (name if (folder / name).is_file() else "" for name in names)
    text = read_text(folder / prompt).strip() if prompt else ""
    primary = re.search(r"Primary\W*:\W*([\w.]+)(.*)", text, re.IGNORECASE)
    session = _last_session(folder / log) if log else {}
    said = re.search(r"(lower|higher) is better", primary[0] if primary else text, re.IGNORECASE)
    direction = session.get("bestDirection") or (said and said[1].lower())
    if not (direction or choice.minimize):
        raise UserError(
            f"Nothing in {folder} says whether a lower or a higher score is better.",
            f'Give --minimize, or write "higher is better" in {names[1]}.',
        )
    own = [*filter(None, [measure, prompt, checks])]
    ignored = Git.of_user(folder).search("check-ignore", *own).decode().splitlines()
    return {
        "goal": text and f"{text}\n\n{_OVERRULED}",
        "score": f"bash {measure}",
        "check": f"bash {checks}" if checks else None,
        "metric": session.get("metricName") or (primary and primary[1]),
        "minimize": direction == "lower",
        "protect": [name for name in own if name not in ignored],
        "read_only": sorted({name.partition("/")[0] for name in ignored}),
    }


def _last_session(log: Path) -> dict[str, Any]:
    for line in reversed(read_text(log, 64 << 20).splitlines()):
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line), dict) and entry.get("type") == "config":
                return entry
    return {}
