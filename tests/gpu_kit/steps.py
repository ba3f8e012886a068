"""The kit's steps. Each prints its part of the report, and exits with 1 if a check fails.

llama.cpp is imported late, since the first step builds it.
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from teamrace.engine.machine import drivers, hardware
from teamrace.engine.models.local.footprint import on_cards
from teamrace.engine.models.local.layout import read_model
from teamrace.engine.models.local.planner import GPU_OVERHEAD, Wishes, make_plan
from teamrace.engine.units import GIB, MIB, format_bytes

KIT, WORK = Path(__file__).parents[2], Path(os.environ["WORK"]).resolve()
MODEL = WORK / "random-Q4_K_M.gguf"
IS_REHEARSAL = bool(os.environ.get("KIT_REHEARSAL"))
SMALL_CARD = GIB + 64 * MIB if IS_REHEARSAL else 24 * GIB - 512 * MIB
"""What a 24 GB card has free. In a rehearsal it is as tight for the small model."""


def teamrace(*arguments, **variables):
    command = [sys.executable, "-c", "from teamrace.tui.cli.main import main; main()"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    )


def table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|")
    print()


def first_card_as(size):
    """The machine, and the reserve that leaves its cards only that much."""
    machine = hardware.inspect_machine(WORK)
    assert machine.gpus, "llama.cpp sees no GPU"
    return machine, max(0, sum(gpu.free for gpu in machine.gpus) - size)


def cuda_variables():
    """Complete a toolkit that lacks cuBLAS or NVML, from Python packages."""
    nvcc = os.environ.get("CUDACXX") or drivers.compiler("cuda")
    assert nvcc, "nvcc is not on the PATH, or in /usr/local/cuda"
    root, flags = Path(nvcc).resolve().parents[1], []
    includes = [*Path(sysconfig.get_path("purelib")).glob("nvidia/*/include")]
    if not any(root.glob("**/libcublas.so")):
        places = (root, Path(os.environ["MACHINE_PACKAGES"], "nvidia"))
        for name in ("cublas", "cublasLt"):
            found = [path for place in places for path in place.glob(f"**/lib{name}.so.*")]
            assert found, f"lib{name} is missing. CUDA_PACKAGES can name the folder of nvidia/."
            flags.append(f"-DCUDA_{name}_LIBRARY={found[0]}")
        includes.append(found[0].parents[1] / "include")
    # These come after the toolkit's own headers, so they only fill its gaps.
    late = " ".join(f"-Xcompiler=-idirafter,{folder}" for folder in includes)
    return {"CUDACXX": nvcc, "CMAKE_ARGS": shlex.join(flags), "CUDAFLAGS": late}


def build():
    backend, variables = ("cpu", {}) if IS_REHEARSAL else ("cuda", cuda_variables())
    print(f"{hardware.cores()} cores, {format_bytes(hardware.ram_free())} of free memory.")
    if driver := drivers.find_driver():
        print(f"{driver.card}, architectures {driver.architectures}, driver's CUDA {driver.cuda}.")
    if teamrace("setup", "--backend", backend, **variables).returncode:
        for log in WORK.glob("home/cache/wheels/*/build.log"):
            print(log.read_text(errors="replace")[-2500:], file=sys.stderr)
        return False
    findings = json.loads(teamrace("doctor", "--json").stdout)
    print(*(f"\n- {each['topic']}: {each['text']}" for each in findings), sep="")
    return True


def model():
    from support.dummy import FULL, VOCABULARY, write_random_q4_k_m
    from teamrace.engine.models.files.hybrid import Dimensions

    sizes = (Dimensions(has_draft_head=True), 50_176) if IS_REHEARSAL else (FULL, VOCABULARY)
    write_random_q4_k_m(MODEL, KIT / "tokenizer", *sizes)
    shape = read_model(MODEL).shape
    print(f"{shape.parameters:,} parameters in {MODEL.stat().st_size / 1e9:.2f} GB.")
    return shape.draft_head is not None


def logits():
    """A GPU rounds by the size of a batch, so the test is against the error of a wrong history."""
    from support.logits import Turns, compared
    from teamrace.engine.models.local.cache_store import CacheStore
    from teamrace.engine.models.local.plan import Plan

    layers, rows, turns = read_model(MODEL).shape.all_layers, [], Turns(turns=2, agents=4)
    for name, settings in {
        "shared f16": {"pool": 1024},
        "separate q8_0": {"cache_type": "q8_0"},
        "four layers on the CPU": {"gpu_layers": layers - 4},
    }.items():
        common = {"context": 512, "slots": 2, "threads": hardware.cores(), "gpu_layers": layers}
        cache_store = CacheStore(0, 8 * GIB, WORK)
        scheduler, own, wrong = compared(MODEL, Plan(**common | settings), cache_store, turns)
        passed = own < wrong / 4 and scheduler.tokens_computed == turns.tokens_needed
        rows.append((name, scheduler.slots.swaps, f"{own:.3f}", f"{wrong:.3f}", passed))
    table(("cache", "swaps", "largest error", "with a wrong history", "passed"), *rows)
    return all(row[-1] for row in rows)


def memory():
    from support.buffers import reported_buffers
    from teamrace.engine.machine import devices
    from teamrace.engine.models.local import native
    from teamrace.engine.models.local.speed_test import measure_speed

    (machine, reserve), shape = first_card_as(SMALL_CARD), read_model(MODEL).shape
    most = 4 if IS_REHEARSAL else None
    rows, speeds = [], []
    for name, wishes in {
        "whole card": Wishes(100, slots=most),
        "24 GB": Wishes(100, reserve_vram=reserve),
        "24 GB, q8_0": Wishes(100, reserve_vram=reserve, cache_type="q8_0"),
    }.items():
        plan = make_plan(shape, machine, wishes)
        native.log.clear()
        before = sum(device.memory()[0] for device in devices.gpus())
        with contextlib.closing(native.Context(MODEL, plan)) as context:
            buffers = sum(of.total for at, of in reported_buffers().items() if at != "host")
            speed = measure_speed(context)
            taken = before - sum(device.memory()[0] for device in devices.gpus())
        planned = sum(of.total for of in on_cards(shape, plan, machine.gpus[0].backend).values())
        fits = taken <= planned + GPU_OVERHEAD * len(plan.cards)
        passed = plan.all_on_gpu and fits and abs(planned / buffers - 1) < 0.05
        rows.append(
            (name, plan.summary, *(size // MIB for size in (planned, buffers, taken)), passed)
        )
        rates = [1 / speed.per_output_token(*at) for at in ((1, 0), (100, 2000), (100, 14_000))]
        swap = 1000 * speed.swap(100, 14_000)
        speeds.append((name, *map(round, (*rates, 1 / speed.per_prompt_token, swap))))
    table(("as", "plan", "planned MiB", "llama.cpp's buffers", "really taken", "passed"), *rows)
    print("Tokens a second, from the stopwatch's fit. Its figures for depth may be extrapolated.\n")
    depths = ("one agent", "all, 2,000 deep", "all, 14,000 deep")
    table(("as", *depths, "prompt", "ms for a swap, 14,000 deep"), *speeds)
    return all(row[-1] for row in rows)


def race():
    """A grammar makes the random model's calls valid, and such agents run no code."""
    from teamrace.engine.record.run_folder import RunFolder

    shutil.rmtree(out := WORK / "race", ignore_errors=True)
    flags = ["--model", MODEL, "--teams", 10, "--team-size", 10, "--agent-turns", 2, "--json"]
    flags += ["--tool-calls", "constrained", "--time", 500 if IS_REHEARSAL else 120, "--out", out]
    flags += ["--reserve-vram", f"{first_card_as(SMALL_CARD)[1]}B"]
    findings = json.loads(teamrace("doctor", "--json").stdout)
    if any(each["topic"] == "sandbox" and each["level"] == "problem" for each in findings):
        print("This machine has no sandbox, so the race ran without one.\n")
        flags.append("--no-sandbox")
    code = teamrace("run", "labs", *flags).returncode
    state = RunFolder(out).state()
    written = [team.spent.output_tokens for team in state.teams]
    print(f"{state.model and state.model.plan}. It ended as {state.status}.\n")
    table(
        ("turns", "seconds", "output tokens/s", "teams' tokens", "best"),
        (
            state.spent.turns,
            round(state.raced),
            round(sum(written) / max(1, state.raced)),
            f"{min(written)} to {max(written)}",
            state.best_score,
        ),
    )
    print(*(f"- {notice}" for notice in state.notices), sep="\n")
    return not code and state.model.device == "GPU" and state.best_score is not None


def draft():
    """Random weights guess wrong, so this tests the way back and times the cost of guessing."""
    from support.logits import greedy_reply

    machine, shape = hardware.inspect_machine(WORK), read_model(MODEL).shape
    plan = make_plan(shape, machine, Wishes(agents=1, context=4096))
    plain = greedy_reply(MODEL, plan.model_copy(update={"draft_tokens": 0}), 450)
    drafted = greedy_reply(MODEL, plan, 450, follow=plain.tokens)
    same = sum(a == b for a, b in zip(plain.tokens, drafted.tokens, strict=True))
    print(f"{plan.summary}.\n\nAfter the same tokens, {same} of 450 first choices were the same.")
    print(f"{drafted.accepted} of {drafted.guessed} guesses were right.", *drafted.remarks)
    has_failed = any("failed" in remark for remark in drafted.remarks)
    # A GPU rounds a batch of three differently, which can swap two close candidates.
    return drafted.guessed > 0 and same >= 0.9 * 450 and not has_failed


def peers():
    return not teamrace("setup", "--peers").returncode


def contest(name, leave_out, **changes):
    from teamrace.engine.bench.against_peers import STOCK, plan_trial, run_comparison
    from teamrace.engine.bench.workload import WORKLOADS

    work = WORKLOADS[name].model_copy(update=changes)
    trial = plan_trial(read_model(MODEL), work, hardware.inspect_machine(WORK), None)
    result = run_comparison(trial, [], 1, lambda who: None, [STOCK, *leave_out])
    print(f"{trial.plan.summary}.\n\n`{work!r}`\n")
    rows = [
        (
            who,
            f"{timing.seconds:.1f}",
            timing.prompt_tokens,
            f"{result.ratio(who):.2f}",
            timing.flags,
        )
        for who, (timing,) in result.timings.items()
    ]
    table(("", "seconds", "prompt tokens", "over teamrace's time", "flags"), *rows)
    print(*(f"- {who}: {why}" for who, why in result.missing.items()), sep="\n")
    return set(result.missing) <= {STOCK, *leave_out}


def default():
    return contest("default", ["limit"], **({"agents": 12, "prefix": 300} if IS_REHEARSAL else {}))


def night():
    """One turn of fewer agents, in the same proportions, so that it fits in the kit's time."""
    small = (
        {"history": 200, "prefix": 64, "tokens_in": 16, "tokens_out": 16} if IS_REHEARSAL else {}
    )
    return contest("night", [], agents=40, loaded=2, cached_agents=8, team_size=4, turns=1, **small)


def main(name):
    with contextlib.ExitStack() as stack:
        if IS_REHEARSAL and name not in ("build", "model", "peers"):
            from support.rpc_device import rpc_device

            os.environ["LLAMA_ARG_RPC"] = stack.enter_context(rpc_device())
        return globals()[name]()


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
