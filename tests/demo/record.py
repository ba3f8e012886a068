"""Record `teamrace demo`: PYTHONPATH=tests .venv/bin/python tests/demo/record.py

The agents' words are scripted, since no model that runs without a GPU collaborates. The engine,
the sandbox, the programs that the agents run and every score are real.
"""

import asyncio
import json
import random
import tempfile
from pathlib import Path

from support.scripted import Race, call, until

RECORDING = Path(__file__).parents[2] / "tui" / "demo" / "recording.jsonl"

GRID = """\
import json
# A 5 x 5 grid, and one small circle in a gap.
circles = [[0.1 + 0.2 * i, 0.1 + 0.2 * j, 0.1] for i in range(5) for j in range(5)]
circles.append([0.2, 0.2, 0.04])
json.dump({"circles": circles}, open("answer.json", "w"))
"""
ROWS = """\
import json
# Staggered rows of equal circles.
r = RADIUS
rows = [[[r + 2 * r * i + r * (j % 2), r + 1.7321 * r * j, r] for i in range(5)] for j in range(6)]
json.dump({"circles": sum(rows, [])[:26]}, open("answer.json", "w"))
"""
GROW = """\
import json, numpy as np
from scipy.optimize import linprog
# With the centres fixed, the best radii are a linear program.
rng, (i, j), best = np.random.default_rng(SEED), np.triu_indices(26, 1), (0, [])
for _ in range(TRIES):
    p = np.array([[0.1 + 0.2 * (k % 5), 0.1 + 0.2 * (k // 5)] for k in range(25)] + [[0.2, 0.2]])
    p += rng.normal(0, NOISE, p.shape)
    pairs = np.eye(26)[i] + np.eye(26)[j]
    walls = [(1e-4, w) for w in np.minimum(p, 1 - p).min(1)]
    fit = linprog(-np.ones(26), pairs, np.hypot(*(p[i] - p[j]).T), bounds=walls)
    if fit.success:
        best = max(best, (-fit.fun, np.c_[p, fit.x - 1e-9].round(10).tolist()))
json.dump({"circles": best[1]}, open("answer.json", "w"))
"""
SOLVE = """\
import json, numpy as np
from scipy.optimize import minimize
rng, (i, j) = np.random.default_rng(SEED), np.triu_indices(26, 1)

def gaps(v):
    x, y, r = v.reshape(3, 26)
    return np.r_[np.hypot(x[i] - x[j], y[i] - y[j]) - r[i] - r[j], x - r, y - r, 1 - x - r, 1 - y - r]

def solve():
START
    fit = minimize(lambda v: -v[52:].sum(), np.r_[p.T.ravel(), [0.03] * 26], method="SLSQP",
                   constraints={"type": "ineq", "fun": gaps}, options={"maxiter": 300})
    x, y, r = fit.x.reshape(3, 26)
    r = r + min(0, gaps(fit.x).min()) - 1e-9
    return r.sum(), np.c_[x, y, r].round(10).tolist()

json.dump({"circles": max(solve() for _ in range(TRIES))[1]}, open("answer.json", "w"))
"""
ANYWHERE = "    p = rng.uniform(0.05, 0.95, (26, 2))"
STAGGERED = """\
    rows = rng.permutation([5, 5, 5, 5, 6])
    p = np.array([[(k + 0.5) / n, (m + 0.5) / 5] for m, n in enumerate(rows) for k in range(n)])
    p += rng.normal(0, 0.04, p.shape)"""


def attempt(words, program, **values):
    for name, value in values.items():
        program = program.replace(name, str(value))
    yield words + call("write_file", path="pack.py", content=program)
    yield call("shell", command="python pack.py") + call("submit", path="answer.json")


def post(words, title, body):
    yield lambda best: words + call("forum_post", title=title.format(best), body=body.format(best))


def read(number, words):
    yield number
    yield call("forum_list")
    yield words + call("forum_read", id=number)


def story():
    yield (
        (1, 1),
        [
            *attempt("A plain grid first, to have a valid score.", GRID),
            *attempt(
                "Now let the radii adapt to shaken centres.", GROW, SEED=1, TRIES=20, NOISE=0.004
            ),
            *post(
                "",
                "FAIL shaking the grid loses to the grid itself",
                "Centres shaken by 0.004, radii by **linear programming**. My best is still {:.4f}.\n\nThe centres have to move *with* the radii.",
            ),
            *attempt("Shake it less.", GROW, SEED=2, TRIES=30, NOISE=0.0002),
            *read(2, "Agent 2 has news."),
            *attempt(
                "Then the centres must move too. One try.", SOLVE, SEED=4, TRIES=1, START=ANYWHERE
            ),
        ],
    )
    yield (
        (1, 2),
        [
            *attempt("Staggered rows are dense, so try those.", ROWS, RADIUS=0.095),
            *attempt("Too wide for the square. Smaller circles.", ROWS, RADIUS=0.088),
            *attempt("Smaller circles waste the corners. Try the grid.", GRID),
            *read(1, "Before I shake it, see what agent 1 found."),
            *post(
                "",
                "Rows of equal circles are worse than the grid",
                "They leave the top right corner empty. The grid gives {:.4f}.",
            ),
            *attempt("Larger rows may just fit.", ROWS, RADIUS=0.0905),
        ],
    )
    yield (
        (2, 1),
        [
            *attempt(
                "Let an optimiser move centres and radii together.",
                SOLVE,
                SEED=0,
                TRIES=1,
                START=ANYWHERE,
            ),
            *post(
                "That is worth sharing.",
                "WIN SLSQP on all 78 variables: {:.4f}",
                '## What I did\n\nOne run of SLSQP from random centres, with radii of 0.03.\n\n```python\nminimize(lambda v: -v[52:].sum(), start, method="SLSQP",\n         constraints={{"type": "ineq", "fun": gaps}})\n```\n\n- Score: **{:.4f}**\n- Shrink the radii by the worst overlap, or the verifier refuses it.\n- I have not tried better starts.',
            ),
            *read(2, "Agent 2 has built on it."),
            *attempt(
                "Use their staggered start, with more restarts.",
                SOLVE,
                SEED=7,
                TRIES=14,
                START=STAGGERED,
            ),
            *post(
                "",
                "WIN staggered starts, 14 restarts: {:.4f}",
                "Agent 2's start from post 2, and the best of 14 runs.",
            ),
        ],
    )
    yield (
        (2, 2),
        [
            *attempt("Start from staggered rows of equal circles.", ROWS, RADIUS=0.088),
            *read(1, "A teammate is far ahead. How?"),
            *attempt(
                "Their optimiser, from my staggered rows.", SOLVE, SEED=1, TRIES=3, START=STAGGERED
            ),
            *post(
                "",
                "WIN staggered start, then SLSQP: {:.4f}",
                "The optimiser of post 1, started from rows of `5, 5, 5, 5, 6` in any order, shaken by 0.04.\n\n| start | restarts | score |\n|---|---|---|\n| staggered | 3 | {:.4f} |",
            ),
            *read(3, ""),
        ],
    )


async def record(folder):
    async def script(speaker, turn, request):
        await asyncio.sleep(pace.uniform(2.5, 4.5))
        steps, team = scripts[speaker.team, speaker.agent], speaker.team - 1
        if steps and isinstance(steps[0], int):  # The post that it is about to read.
            posts = steps.pop(0)
            await until(lambda: race.state.teams[team].posts >= posts)
        step = steps.pop(0) if steps else await asyncio.Future()
        return (
            step(race.state.teams[team].agents[speaker.agent - 1].best_score)
            if callable(step)
            else step
        )

    pace, scripts = random.Random(1), dict(story())
    groups = {"teams": 2, "team_size": 2, "time": 56, "seed": 1, "label": "scripted illustration"}
    race = Race(
        folder, script, {"name": "no model", "device": "scripted"}, task="circle-packing", **groups
    )
    assert not (await race).events("agent_crashed")
    assert not any(scripts.values()), "the time ran out before the story did"
    with RECORDING.open("w") as recording:
        for event in race.events():
            line = event.model_dump(mode="json", exclude={"paths"})
            if event.type == "submission":
                line["answer"] = (race.folder.team(event.team) / event.file).read_text()
            print(json.dumps(line, separators=(",", ":")), file=recording)
            if event.type == "verdict":
                print(
                    f"{event.elapsed:.0f} s, team {event.team} agent {event.agent}: {event.score}"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(record(Path(name)))
