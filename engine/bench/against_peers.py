"""Time each way of serving, one after another, and compare them."""

import functools
import multiprocessing
import statistics
from collections.abc import Callable, Collection
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.bench.limit import time_limit
from teamrace.engine.bench.llama_server import time_server
from teamrace.engine.bench.own_scheduler import time_own
from teamrace.engine.bench.stock_llama import time_stock
from teamrace.engine.bench.workload import Timing, Trial, Workload
from teamrace.engine.machine import peers
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.local.footprint import agent_bytes
from teamrace.engine.models.local.layout import ModelFile
from teamrace.engine.models.local.planner import Wishes, make_plan
from teamrace.verifiers.common.errors import UserError

OWN, SERVER, STOCK, LIMIT = "teamrace", "llama-server", "stock", "limit"
SERVER_SLOTS = "llama-server-slots"


@dataclass(frozen=True)
class Result:
    trial: Trial
    timings: dict[str, list[Timing]]
    """One for each repeat."""
    missing: dict[str, str]
    """For each peer with no timing, why, and how to get one."""

    def seconds(self, name: str) -> float:
        """The median of the repeats. For the limit, it is the least."""
        each = [timing.seconds for timing in self.timings[name]]
        return min(each) if name == LIMIT else statistics.median(each)

    @property
    def stronger_server(self) -> str | None:
        """The faster way to use llama-server, which the headline is against."""
        timed = [name for name in (SERVER, SERVER_SLOTS) if name in self.timings]
        return min(timed, key=self.seconds, default=None)

    def ratio(self, peer: str) -> float | None:
        """The peer's time over teamrace's."""
        return self.seconds(peer) / self.seconds(OWN) if peer in self.timings else None

    def as_json(self) -> dict[str, object]:
        stronger = self.stronger_server
        headline = {"against": stronger, "speedup": self.ratio(stronger)} if stronger else None
        return {
            "headline": headline,
            "speedup": {peer: self.ratio(peer) for peer in (SERVER, SERVER_SLOTS, STOCK)},
            "share_of_limit": self.ratio(LIMIT),
            "missing": self.missing,
            "workload": self.trial.workload.model_dump(),
            "plan": self.trial.plan.model_dump(),
            "timings": {
                name: [t.model_dump() for t in each] for name, each in self.timings.items()
            },
        }


def plan_trial(file: ModelFile, work: Workload, machine: Machine, threads: int | None) -> Trial:
    wishes = Wishes(agents=work.agents, context=work.length + 8, slots=work.loaded, threads=threads)
    rewinds = not any(layer.state_bytes for layer in file.shape.layers)
    plan = make_plan(file.shape, machine, wishes)
    if work.cached_agents:  # What is fetched ahead counts against the same memory.
        agent = agent_bytes(file.shape, plan)
        ahead = min(2, work.cached_agents)
        caps = {"host_cap": (work.cached_agents - ahead) * agent, "fetch_cap": ahead * agent}
        plan = plan.model_copy(update=caps)
    return Trial(file.path, plan, work, rewinds)


def run_comparison(
    trial: Trial,
    server_flags: list[str],
    repeats: int,
    on_start: Callable[[str], None],
    leave_out: Collection[str] = (),
) -> Result:
    contestants: dict[str, Callable[[], Timing]] = {
        OWN: functools.partial(_apart, time_own, trial),
        LIMIT: functools.partial(_apart, time_limit, trial),
        SERVER: lambda: time_server(trial, _server(), server_flags, saves_slots=False),
        SERVER_SLOTS: lambda: time_server(trial, _server(), server_flags, saves_slots=True),
        STOCK: functools.partial(_apart, time_stock, trial),
    }
    result = Result(trial, {}, dict.fromkeys(leave_out, "It was left out."))
    if trial.workload.history:
        result.missing[STOCK] = "It keeps no cache for waiting agents, so it is not timed on this."
    for name in list(contestants) * repeats:  # In turns, so that all meet the same noise.
        if name in result.missing:
            continue
        on_start(name)
        try:
            timing = _complete(contestants[name](), trial.workload)
            result.timings.setdefault(name, []).append(timing)
        except UserError as error:
            if name == OWN:
                raise
            result.missing[name] = str(error)
    withdraw_a_passed_limit(result)
    return result


def withdraw_a_passed_limit(result: Result) -> None:
    """A limit that any one timing passes is wrong, so no share of it is given."""
    if LIMIT not in result.timings:
        return
    limit = result.seconds(LIMIT)
    faster = [name for name, each in result.timings.items() if any(t.seconds < limit for t in each)]
    if faster:
        del result.timings[LIMIT]
        result.missing[LIMIT] = (
            f"It came to {limit:.1f} s, and {faster[0]} took less, so the machine was slower while "
            "the limit was measured. Leave the machine idle, and add --repeats 3."
        )


def _complete(timing: Timing, work: Workload) -> Timing:
    if timing.output_tokens != work.output_tokens:
        raise UserError(
            f"It wrote {timing.output_tokens:,} tokens, not {work.output_tokens:,}.",
            "Check that its flags leave each agent enough context.",
        )
    return timing


def _server() -> Path:
    if path := peers.find_server():
        return path
    raise UserError(f"{SERVER} is not built for this machine.", "Run `teamrace setup --peers`.")


def _apart(contestant: Callable[[Trial], Timing], trial: Trial) -> Timing:
    """In a process of its own, so that the next starts with all of the GPU's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(contestant, trial).result()
        except BrokenExecutor:
            raise UserError("llama.cpp crashed.", "Run `teamrace doctor`.") from None
        except (RuntimeError, ValueError) as error:
            raise UserError(f"llama.cpp failed: {error}.", "Run `teamrace doctor`.") from None
