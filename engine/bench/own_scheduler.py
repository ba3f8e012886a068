"""The workload through teamrace's scheduler, sampler and cache tiers."""

import contextlib
import time
from collections import deque

from teamrace.engine.bench.workload import SAMPLING, Timing, Trial, Workload
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.native import Context, Logits
from teamrace.engine.models.local.sampler import Sampler
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.local.vocabulary import Vocabulary
from teamrace.engine.models.protocol import Speaker
from teamrace.verifiers.common.app_folders import cache_folder


class FixedLength:
    """Writes on past the end of a reply, as the peers are told to."""

    def __init__(self, sampler: Sampler, length: int) -> None:
        self._sampler = sampler
        self._left = length

    @property
    def finished(self) -> bool:
        return not self._left

    def write(self, logits: Logits) -> list[int]:
        self._left -= 1
        return [self._sampler.sample(logits)]


def time_own(trial: Trial) -> Timing:
    plan = trial.plan
    with contextlib.closing(Context(trial.model, plan)) as context:
        context.warm_up()
        # The temporary folder may be in memory, which would be more than the peers get.
        cache_folder().mkdir(parents=True, exist_ok=True)
        cache_store = CacheStore(plan.host_cap, plan.disk_cap, cache_folder())
        return serve(trial.workload, Scheduler(context, cache_store), context.vocabulary)


def serve(work: Workload, scheduler: Scheduler, vocabulary: Vocabulary) -> Timing:
    prefix = Prefix(work.shared_tokens())
    agents: dict[TokenSequence, int] = {}
    for number in range(work.agents):
        team, member = divmod(number, work.team_size)
        speaker = Speaker(team=team + 1, agent=member + 1, team_size=work.team_size)
        agents[TokenSequence(speaker, prefix)] = number
    for transcript, number in agents.items() if work.history else ():
        writer = FixedLength(Sampler(vocabulary, SAMPLING, number), 1)
        scheduler.ask(transcript, work.history_tokens(number), writer)
    while scheduler.busy:
        scheduler.step()
    scheduler.tokens_computed = scheduler.tokens_written = 0
    turns = dict.fromkeys(agents, 0)
    started = time.perf_counter()
    due = deque((started, transcript) for transcript in agents)
    while due or scheduler.busy:
        while due and due[0][0] <= time.perf_counter():
            transcript = due.popleft()[1]
            number = agents[transcript]
            length = work.reply_length(number, turns[transcript])
            writer = FixedLength(Sampler(vocabulary, SAMPLING, number), length)
            scheduler.ask(transcript, work.input_tokens(number, turns[transcript]), writer)
        if not scheduler.busy:
            time.sleep(max(0, due[0][0] - time.perf_counter()))
            continue
        for transcript in scheduler.step():
            turns[transcript] += 1
            if turns[transcript] < work.turns:
                due.append((time.perf_counter() + work.pause, transcript))
            else:
                scheduler.forget(transcript)
    # Each token written is fed back once, but for a transcript's last.
    fed_back = scheduler.tokens_written - (0 if work.history else work.agents)
    return Timing(
        seconds=time.perf_counter() - started,
        prompt_tokens=scheduler.tokens_computed - fed_back,
        output_tokens=scheduler.tokens_written,
    )
