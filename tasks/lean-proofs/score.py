"""The weight of the lemmas that the kernel accepts. It replays them here, from their terms."""

import re
import subprocess
from pathlib import Path
from typing import Any

SOUND_FROM = (4, 33, 1)


def score(answer: Any) -> tuple[int, str, object] | str:
    if isinstance(compiled := answer.compile_proofs(), str):
        return compiled
    Path("answer.olean").write_bytes(compiled.tobytes())
    stated = re.findall(r"-- weight (\d+)\ntheorem (\w+)", Path("starter/Proofs.lean").read_text())
    weights = {name: int(weight) for weight, name in stated}
    result = lean("--run", "Check.lean", *weights)
    if result.returncode and "while replaying" in result.stderr:
        return f"The kernel refused it. {result.stderr}"
    if result.returncode:
        raise RuntimeError(f"The check did not run: {result.stdout}{result.stderr}")
    rulings = dict(zip(weights, result.stdout.splitlines(), strict=True))
    proved = [name for name, ruling in rulings.items() if ruling == "proved"]
    notes = [f"{len(proved)} of {len(weights)} are proved."]
    notes += [f"{name}: {why}." for name, why in rulings.items() if why not in ("proved", "sorry")]
    if tuple(map(int, re.findall(r"\d+", lean("--short-version").stdout)[:3])) < SOUND_FROM:
        notes.append("Warning: Lean before 4.33.1 has soundness bugs in its kernel.")
    rows = (
        f"{'✓' if name in proved else '·'} {weight:>3}  {name}" for name, weight in weights.items()
    )
    return sum(weights[name] for name in proved), " ".join(notes), {"text": "\n".join(rows)}


def lean(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["lean", "--threads=2", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")
