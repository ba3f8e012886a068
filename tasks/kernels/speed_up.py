"""Time a kernel against the starter. The clock and the check are here, outside its process."""

from pathlib import Path
from typing import Any

import harness

CALLS, TOLERANCE = 7, 1e-3


def score(answer: Any) -> tuple[float, str, object] | str:
    device, is_gpu = answer.device()
    scale, times = harness.usual_scale(is_gpu), {}
    # The starter goes first, while no code of the answer's can have touched the process.
    for name, source in (("starter", Path("starter/kernel.cl").read_text()), ("yours", None)):
        answer.build(scale, source)
        calls = [harness.measure(answer, scale) for _ in range(1 + (3 if source else CALLS))]
        if (worst := max(error for _, error in calls)) > TOLERANCE:
            if source:
                raise RuntimeError(f"The starter's output is wrong on {device}, by {worst:.2g}.")
            return f"The output is off by {worst:.2g} of its spread, and {TOLERANCE} is allowed."
        times[name] = 1000 * min(seconds for seconds, _ in calls[1:])
    feedback = f"{times['yours']:.3g} ms against the starter's {times['starter']:.3g}, on {device}."
    bars = [
        f"{name:<8}{'█' * round(40 * ms / max(times.values())) or '▏'} {ms:.3g} ms"
        for name, ms in times.items()
    ]
    return (
        times["starter"] / times["yours"],
        feedback,
        {"text": "\n".join([*bars, str(device)[:200]])},
    )
