"""Check a build's arithmetic. It can see a card for which it has no code, or miscompiled code."""

import contextlib
import ctypes
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
from gguf import GGMLQuantizationType as WeightType

from teamrace.engine.machine.devices import Device, bound

Values = npt.NDArray[np.float32]
Blocks = npt.NDArray[np.uint8]

_SCALES = {
    WeightType.Q8_0: (0,),
    WeightType.Q4_K: (0, 2),
    WeightType.Q5_K: (0, 2),
    WeightType.Q6_K: (208,),
    WeightType.IQ4_XS: (0,),
    WeightType.IQ3_S: (0,),
    WeightType.IQ2_S: (0,),
}
"""Usual types of weights, each with the places of a block's scales. Any other byte is valid."""
_BATCHES = (1, 32)
"""A card has one kernel for a few tokens, and another for many."""
_ROWS = 128
_WIDTH = 512
_MOST_ERROR = 0.01
"""The squared error over the squared result. Rounding gives under 0.001, and nvcc 13.2 over 0.1."""

_POINTER, _SIZE, _COUNT = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64


class _InitParams(ctypes.Structure):
    _fields_ = (("size", _SIZE), ("buffer", _POINTER), ("no_alloc", ctypes.c_bool))


def wrong_types(device: Device) -> list[str]:
    """The types of weights whose products on this device differ from numpy's."""
    random = np.random.default_rng(0)
    backend = bound("backend_dev_init", _POINTER, _POINTER, _POINTER)(device.handle, None)
    try:
        return [kind.name for kind in _SCALES if not _is_right(device, backend, kind, random)]
    finally:
        bound("backend_free", None, _POINTER)(backend)


def _is_right(device: Device, backend: int, kind: WeightType, random: np.random.Generator) -> bool:
    blocks = _random_weights(kind, random)
    weights = gguf.quants.dequantize(blocks, kind)
    for batch in _BATCHES:
        inputs = random.standard_normal((batch, _WIDTH), np.float32)
        if (result := _product(device, backend, kind, blocks, inputs)) is None:
            continue
        expected = inputs @ weights.T
        error = np.square(result - expected).sum() / np.square(expected).sum()
        if not error < _MOST_ERROR:  # It may also be no number at all.
            return False
    return True


def _random_weights(kind: WeightType, random: np.random.Generator) -> Blocks:
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (_ROWS, _WIDTH // values, size), np.uint8)
    for place in _SCALES[kind]:
        blocks[..., place : place + 2] = np.array([0.001], np.float16).view(np.uint8)
    return blocks.reshape(_ROWS, -1)


def _product(
    device: Device, backend: int, kind: WeightType, blocks: Blocks, inputs: Values
) -> Values | None:
    """None if the device has no such kernel, in which case llama.cpp would use the CPU's."""
    with contextlib.ExitStack() as stack:
        context = bound("init", _POINTER, _InitParams)(_InitParams(1 << 20, None, True))
        stack.callback(bound("free", None, _POINTER), context)
        matrix = bound("new_tensor_2d", _POINTER, _POINTER, ctypes.c_int, _COUNT, _COUNT)
        left = matrix(context, kind, _WIDTH, _ROWS)
        right = matrix(context, WeightType.F32, _WIDTH, len(inputs))
        product = bound("mul_mat", _POINTER, _POINTER, _POINTER, _POINTER)(context, left, right)
        supports = bound("backend_dev_supports_op", ctypes.c_bool, _POINTER, _POINTER)
        if not supports(device.handle, product):
            return None
        graph = bound("new_graph", _POINTER, _POINTER)(context)
        bound("build_forward_expand", None, _POINTER, _POINTER)(graph, product)
        buffer = bound("backend_alloc_ctx_tensors", _POINTER, _POINTER, _POINTER)(context, backend)
        # Metal aborts the process at its exit if a buffer is still allocated.
        stack.callback(bound("backend_buffer_free", None, _POINTER), buffer)
        result = np.zeros((len(inputs), _ROWS), np.float32)
        _copy("set", left, blocks)
        _copy("set", right, inputs)
        bound("backend_graph_compute", ctypes.c_int, _POINTER, _POINTER)(backend, graph)
        _copy("get", product, result)
        return result


def _copy(direction: str, tensor: int, array: npt.NDArray[Any]) -> None:
    copy = bound(f"backend_tensor_{direction}", None, _POINTER, _POINTER, _SIZE, _SIZE)
    copy(tensor, array.ctypes.data, 0, array.nbytes)
