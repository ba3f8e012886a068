"""The prompt tokens that a real llama-server computes: `make crowded-server`.

Each case runs with all agents sending at once, and with teamrace's groups.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import httpx

from support.processes import free_port, listening, wait_until
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine import peers
from teamrace.engine.models.files.download import tokenizer_folder
from teamrace.engine.models.files.hybrid import Dimensions, write_hybrid
from teamrace.engine.models.protocol import Brief, Input, Request, Speaker
from teamrace.engine.models.server.group_size import GroupSize
from teamrace.engine.models.server.server_model import open_server

SMALL = Dimensions(
    layers=4,
    width=64,
    feed_forward=128,
    heads=2,
    cached_heads=1,
    head_size=32,
    state=32,
    key_heads=1,
    value_heads=2,
)
WORDS = ["red", "green", "stone", "river", "house", "light", "north", "seven", "apple", "cloud"]
TEAM_SIZE, TURNS, PREFIX_WORDS, WORDS_IN, TOKENS_OUT, TOOL_SECONDS = 4, 16, 200, 40, 12, 0.02
REPEATS = 5
CASES = {
    "crowded": (32, ["-cram", "0"]),
    "default-flags": (32, []),
    "few-agents": (4, ["-cram", "0"]),
    "slot-each": (32, ["-np", "32", "-c", "65536"]),
}
"""The agents, and the server's flags. It has 4 slots, and with `-cram 0` no cache beyond them."""


def words(seed, count):
    return " ".join(random.Random(seed).choices(WORDS, k=count))


async def take_turns(url, agents):
    """Return the prompt tokens computed, and each team's turns when half of all had been taken."""
    brief = Brief(system=words("brief", PREFIX_WORDS), tools=[])
    computed, teams = [], []

    async def agent(model, number):
        team, member = divmod(number, TEAM_SIZE)
        speaker = Speaker(team=team + 1, agent=member + 1, team_size=TEAM_SIZE)
        conversation = model.open(brief, speaker)
        for turn in range(TURNS):
            inputs = [Input(text=words(f"{number} {turn}", WORDS_IN))]
            request = Request(inputs=inputs, max_tokens=TOKENS_OUT, seed=number * TURNS + turn)
            usage = (await conversation.reply(request, lambda text: None)).usage
            computed.append(usage.input_tokens - usage.cached_tokens)
            teams.append(team)
            await asyncio.sleep(TOOL_SECONDS)
        conversation.close()

    config = RunConfig(task="labs", server=url, tool_calls="free")
    async with open_server(config, mock.AsyncMock()) as model:
        await asyncio.gather(*(agent(model, number) for number in range(agents)))
    return sum(computed), Counter(teams[: len(teams) // 2]).values()


def measure(model, case, label):
    agents, flags = CASES[case]
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    command = [peers.find_server(), "-m", model, "--port", str(port), "-t", "1"]
    command += ["-np", "4", "-c", "8192", "--threads-http", "40", *flags]
    with listening(command, port):
        wait_until(lambda: httpx.get(f"{url}/models", trust_env=False).is_success)
        started = time.monotonic()
        computed, turns = asyncio.run(take_turns(url, agents))
    print(
        f"{case}, {label}: {computed:,} prompt tokens in {time.monotonic() - started:.1f} s. "
        f"Halfway, teams had {min(turns)} to {max(turns)} turns."
    )
    return computed


def compare(model, case):
    counts = defaultdict(list)
    for _ in range(REPEATS):
        counts["in groups"].append(measure(model, case, "in groups"))
        with mock.patch.object(GroupSize, "note"):
            counts["all at once"].append(measure(model, case, "all at once"))
    for label, each in counts.items():
        print(f"Median, {label}: {statistics.median(each):,} ({min(each):,} to {max(each):,})")


if __name__ == "__main__":
    if not peers.find_server():
        sys.exit("Run `teamrace setup --peers` for llama-server.")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "small.gguf")
        write_hybrid(tokenizer_folder(), model, SMALL)
        for case in sys.argv[1:] or CASES:
            compare(model, case)
