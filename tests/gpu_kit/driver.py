"""Run the kit's steps, each in a process of its own, and keep one report up to date."""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

STEPS = {
    "build": "Compile llama.cpp for this card",
    "model": "Write a random model of the 27B's shape and quantisation",
    "logits": "Compare logits after fork, batch and swap with a fresh run",
    "memory": "Hold the planner against real memory, on the whole card and as a 24 GB one",
    "race": "Race 10 teams of 10",
    "draft": "Check that the draft head changes no output, and time it",
    "peers": "Compile llama-server",
    "default": "Time the default workload against llama-server",
    "night": "Time the night workload against llama-server and the limit",
}
STEP_SECONDS, TOTAL_SECONDS = 570, 1200
REHEARSAL_SLOWER = 5
"""A rehearsal gets this many times as long, since it may have only two cores to compile on."""

KIT, WORK = Path(__file__).parents[2], Path(os.environ["WORK"]).resolve()
SITE = Path(sysconfig.get_path("purelib"))


def environment():
    """Nothing may reach for a network, or for this machine's own pip settings and caches."""
    tools = [SITE / "cmake/data/bin", SITE / "bin", os.environ["PATH"]]
    own = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    borrowed = Path(os.environ["MACHINE_PACKAGES"]).glob("nvidia/*/lib")
    libraries = [*filter(None, [os.environ.get("LD_LIBRARY_PATH")]), *map(str, borrowed)]
    return own | {
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        "PATH": os.pathsep.join(map(str, tools)),
        "TEAMRACE_HOME": str(WORK / "home"),
        "TEAMRACE_WHEEL_INDEX": (WORK / "no-wheels").as_uri(),
        "HF_HUB_OFFLINE": "1",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(KIT / "wheels"),
        "PYTHONUNBUFFERED": "1",
    }


def run_step(name, seconds, variables):
    log, started = WORK / f"{name}.log", time.monotonic()
    command = [sys.executable, "-B", "-m", "gpu_kit.steps", name]
    with (
        log.open("w") as errors,
        (WORK / f"{name}.md").open("w+") as text,
        subprocess.Popen(
            command, stdout=text, stderr=errors, env=variables, start_new_session=True
        ) as process,
    ):
        try:
            outcome = "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            outcome = "OUT OF TIME"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        text.seek(0)
        found = text.read()
    if outcome != "passed":
        found += f"\n```\n{log.read_text(errors='replace')[-3000:]}\n```\n"
    return {"outcome": outcome, "seconds": round(time.monotonic() - started), "text": found}


def write_report(results, is_rehearsal, path):
    lines = ["# teamrace's GPU kit", ""]
    if is_rehearsal:
        lines += ["**A rehearsal: a small model, on the CPU as an RPC device. No GPU ran.**", ""]
    lines += ["| step | outcome | seconds |", "|---|---|---|"]
    for name in STEPS:
        result = results.get(name, {"outcome": "not run", "seconds": ""})
        lines.append(f"| {name} | {result['outcome']} | {result['seconds']} |")
    for name in filter(results.__contains__, STEPS):
        lines += ["", f"## {STEPS[name]}", "", results[name]["text"].strip()]
    path.write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(
        prog="run",
        description="With no step named, it runs all that have not passed yet, for at most "
        "20 minutes. The report goes to the folder OUT, or else to WORK.",
        epilog="steps:\n" + "\n".join(f"  {name:8} {text}" for name, text in STEPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("steps", nargs="*", metavar="STEP")
    parser.add_argument("--rehearse", action="store_true", help="Use the CPU and a small model.")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"There is no step {unknown.pop()}. The steps are {', '.join(STEPS)}.")
    if not (options.rehearse or shutil.which("nvidia-smi")):
        parser.error("This machine has no NVIDIA driver. --rehearse runs without one.")
    kept, report = WORK / "results.json", Path(os.environ.get("OUT") or WORK, "report.md")
    report.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(kept.read_text()) if kept.exists() else {}

    def has_passed(name):
        return results.get(name, {}).get("outcome") == "passed"

    wanted = options.steps or [name for name in STEPS if not has_passed(name)]
    variables = environment() | {"KIT_REHEARSAL": "1" * options.rehearse}
    slower = REHEARSAL_SLOWER if options.rehearse else 1
    deadline = time.monotonic() + slower * TOTAL_SECONDS
    for name in wanted:
        if (seconds := min(slower * STEP_SECONDS, deadline - time.monotonic())) < 20:
            print(f"No time is left for {name}. `run` again goes on from there.")
            break
        print(f"{STEPS[name]}...", flush=True)
        results[name] = result = run_step(name, seconds, variables)
        print(f"{result['text'].strip()}\n{name}: {result['outcome']}, {result['seconds']} s\n")
        kept.write_text(json.dumps(results))
        write_report(results, options.rehearse, report)
        if name in ("build", "model") and not has_passed(name):
            break
    print(f"The report is {report}.")
    sys.exit(not all(map(has_passed, wanted)))


if __name__ == "__main__":
    main()
