"""SmolLM3-3B races with free tool calls: `make real-races`, or with TRIAL=labs or repository.

The first use downloads 6 GB of weights and PyTorch, to convert them. SMOLLM3 can name a GGUF that
is here already. The runs are kept, so that their transcripts can be read with `teamrace replay`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import snapshot_download

import teamrace
from teamrace.engine.machine import peers
from teamrace.verifiers.common.app_folders import made_once

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
FILE = "SmolLM3-3B-Q8_0.gguf"
CONVERTER_NEEDS = ["torch==2.13.0", "transformers==5.27.1", "sentencepiece", "protobuf"]
SEEDS = (1, 2)
SETTINGS = {"tool_calls": "free", "reasoning_effort": "none", "context": 8192, "team_size": 1}

SLOW_PROJECT = {
    "words.py": '''def unique(words):
    """The words without repeats, in the order in which they first appear."""
    found = []
    for word in words:
        if word not in found:
            found.append(word)
    return found
''',
    "test_words.py": """from words import unique

assert unique([]) == []
assert unique(["b", "a", "b", "c", "a"]) == ["b", "a", "c"]
assert unique([str(n % 50) for n in range(200)]) == [str(n) for n in range(50)]
""",
    "bench.py": """from words import unique

print(len(unique([f"word{n * 7919 % 6000}" for n in range(20000)])))
""",
}


def convert(folder):
    weights = snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.jinja", "*.safetensors"])
    with tempfile.TemporaryDirectory() as scratch:
        python = f"{scratch}/bin/python"
        converter = peers.llama_source() / "convert_hf_to_gguf.py"
        for command in (
            [sys.executable, "-m", "venv", scratch],
            [python, "-m", "pip", "install", "--quiet", *CONVERTER_NEEDS],
            [python, converter, weights, "--outtype", "q8_0", "--outfile", folder / FILE],
        ):
            subprocess.run(command, check=True)


def race(task, **settings):
    model = os.environ.get("SMOLLM3") or made_once("models", FILE, convert) / FILE
    started = time.monotonic()
    run = teamrace.run(task, model=str(model), **SETTINGS, **settings)
    minutes = (time.monotonic() - started) / 60
    print(f"{run.path.name}: {run.usage.output_tokens} tokens in {minutes:.0f} minutes.")
    print("Each agent's best:", [team.best for team in run.teams], flush=True)
    return run


def labs():
    enough = True
    for seed in SEEDS:
        run = race("labs", params={"n": 10}, teams=6, agent_turns=6, agent_tokens=1500, seed=seed)
        valid = sum(team.best is not None for team in run.teams)
        print(f"Seed {seed}: {valid} of 6 agents have a valid answer.", flush=True)
        enough = enough and valid >= 4
    return enough


def repository():
    folder = Path(tempfile.mkdtemp(prefix="words-"))
    for name, text in SLOW_PROJECT.items():
        (folder / name).write_text(text)
    author = ["-c", "user.name=teamrace", "-c", "user.email=teamrace@example.com"]
    for command in (["init", "--quiet"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    run = race(
        str(folder),
        goal="Make the function unique in words.py faster",
        check="python test_words.py",
        time_command="python bench.py",
        protect=["bench.py"],
        teams=4,
        agent_turns=8,
        agent_tokens=1500,
        seed=1,
    )
    if run.best:
        print(f"{run.as_json()}\n{run.best.file.read_text()}")
    return run.best is not None


if __name__ == "__main__":
    trials = [
        trial for trial in (labs, repository) if trial.__name__ in sys.argv or not sys.argv[1:]
    ]
    reached = [trial() for trial in trials]
    sys.exit(0 if all(reached) else "A target was missed.")
