"""ggml's devices, through the calls that llama-cpp-python does not bind."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

from llama_cpp._ggml import libggml

RPC_VARIABLE = "LLAMA_ARG_RPC"
"""llama.cpp's own variable for devices in other processes, as HOST:PORT with commas between."""

_CPU, _GPU, _INTEGRATED_GPU = 0, 1, 2
_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t


def bound(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_{name}", libggml))


class Device:
    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.kind: int = bound("backend_dev_type", ctypes.c_int, _POINTER)(handle)
        self.name = self._text("backend_dev_name")
        self.description = self._text("backend_dev_description")

    @property
    def backend(self) -> str:
        """As in `cuda`, `vulkan`, `rocm`, `mtl` or `rpc`."""
        return self.name.rstrip("0123456789").lower()

    @property
    def shares_host_memory(self) -> bool:
        return self.kind == _INTEGRATED_GPU or self.backend in ("mtl", "metal")

    def memory(self) -> tuple[int, int]:
        """The bytes that are free, and the bytes in all."""
        free, total = _SIZE(), _SIZE()
        ask = bound("backend_dev_memory", None, _POINTER, _POINTER, _POINTER)
        ask(self.handle, ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    def _text(self, call: str) -> str:
        text: bytes = bound(call, ctypes.c_char_p, _POINTER)(self.handle)
        return text.decode()


def cpu() -> Device:
    return Device(bound("backend_dev_by_type", _POINTER, ctypes.c_int)(_CPU))


@functools.cache
def gpus() -> tuple[Device, ...]:
    """The devices to offload to. Built-in graphics count only when there is nothing else."""
    for endpoint in filter(None, os.environ.get(RPC_VARIABLE, "").split(",")):
        _add_rpc_server(endpoint.strip())
    get = bound("backend_dev_get", _POINTER, _SIZE)
    devices = [Device(get(index)) for index in range(bound("backend_dev_count", _SIZE)())]
    found = [device for device in devices if device.kind in (_GPU, _INTEGRATED_GPU)]
    return tuple([device for device in found if device.kind == _GPU] or found)


def _add_rpc_server(endpoint: str) -> None:
    if not hasattr(libggml, "ggml_backend_rpc_add_server"):
        raise RuntimeError(f"{RPC_VARIABLE} is set, but this build has no RPC backend")
    if not (
        server := bound("backend_rpc_add_server", _POINTER, ctypes.c_char_p)(endpoint.encode())
    ):
        raise RuntimeError(f"{RPC_VARIABLE} names {endpoint}, where no device answers")
    bound("backend_register", None, _POINTER)(server)
