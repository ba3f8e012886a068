"""llama.cpp's model and context, with one place in the cache for each loaded agent."""

import ctypes
import itertools
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
import numpy.typing as npt

from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.vocabulary import Vocabulary

Logits = npt.NDArray[np.float32]
Snapshot = npt.NDArray[np.uint8]

MAX_BATCH = 2048
CACHE_TYPES = {"f16": llama_cpp.GGML_TYPE_F16, "q8_0": llama_cpp.GGML_TYPE_Q8_0}
_WARNING, _ERROR = 3, 4

log: deque[str] = deque(maxlen=5000)
"""llama.cpp's latest messages."""
errors: deque[str] = deque(maxlen=20)


def _keep_message(level: int, text: bytes, _: object) -> None:
    message = text.decode(errors="replace")
    log.append(message)
    if level == _ERROR:
        errors.append(message.strip())
    if level in (_WARNING, _ERROR):
        print(message, end="", file=sys.stderr)


_log_callback = llama_cpp.llama_log_callback(_keep_message)
llama_cpp.llama_log_set(_log_callback, ctypes.c_void_p())


class LoadError(RuntimeError):
    pass


def _load_error() -> LoadError:
    return LoadError("; ".join(itertools.islice(errors, 3)) or "llama.cpp gave no reason")


@dataclass(slots=True)
class Chunk:
    """Tokens to append to the sequence in one place."""

    place: int
    position: int
    tokens: Sequence[int]
    wants_logits: bool


class _Batch:
    """A llama_batch over numpy arrays: ctypes, a token at a time, would keep a GPU waiting."""

    def __init__(self) -> None:
        self._tokens, self._positions, self._places = np.zeros((3, MAX_BATCH), np.int32)
        self._wanted = np.zeros(MAX_BATCH, np.int8)
        self._ones = np.ones(MAX_BATCH, np.int32)
        self._place_pointers = self._places.ctypes.data + 4 * np.arange(MAX_BATCH, dtype=np.uintp)
        self.native = llama_cpp.llama_batch()
        arrays: dict[str, npt.NDArray[Any]] = {
            "token": self._tokens,
            "pos": self._positions,
            "n_seq_id": self._ones,
            "seq_id": self._place_pointers,
            "logits": self._wanted,
        }
        for field, array in arrays.items():
            pointer = ctypes.cast(array.ctypes.data, type(getattr(self.native, field)))
            setattr(self.native, field, pointer)

    def fill(self, chunks: Sequence[Chunk]) -> int:
        """Return how many rows of logits it asks for."""
        tokens: list[int] = []
        positions: list[int] = []
        places: list[int] = []
        rows: list[int] = []
        for chunk in chunks:
            tokens += chunk.tokens
            positions += range(chunk.position, chunk.position + len(chunk.tokens))
            places += [chunk.place] * len(chunk.tokens)
            if chunk.wants_logits:
                rows.append(len(tokens) - 1)
        self.native.n_tokens = size = len(tokens)
        self._tokens[:size], self._positions[:size], self._places[:size] = tokens, positions, places
        self._wanted[:size] = 0
        self._wanted[rows] = 1
        return len(rows)


class Context:
    def __init__(
        self, path: Path, plan: Plan, on_progress: Callable[[float], None] = lambda share: None
    ) -> None:
        llama_cpp.llama_backend_init()
        errors.clear()
        self.plan = plan
        self._model = _load_model(path, plan, on_progress)
        context = llama_cpp.llama_init_from_model(self._model, _context_params(plan))
        if not context:
            llama_cpp.llama_model_free(self._model)
            raise _load_error()
        self._context = context
        memory = llama_cpp.llama_get_memory(context)
        vocab = llama_cpp.llama_model_get_vocab(self._model)
        assert memory and vocab
        self._memory = memory
        self.vocabulary = Vocabulary(vocab)
        self._batch = _Batch()

    def decode(self, chunks: Sequence[Chunk]) -> Logits:
        """A row of logits for each chunk that wants them, valid until the next call."""
        rows = self._batch.fill(chunks)
        if code := llama_cpp.llama_decode(self._context, self._batch.native):
            raise RuntimeError(f"llama_decode returned {code}: {errors[-1] if errors else ''}")
        if not rows:
            return np.empty((0, self.vocabulary.size), np.float32)
        logits = llama_cpp.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (rows, self.vocabulary.size))

    def warm_up(self) -> None:
        """Read the weights in and compile the kernels, so that no timing includes that."""
        self.decode([Chunk(0, 0, [0, 0], wants_logits=True)])
        self.clear(0)

    def save(self, place: int) -> Snapshot:
        snapshot = np.empty(llama_cpp.llama_state_seq_get_size(self._context, place), np.uint8)
        data = np.ctypeslib.as_ctypes(snapshot)
        if not llama_cpp.llama_state_seq_get_data(self._context, data, len(snapshot), place):
            raise RuntimeError("llama.cpp could not save a sequence")
        return snapshot

    def restore(self, place: int, snapshot: Snapshot) -> None:
        data = np.ctypeslib.as_ctypes(snapshot)
        if not llama_cpp.llama_state_seq_set_data(self._context, data, len(snapshot), place):
            raise RuntimeError("llama.cpp could not restore a sequence")

    def clear(self, place: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, place, -1, -1)

    def close(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)


def _load_model(
    path: Path, plan: Plan, on_progress: Callable[[float], None]
) -> llama_cpp.llama_model_p:
    def report(share: float, _: object) -> bool:
        on_progress(share)
        return True

    params = llama_cpp.llama_model_default_params()
    params.n_gpu_layers = plan.gpu_layers
    params.progress_callback = llama_cpp.llama_progress_callback(report)
    model: llama_cpp.llama_model_p | None = llama_cpp.llama_model_load_from_file(
        bytes(path), params
    )
    if not model:
        raise _load_error()
    return model


def _context_params(plan: Plan) -> llama_cpp.llama_context_params:
    params: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    params.n_seq_max = params.n_outputs_max = plan.places
    params.n_ctx = plan.places * plan.padded_context
    params.kv_unified = False
    params.swa_full = False
    if not plan.flash_attention:  # Otherwise it is used wherever the backend has it.
        params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.n_batch, params.n_ubatch = MAX_BATCH, plan.micro_batch
    params.n_threads = params.n_threads_batch = plan.threads
    params.type_k = params.type_v = CACHE_TYPES[plan.cache_type]
    return params
