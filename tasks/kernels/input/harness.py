"""Build and launch an OpenCL kernel. The verifier uses this very file.

To try yours: python harness.py
"""

import os
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import problem
import pyopencl as cl
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.float32]]

SCRATCH_FLOATS = 1 << 21
"""For each step of SCALE."""

_LAUNCH = re.compile(r"^// *launch:? +(\w+) +global=(\S+)(?: +local=(\S+))?", re.MULTILINE)
_state: dict[str, Any] = {}


def device() -> tuple[str, bool]:
    """Its name, and whether it is a GPU."""
    if not _state:
        os.environ["PYOPENCL_NO_CACHE"] = "1"
        found = [each for platform in cl.get_platforms() for each in platform.get_devices()]
        chosen = max(found, key=lambda each: bool(each.type & cl.device_type.GPU))
        _state["queue"] = cl.CommandQueue(cl.Context([chosen]))
    chosen = _state["queue"].device
    return chosen.name, bool(chosen.type & cl.device_type.GPU)


def build(scale: int, source: str | None = None) -> None:
    source, sizes = source or Path("kernel.cl").read_text(), problem.sizes(scale)
    options = [f"-D{name}={value}" for name, value in sizes.items()]
    program = cl.Program(_state["queue"].context, source).build(options)
    _state["scale"], _state["launches"] = (
        scale,
        [
            (
                cl.Kernel(program, name),
                _extent(whole, sizes),
                _extent(group, sizes) if group else None,
            )
            for name, whole, group in _LAUNCH.findall(source)
        ],
    )
    if not _state["launches"]:
        raise ValueError("The source needs a line such as: // launch NAME global=64,T/4 local=64,1")


def _extent(text: str, sizes: dict[str, int]) -> tuple[int, ...]:
    extent = []
    for part in text.split(","):
        value = 1
        for sign, word in re.findall(r"([*/]?)(\w+)", part):
            number = sizes[word] if word in sizes else int(word)
            value = value // number if sign == "/" else value * number
        extent.append(value)
    return tuple(extent)


def prepare(inputs: Arrays, output_shape: list[int]) -> None:
    """New buffers for every call, so that nothing is left from the one before."""
    spoilt = {"out": output_shape, "scratch": [SCRATCH_FLOATS * _state["scale"]]}
    arrays = inputs | {name: np.full(shape, np.nan, np.float32) for name, shape in spoilt.items()}
    context, flags = _state["queue"].context, cl.mem_flags.COPY_HOST_PTR
    _state["buffers"] = {
        name: cl.Buffer(context, flags, hostbuf=array) for name, array in arrays.items()
    }
    _state["out"] = arrays["out"]
    cl.enqueue_migrate_mem_objects(_state["queue"], list(_state["buffers"].values())).wait()


def launch(late: NDArray[np.float32]) -> Any:
    """The clock runs from before this input is known until the output is back."""
    queue, buffers = _state["queue"], _state["buffers"]
    cl.enqueue_copy(queue, buffers[problem.LATE], late)
    for kernel, whole, group in _state["launches"]:
        kernel(queue, whole, group, *buffers.values())
    cl.enqueue_copy(queue, _state["out"], buffers["out"])
    return _state["out"]


def measure(harness: Any, scale: int) -> tuple[float, float]:
    """The seconds of one call on fresh inputs, and its greatest error relative to the output."""
    inputs = problem.make_inputs(np.random.default_rng(), problem.sizes(scale))
    inputs = {name: array.astype(np.float32) for name, array in inputs.items()}
    wanted, late = problem.expected(**inputs), inputs[problem.LATE]
    harness.prepare(inputs | {problem.LATE: np.zeros_like(late)}, list(wanted.shape))
    started = time.perf_counter()
    found = harness.launch(late)
    seconds = time.perf_counter() - started
    if not (isinstance(found, np.ndarray) and found.shape == wanted.shape):
        return seconds, np.inf
    return seconds, float(np.nan_to_num(np.abs(found - wanted), nan=np.inf).max() / wanted.std())


def usual_scale(is_gpu: bool) -> int:
    return 8 if is_gpu else 1


if __name__ == "__main__":
    import harness

    name, is_gpu = harness.device()
    harness.build(usual_scale(is_gpu))
    for _ in range(4):
        seconds, error = measure(harness, usual_scale(is_gpu))
        print(f"{1000 * seconds:.2f} ms on {name}, with an error of {error:.1e}")
