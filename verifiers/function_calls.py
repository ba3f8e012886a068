"""Call an answer's functions in another sandbox. Only JSON values and numeric arrays cross.

Runs in the task Python, without teamrace: as a script on the answer's side, and loaded by
`scorer_main.py` on the scorer's.
"""

import functools
import importlib
import json
import os
import socket
import sys
import traceback
from collections.abc import Callable
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_RESULT_BYTES = 64 << 20
_WANTS_SOCKET = "__socket__"


class AnswerFault(BaseException):
    """Not an Exception, so that a scorer's own handlers let it through."""


class AnswerEnded(AnswerFault):
    """The answer's process is gone."""


def send(stream: BufferedIOBase, message: object) -> None:
    buffers: list[bytes] = []

    def encode(value: Any) -> object:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            buffers.append(value.tobytes())
            return {"__array__": [value.dtype.str, value.shape]}
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise TypeError(f"a {type(value).__name__} is not plain data or a numpy array")

    text = json.dumps(message, default=encode).encode()
    stream.write(b"%d %d\n" % (len(text), sum(map(len, buffers))))
    for part in (text, *buffers):
        stream.write(part)
    stream.flush()


def receive(stream: BufferedIOBase, most: int = sys.maxsize) -> Any:
    if not (line := stream.readline(50)):
        raise EOFError
    sizes = [int(word) for word in line.split()]
    if min(sizes) < 0 or sum(sizes) > most:
        raise ValueError(f"it is over {most >> 20} MB")
    text, data = stream.read(sizes[0]), bytearray(sizes[1])
    if len(text) + stream.readinto(data) < sum(sizes):
        raise EOFError
    offset = 0

    def decode(value: dict[str, Any]) -> object:
        nonlocal offset
        if "__array__" not in value:
            return value
        kind, shape = value["__array__"]
        if np.dtype(kind).kind not in "biuf":
            raise ValueError("an array is not numeric")
        array = np.frombuffer(data, kind, int(np.prod(shape)), offset).reshape(shape)
        offset += array.nbytes
        return array if array.flags.aligned else array.copy()

    return json.loads(text, object_hook=decode)


class Answer:
    """What a scorer gets. Any other attribute is one of the answer's functions."""

    def __init__(self, channel: int) -> None:
        self._socket = socket.socket(fileno=channel)
        self._stream = self._socket.makefile("rwb")

    def hand_socket_to(self, name: str) -> socket.socket:
        """Give the connection itself to one of the module's functions, and return this end.

        It is for a task's own `module`, if that needs more than plain data, such as pipes.
        """
        self._call(name, **{_WANTS_SOCKET: True})
        return self._socket

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._call, name)

    @staticmethod
    def expect(value: Any, *shape: int | None, whole: bool = False) -> NDArray[Any]:
        """A result as an array of finite numbers, or the answer is invalid. None is any size."""
        try:
            array = np.asarray(value, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise AnswerFault("The result is not an array of numbers.") from None
        if array.size == 0 and len(shape) == 2 and shape[0] is None:  # An empty list of rows.
            array = array.reshape(0, shape[1] or 0)
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(size not in (None, found) for size, found in sizes):
            raise AnswerFault(f"The result has the shape {array.shape}, and needs {shape}.")
        if not (np.abs(array) < 1e15).all():
            raise AnswerFault("The result holds a number that is not finite, or is over 1e15.")
        if whole and (array % 1).any():
            raise AnswerFault("The result must hold whole numbers.")
        return array.astype(np.int64) if whole else array

    def _call(self, name: str, /, *arguments: object, **named: object) -> Any:
        try:
            send(self._stream, [name, arguments, named])
        except OSError:
            raise AnswerEnded from None
        try:
            error, result = receive(self._stream, MAX_RESULT_BYTES)
        except (EOFError, OSError):
            raise AnswerEnded from None
        except Exception as fault:  # It can send anything.
            raise AnswerFault(f"What {name} returned cannot be read: {fault}.") from None
        if error:
            raise AnswerFault(f"Calling {name} failed.\n{error}")
        return result


def serve(file: str, channel: int) -> None:
    sys.path[0] = os.getcwd()
    connection = socket.socket(fileno=channel)
    stream = connection.makefile("rwb")
    while stream.peek(1):
        name, arguments, named = receive(stream)
        if _WANTS_SOCKET in named:
            send(stream, [None, None])
            getattr(importlib.import_module(file.removesuffix(".py")), name)(connection)
            return
        try:
            module = importlib.import_module(file.removesuffix(".py"))
            send(stream, [None, getattr(module, name)(*arguments, **named)])
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename.startswith(sys.path[0])]
            trace = traceback.format_list(own[-6:]) + traceback.format_exception_only(error)
            send(stream, ["".join(trace).replace(f"{sys.path[0]}/", ""), None])


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
