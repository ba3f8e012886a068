"""Call a task's `score` function. Runs as a script in the task Python, without teamrace.

It takes `question.json` from its home folder, and leaves `verdict.json` there.
"""

import json
import math
import numbers
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

MAX_PICTURE_BYTES = 1 << 20


def to_verdict(result: object) -> dict[str, object]:
    if isinstance(result, str):
        return {"outcome": "invalid", "feedback": result}
    score, feedback, *picture = result if isinstance(result, tuple) else (result, "")
    if isinstance(score, bool) or not isinstance(score, numbers.Real) or not math.isfinite(score):
        raise ValueError(f"score() returned {score!r}, which is not a finite number or a reason.")
    verdict = {"outcome": "valid", "score": float(score), "feedback": str(feedback)}
    return verdict | {"picture": plain(picture[0])} if picture else verdict


def plain(picture: object) -> object:
    """Without numpy's types. What cannot be made plain becomes text, and is refused later."""
    try:
        text = json.dumps(picture, default=lambda value: value.tolist())
    except (AttributeError, TypeError, ValueError):
        return "not plain data"
    return json.loads(text) if len(text) < MAX_PICTURE_BYTES else "too large"


def call_answer(function: Callable[..., object], question: dict[str, Any]) -> dict[str, object]:
    calls = runpy.run_path(str(Path(__file__).with_name("function_calls.py")))
    try:
        return to_verdict(function(calls["Answer"](question["channel"]), **question["params"]))
    except (calls["AnswerEnded"], EOFError, ConnectionError):  # A scorer may use the socket itself.
        return to_verdict("The answer ended.") | {"cause": "answer_ended"}
    except calls["AnswerFault"] as fault:
        return to_verdict(str(fault))


def judge(scorer: Path, question: dict[str, Any]) -> dict[str, object]:
    at_fault = "failure"
    try:
        function = runpy.run_path(str(scorer)).get("score")
        if function is None:
            return {"outcome": "failure", "feedback": f"{scorer.name} defines no function score."}
        if "answer" not in question:
            return {"outcome": "invalid", "feedback": "The scorer loads."}
        if "channel" in question:
            return call_answer(function, question)
        at_fault = "invalid" if question["runs_answer"] else "failure"
        answer = Path(question["answer"]) if question["is_path"] else question["answer"]
        return to_verdict(function(answer, **question["params"]))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename not in (__file__, "<frozen runpy>")]
        cause = "".join(traceback.format_exception_only(error))
        trace = f"{cause}{''.join(traceback.format_list(own[-6:]))}"
        return {"outcome": at_fault, "feedback": f"The scorer raised {trace}"}


def main(scorer: Path) -> None:
    home = Path.home()
    question = json.loads((home / "question.json").read_text())
    (home / "question.json").unlink()  # An answer that the scorer runs must not find the seal.
    sys.path[0:1] = [str(Path.cwd()), str(Path.cwd() / "input")]
    verdict = judge(scorer, question)
    (home / "verdict.json").unlink(missing_ok=True)
    (home / "verdict.json").write_text(json.dumps({"seal": question["seal"], **verdict}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
