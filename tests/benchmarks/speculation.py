"""Whether prompt-lookup decoding would pay on SmolLM2. The product does not use it."""

import itertools
import time

import llama_cpp

from teamrace.engine.models.files.download import obtain_quietly
from teamrace.engine.models.local.batch import Chunk
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.sampler import Sampler
from teamrace.engine.models.local.sampling_defaults import QWEN_THINKING
from teamrace.tasks.loading.catalogue import load_task

PROGRAM = (load_task("heilbronn").folder / "score.py").read_text()
PROMPTS = {
    "copying": f"Here is a program:\n{PROGRAM}\n"
    "Write the whole program again, with TOLERANCE changed to 1e-9.",
    "reasoning": "Think step by step about how to pack 26 circles in a unit square so that the sum "
    "of radii is largest, then write Python code for it.",
}


def draft(tokens, length):
    """What followed the last three tokens when they last occurred."""
    starts = (at + 3 for at in range(len(tokens) - 4, -1, -1) if tokens[at : at + 3] == tokens[-3:])
    return tokens[next(starts, len(tokens)) :][:length] if length else []


def rate(context, prompt, agents, length):
    chat = f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
    start = context.vocabulary.tokenize(chat)
    context.clear(0)
    context.decode([Chunk(0, 0, start[:-1], wants_logits=False)])
    for slot in range(1, agents):
        context.restore(slot, context.save(0))
    texts = [list(start) for _ in range(agents)]
    samplers = [Sampler(context.vocabulary, QWEN_THINKING, seed) for seed in range(agents)]
    started, written = time.perf_counter(), 0
    while written < 120 * agents:
        drafts = [draft(tokens, length) for tokens in texts]
        chunks = [
            Chunk(slot, position, [token], wants_logits=True)
            for slot, tokens in enumerate(texts)
            for position, token in enumerate([tokens[-1], *drafts[slot]], len(tokens) - 1)
        ]
        rows = iter(context.decode(chunks))
        for slot, tokens in enumerate(texts):
            for guess, row in [(guess, next(rows)) for guess in [*drafts[slot], None]]:
                tokens.append(samplers[slot].sample(row))
                written += 1
                if tokens[-1] != guess:
                    break
            llama_cpp.llama_memory_seq_rm(context._memory, slot, len(tokens) - 1, -1)
    return written / (time.perf_counter() - started)


if __name__ == "__main__":
    plan = Plan(context=1024, slots=32, threads=2, flash_attention=False)
    context = Context(obtain_quietly("tiny"), plan)
    for (name, prompt), agents in itertools.product(PROMPTS.items(), (1, 4, 8)):
        before, first, second, after = (rate(context, prompt, agents, n) for n in (0, 3, 3, 0))
        print(f"{name}, {agents} agents: {(first + second) / (before + after):.2f}× as fast")
