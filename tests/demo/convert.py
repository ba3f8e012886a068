"""Make the recording of `teamrace demo` from a run: .venv/bin/python tests/demo/convert.py RUN

The run's model must have been a large hosted one that answered through a relay, since the labels
say so. Every event stays, with its time. The relay could only guess at tokens, so the counts and
their prices are taken out. So are the server's address and this machine's paths.
"""

import json
import sys
from pathlib import Path

from teamrace.engine.record.kept_files import KeptFiles, list_name
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.program import is_code
from teamrace.verifiers.common.app_folders import cache_folder

RECORDING = Path(__file__).parents[2] / "tui" / "demo" / "recording.jsonl"
MODEL = "a large hosted model"
LABEL = "a hosted model, not the local one"
PROVENANCE = (
    "The model is not the local one that teamrace downloads. No take was picked: one earlier take "
    "was cut off before any score. The teams were nudged to use their forum. Team 2's agent 1 and "
    "team 3's solo agent said that they refined a published layout, recalled from memory. Replies "
    "came through a relay, so the clock says nothing of speed."
)


def files_of(folder, submission):
    """The answer, and the code that was in its agent's folder."""
    team = folder.team(submission.team)
    listed = team / list_name(submission.id)
    kept = KeptFiles.model_validate_json(listed.read_bytes()).files
    paths = [team / submission.file, listed, *(team / f.file for f in kept if is_code(f.name))]
    return {str(path.relative_to(folder.path)): path.read_bytes().decode() for path in paths}


def lines_of(folder):
    stored = set()
    with folder.open_log() as log:
        for event in log.events():
            line = event.model_dump(mode="json", exclude={"paths"}, exclude_defaults=True)
            line["type"] = event.type
            if "config" in line:
                line["config"] |= {"server": [], "model": None, "label": LABEL}
            if event.type == "run_started":
                line["provenance"] = PROVENANCE
            elif event.type == "model_ready":
                line["model"]["name"] = MODEL
            elif event.type == "turn":
                line["reply"]["usage"] = {}
                line["dollars"] = 0
            elif event.type == "submission":
                files = files_of(folder, event)
                line["stored"] = {name: text for name, text in files.items() if name not in stored}
                stored.update(files)
            yield json.dumps(line, separators=(",", ":"))


def convert(folder):
    text = "\n".join(lines_of(folder)) + "\n"
    stand_ins = {cache_folder(): "~/.cache/teamrace", folder.path: "RUN", sys.base_prefix: "/usr"}
    for path, stand_in in stand_ins.items():
        text = text.replace(str(path), stand_in)
    for path in (Path.home(), folder.path.parent, RECORDING.parents[3]):
        assert f"{path}/" not in text, f"The recording would name {path}."
    RECORDING.write_text(text)


if __name__ == "__main__":
    convert(RunFolder.find(sys.argv[1]))
