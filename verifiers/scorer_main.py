"""Call a task's `score` function. Runs as a script in the task Python, without teamrace.

It takes `question.json` from its home folder, and leaves `verdict.json` there. One process
starts for each verdict, so it imports only what that verdict needs.
"""

from __future__ import annotations

import json
import math
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_PICTURE_BYTES = 1 << 20
LATE_IMPORTS = ("numbers", "pathlib", "pkgutil", "runpy", "traceback", "typing")
"""They are imported only when needed, unless another file could then stand in for one of them."""


def to_verdict(result: object) -> dict[str, object]:
    if isinstance(result, str):
        return {"outcome": "invalid", "feedback": result}
    score, feedback, *picture = result if isinstance(result, tuple) else (result, "")
    if isinstance(score, bool) or not is_real(score) or not math.isfinite(score):
        raise ValueError(f"score() returned {score!r}, which is not a finite number or a reason.")
    verdict = {"outcome": "valid", "score": float(score), "feedback": str(feedback)}
    return verdict | {"picture": plain(picture[0])} if picture else verdict


def is_real(score: object) -> bool:
    if isinstance(score, int | float):
        return True
    import numbers

    return isinstance(score, numbers.Real)


def run_file(path: str) -> dict[str, Any]:
    """Like `runpy.run_path`, whose imports take longer than most scorers."""
    module = sys.modules["<run_path>"] = type(sys)("<run_path>")
    module.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
    return vars(module)


def plain(picture: object) -> object:
    """Without numpy's types. What cannot be made plain becomes text, and is refused later."""
    try:
        text = json.dumps(picture, default=lambda value: value.tolist())
    except (AttributeError, TypeError, ValueError):
        return "not plain data"
    return json.loads(text) if len(text) < MAX_PICTURE_BYTES else "too large"


def call_answer(function: Callable[..., object], question: dict[str, Any]) -> dict[str, object]:
    calls = run_file(os.path.join(os.path.dirname(__file__), "function_calls.py"))
    try:
        return to_verdict(function(calls["Answer"](question["channel"]), **question["params"]))
    except (calls["AnswerEnded"], EOFError, ConnectionError):  # A scorer may use the socket itself.
        return to_verdict("The answer ended.") | {"cause": "answer_ended"}
    except calls["AnswerFault"] as fault:
        return to_verdict(str(fault))


def judge(scorer: str, question: dict[str, Any]) -> dict[str, object]:
    at_fault = "failure"
    try:
        function = run_file(scorer).get("score")
        if function is None:
            name = os.path.basename(scorer)
            return {"outcome": "failure", "feedback": f"{name} defines no function score."}
        if "answer" not in question:
            return {"outcome": "invalid", "feedback": "The scorer loads."}
        if "channel" in question:
            return call_answer(function, question)
        at_fault = "invalid" if question["runs_answer"] else "failure"
        answer = question["answer"]
        if question["is_path"]:
            from pathlib import Path

            answer = Path(answer)
        return to_verdict(function(answer, **question["params"]))
    except (Exception, SystemExit) as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename != __file__]
        lines = traceback.format_exception_only(error)
        if isinstance(error, SyntaxError):
            lines.insert(0, lines.pop())  # Python puts its name after its place.
        cause = "".join(lines)
        trace = f"{cause}{''.join(traceback.format_list(own[-6:]))}"
        return {"outcome": at_fault, "feedback": f"The scorer raised {trace}"}


def hides_a_standard_module(folder: str) -> bool:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return any(name.partition(".")[0] in sys.stdlib_module_names for name in names)


def main(scorer: str) -> None:
    home = os.environ["HOME"]
    with open(f"{home}/question.json") as file:
        question = json.load(file)
    os.unlink(f"{home}/question.json")  # An answer that the scorer runs must not find the seal.
    folders = [os.getcwd(), os.path.join(os.getcwd(), "input")]
    is_plain = not (question["runs_answer"] or question.get("is_path") or "channel" in question)
    if not is_plain or any(map(hides_a_standard_module, folders)):
        for name in LATE_IMPORTS:
            __import__(name)
    sys.argv[0] = scorer
    sys.path[0:1] = folders
    verdict = judge(scorer, question)
    if os.path.lexists(result := f"{home}/verdict.json"):
        os.unlink(result)
    with open(result, "w") as file:
        file.write(json.dumps({"seal": question["seal"], **verdict}))


if __name__ == "__main__":
    main(sys.argv[1])
