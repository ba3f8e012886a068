"""Estimate the 27B's speed on several cards. Run it with `make gpu-simulation`.

Every card gets an RTX 4090's rates, so the rows differ only by memory. TRIAL=24 runs one card.
"""

import sys

from support.published_rates import comparisons
from support.simulated_gpu import simulate
from teamrace.engine.machine.hardware import Gpu, Machine
from teamrace.engine.models.files.presets import COMPACT, LARGEST, compact_pays
from teamrace.engine.models.local.planner import Wishes, make_plan
from teamrace.engine.units import GIB, MIB

HOURS = 3
TEAM_SIZES = {6: 3, 9: 3, 20: 5, 100: 10}


def workstation(gigabytes):
    """With 32 GB of memory, and a desktop that takes some of that and of the card."""
    free = gigabytes * GIB - 512 * MIB
    return Machine((Gpu("simulated", free, free),), 30 * GIB, disk_free=500 * GIB, cores=8)


def choices(machine, agents):
    """From no loss of quality to the most."""
    takes_compact = compact_pays(machine, Wishes(agents))
    yield "exact", LARGEST, Wishes(agents, cache_type="f16")
    yield "default", COMPACT if takes_compact else LARGEST, Wishes(agents)
    yield "smallest", COMPACT, Wishes(agents, cache_type="q4_0")


def main(cards):
    print("work     weights    at once published estimate")
    for work, file, agents, published, estimated in comparisons():
        print(f"{work:8} {file:10} {agents:7} {published:9.1f} {estimated:8.1f}")
    print(f"\nEstimates, over {HOURS} simulated hours.")
    print("card agents choice   weights   cache  layout   layers context loaded", end=" ")
    print("tokens/s stalled TiB/h spread")
    for gigabytes in cards:
        for agents, team_size in TEAM_SIZES.items():
            machine, outcomes = workstation(gigabytes), {}
            for name, preset, wishes in choices(machine, agents):
                plan = make_plan(preset.shape, machine, wishes)
                if (key := (preset.name, plan)) not in outcomes:
                    outcomes[key] = simulate(preset.shape, plan, agents, team_size, HOURS)
                got = outcomes[key]
                print(
                    f"{gigabytes:4} {agents:6} {name:8} {preset.quantisation:9} "
                    f"{plan.cache_type:6} {'shared' if plan.pool else 'separate':8} "
                    f"{plan.gpu_layers:6} {plan.context:7} {got.loaded:6.1f} "
                    f"{got.tokens_a_second:8.0f} {got.stalled:7.1%} "
                    f"{got.bytes_an_hour / GIB / 1024:5.3f} {got.spread:6.1%}"
                    f"{'  recomputed' * got.recomputed}",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or (16, 24, 48))
