"""The demonstration. `tests/demo/convert.py` made its recording."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from teamrace.engine.record.events import EVENT
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.verifiers.common.app_folders import made_once

RECORDED_SECONDS = 90
LIVE_SETTINGS: dict[str, Any] = {
    "task": "circle-packing",
    "teams": 2,
    "team_size": 2,
    "time": "10m",
    "thinking_tokens": 256,
    "label": "nudged to use the forum",
    "instructions": (
        "Time is short, so keep each step small. After each result, post what you did and its "
        "score. Before each new idea, list the forum and read what is new."
    ),
}


def demo_feed() -> ReplayFeed:
    """Each line of the recording is an event, with the text of any files that it stored."""
    text = (resources.files(__name__) / "recording.jsonl").read_text(encoding="utf-8")

    def unpack(path: Path) -> None:
        lines = [json.loads(line) for line in text.splitlines()]
        for line in lines:
            for name, content in line.get("stored", {}).items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content.encode())
        EventLog.create(RunFolder(path).log_file, [EVENT.validate_python(line) for line in lines])

    feed = ReplayFeed(RunFolder(made_once("demo", text, unpack)), length=RECORDED_SECONDS)
    feed.provenance = json.loads(text.partition("\n")[0])["provenance"]
    return feed
