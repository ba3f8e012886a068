"""The simulated nights of docs/scores.md: `make false-winners`, or with `TRIAL="timings coin"`."""

import asyncio
import sys

from support.nights import Night, coin, passes, steady, timing

NIGHTS = 60
SUBMISSIONS = 1000
GAINS = 200
TIMED = {"goal": "min", "timed": True}
KINDS = {  # How the night begins, an answer with no gain, and one with a gain of 10%.
    "timings": ({**TIMED, "baseline": timing(1)}, timing(1), timing(0.9)),
    "passes": ({"baseline": passes(0.7)}, passes(0.7), passes(0.77)),
    "coin": ({"baseline": steady(5)}, coin(10, 0.5), coin(6, 0.75, low=4)),
    "rare-loss": ({"baseline": steady(5)}, coin(6, 5 / 6), coin(5.6, 55 / 56)),
}


async def has_false_winner(seed, start, no_gain):
    night = Night(seed, **start)
    await night.submit(*[no_gain] * SUBMISSIONS)
    winner = await night.finish()
    # A steady answer that equals the baseline claims no gain.
    return winner is not None and night.board.best.score != night.board.baseline.score


async def gain_wins(seed, start, gain):
    """It comes last in the night, when the test is strictest, and is submitted once."""
    night = Night(seed, **start)
    night.submissions = SUBMISSIONS - 1
    await night.submit(gain)
    return await night.finish() is gain


async def main():
    for name in sys.argv[1:] or KINDS:
        start, no_gain, gain = KINDS[name]
        found = sum([await gain_wins(seed, start, gain) for seed in range(GAINS)])
        print(f"{name}: a gain of 10% won in {found} of {GAINS} nights.", flush=True)
        false = sum([await has_false_winner(seed, start, no_gain) for seed in range(NIGHTS)])
        print(f"{name}: {false} of {NIGHTS} nights with no gain had a winner.", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
