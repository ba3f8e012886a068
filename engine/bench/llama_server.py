"""The workload through llama-server."""

import asyncio
import contextlib
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx

from teamrace.engine.bench.peer_clients import time_agents
from teamrace.engine.bench.saved_slots import SavedSlots
from teamrace.engine.bench.workload import SAMPLING, Timing, Trial
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.units import MIB
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import last_line

_ANY_SLOT = -1


def equal_flags(plan: Plan) -> list[str]:
    """What gives llama-server the plan's threads, layers and cache."""
    return (
        f"-t {plan.threads} -ngl {plan.gpu_layers} -c {plan.slots * plan.padded_context} "
        f"-ctk {plan.cache_type} -ctv {plan.cache_type}"
    ).split()


def best_flags(trial: Trial, saves_slots: bool) -> list[str]:
    """`make server-flags` searches for better ones."""
    flags = ["-no-kvu", "-fa", "on" if trial.plan.flash_attention else "off"]
    # Otherwise it picks a slot for the shared prefix alone, and drops that agent's own part.
    flags += ["-sps", "0", "--no-cache-idle-slots"]
    if saves_slots:
        flags.append("--backend-sampling")
    if saves_slots or trial.workload.history:
        # No checkpoint would be used. Each splits a prompt, and takes room in the cache.
        flags += ["-ctxcp", "0"]
    elif not trial.rewinds:
        # It saves a checkpoint ubatch + 4 tokens before a prompt's end: here, the prefix's end.
        flags += ["-ub", str(trial.workload.tokens_in - 4)]
    return flags


def time_server(trial: Trial, program: Path, extra: list[str], saves_slots: bool) -> Timing:
    """With `saves_slots`, waiting agents' cache is in files, and not in the server's memory."""
    plan = trial.plan
    host_mib = 0 if saves_slots else -(-trial.host_bytes // MIB)
    flags = [*equal_flags(plan), "-np", str(plan.slots), "-cram", str(host_mib)]
    # Its threads for requests would otherwise run out, and decide the order of service.
    flags += ["--threads-http", str(trial.workload.agents + 2)]
    flags += ["--fit", "off", *(extra or best_flags(trial, saves_slots))]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(program), "-m", str(trial.model), "--host", "127.0.0.1", "--port", str(port)]
    with (
        scratch() as saved,  # It is on the disk that teamrace's own cache goes to.
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*command, "--slot-save-path", str(saved), *flags], stdout=log, stderr=log
        ) as process,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            return asyncio.run(_time(trial, process, url, " ".join(flags), saves_slots))
        except httpx.HTTPError as error:
            log.seek(0)
            last = last_line(log.read())
            raise UserError(f"It failed: {error} ({last}).", "Check --server-flags.") from None
        finally:
            process.kill()


async def _time(
    trial: Trial, process: subprocess.Popen[bytes], url: str, flags: str, saves_slots: bool
) -> Timing:
    work = trial.workload
    settings = SAMPLING.model_dump(exclude_none=True)
    settings |= {"ignore_eos": True, "return_tokens": True}
    # A connection that waits idle is closed by the server, and holds one of its threads.
    limits = httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncClient(
        base_url=url, timeout=None, trust_env=False, limits=limits
    ) as client:
        while process.poll() is None:
            with contextlib.suppress(httpx.TransportError):
                if (await client.get("/health")).is_success:
                    break
            await asyncio.sleep(0.1)

        async def complete_in(slot: int, tokens: list[int], length: int) -> tuple[list[int], int]:
            request = {"prompt": tokens, "n_predict": length, "id_slot": slot, **settings}
            response = await client.post("/completion", json=request)
            answer = response.raise_for_status().json()
            return answer["tokens"], answer["timings"]["prompt_n"]

        async def complete(agent: int, tokens: list[int], length: int) -> tuple[list[int], int]:
            return await complete_in(_ANY_SLOT, tokens, length)

        if saves_slots:
            slots = (await client.get("/props")).raise_for_status().json()["total_slots"]
            saved = SavedSlots(client, complete_in, work, slots)
            return await time_agents(work, saved.complete, flags)
        return await time_agents(work, complete, flags)
