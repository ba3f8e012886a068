"""How evenly the devices are loaded, window by window."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0x0F1AD5BF27F5C03006B581E9, "final": 0x1EBF0C698CDFEA4C3776B6DC}


def score(answer: Any, cases: str) -> tuple[float, str, object] | str:
    rng, balances = np.random.default_rng(SEEDS[cases]), []
    for _ in range(6):
        trace, previous, loads = world.make_trace(rng), world.FIRST_PLACEMENT, []
        for window in range(world.WARM_UP, len(trace)):
            placement = answer.expect(
                answer.place(trace[:window], previous), *previous.shape, whole=True
            )
            if set(placement.ravel()) != set(range(world.EXPERTS)):
                return f"Place every expert from 0 to {world.EXPERTS - 1}, and no other."
            balances.append(world.balance(placement, previous, trace[window]))
            loads.append(world.device_loads(previous := placement, trace[window]))
    shown = (np.transpose(loads) / np.mean(loads) / 2).clip(0, 1).round(2)
    return (
        float(np.mean(balances)),
        "",
        {"fields": {"each device's load over the last trace": shown}},
    )
