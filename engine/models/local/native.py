"""llama.cpp's model and context, with one slot in the cache for each loaded agent."""

import ctypes
import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import llama_cpp
import numpy as np
import numpy.typing as npt

from teamrace.engine.machine import devices
from teamrace.engine.models.local.batch import MAX_BATCH, Batch, Chunk
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.snapshots import (
    OPENING,
    Allocate,
    RowSnapshots,
    Snapshot,
    SnapshotFormat,
    WholeSnapshots,
    new_snapshot,
)
from teamrace.engine.models.local.transit import Transit
from teamrace.engine.models.local.vocabulary import Vocabulary

Logits = npt.NDArray[np.float32]

CACHE_TYPES = {
    "f16": llama_cpp.GGML_TYPE_F16,
    "q8_0": llama_cpp.GGML_TYPE_Q8_0,
    "q4_0": llama_cpp.GGML_TYPE_Q4_0,
}
_WHOLE, _STATE_ONLY = 0, 1
_WARNING, _ERROR = 3, 4
_FAILED_WORK = "failed with status"
"""Metal only logs this when a step fails. The step's logits are then whatever was there before."""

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


class Cache:
    """One llama.cpp context. The model has one, and its draft head has another."""

    def __init__(
        self, model: llama_cpp.llama_model_p, params: llama_cpp.llama_context_params, batch: Batch
    ) -> None:
        if not (native := llama_cpp.llama_init_from_model(model, params)):
            raise _load_error()
        memory = llama_cpp.llama_get_memory(native)
        vocab = llama_cpp.llama_model_get_vocab(model)
        assert memory
        assert vocab
        self.native, self.batch, self._memory = native, batch, memory
        self.vocabulary = Vocabulary(vocab)

    def decode(self, chunks: Sequence[Chunk]) -> Logits:
        """A row of logits for each chunk that wants them, valid until the next call."""
        rows = self.batch.fill(chunks)
        if code := llama_cpp.llama_decode(self.native, self.batch.native):
            raise RuntimeError(f"llama_decode returned {code}: {errors[-1] if errors else ''}")
        if not rows:
            return np.empty((0, self.vocabulary.size), np.float32)
        logits = llama_cpp.llama_get_logits(self.native)
        if any(_FAILED_WORK in error for error in errors.copy()):
            raise RuntimeError(f"the GPU failed: {errors[-1]}")
        return np.ctypeslib.as_array(logits, (rows, self.vocabulary.size))

    def save(self, slot: int, start: int = 0, allocate: Allocate = new_snapshot) -> Snapshot:
        """Rows before `start` are left out, and are gone from the slot afterwards."""
        if start:
            llama_cpp.llama_memory_seq_rm(self._memory, slot, 0, start)
        return self._read(slot, _WHOLE, allocate)

    def restore(self, slot: int, snapshot: Snapshot) -> None:
        self._write(slot, snapshot, _WHOLE)

    def clear(self, slot: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, slot, -1, -1)

    def rewind(self, slot: int, length: int) -> bool:
        """Take back rejected guesses. False if the recurrent state cannot go back so far."""
        return bool(llama_cpp.llama_memory_seq_rm(self._memory, slot, length, -1))

    def close(self) -> None:
        llama_cpp.llama_free(self.native)

    def _read(self, slot: int, flags: int, allocate: Allocate = new_snapshot) -> Snapshot:
        """Each copy first waits for the card to be idle, and returns only when it is done."""
        size = llama_cpp.llama_state_seq_get_size_ext(self.native, slot, flags)
        snapshot = allocate(size)
        data = np.ctypeslib.as_ctypes(snapshot)
        if not llama_cpp.llama_state_seq_get_data_ext(self.native, data, size, slot, flags):
            raise RuntimeError("llama.cpp could not save a sequence")
        return snapshot

    def _write(self, slot: int, snapshot: Snapshot, flags: int) -> None:
        data, size = np.ctypeslib.as_ctypes(snapshot), len(snapshot)
        if not llama_cpp.llama_state_seq_set_data_ext(self.native, data, size, slot, flags):
            raise RuntimeError("llama.cpp could not restore a sequence")


class Context(Cache):
    """The model, loaded as a plan says."""

    def __init__(
        self, path: Path, plan: Plan, on_progress: Callable[[float], None] = lambda share: None
    ) -> None:
        llama_cpp.llama_backend_init()
        errors.clear()
        self.plan = plan
        self.transit = Transit(plan.fetch_cap * 3 // 2)
        """It has room for two agents on their way in, and one on its way out."""
        self.model = _load_model(path, plan, on_progress)
        try:
            super().__init__(self.model, context_params(plan), Batch())
        except LoadError:
            llama_cpp.llama_model_free(self.model)
            raise
        self._no_state = self._read(0, _STATE_ONLY)

    def warm_up(self) -> None:
        """Read the weights in and compile the kernels, so that no timing includes that."""
        self.decode([Chunk(0, 0, [0, 0], wants_logits=True)])
        self.clear(0)

    @functools.cached_property
    def format(self) -> SnapshotFormat:
        """How its snapshots come apart. It is first read while the slots are still empty."""
        if llama_cpp.llama_model_n_swa(self.model):
            return WholeSnapshots()
        self.decode([Chunk(0, 0, [0, 1], wants_logits=True)])
        first = self.save(0)
        self.decode([Chunk(0, 2, [2], wants_logits=True)])
        whole, state_bytes = self.save(0), len(self._read(0, _STATE_ONLY)) - OPENING
        try:
            learned = RowSnapshots(whole, state_bytes, new_snapshot)
            rest, state = learned.split(self.save(0, start=2))
            joined = learned.join(3, [learned.split(first)[0], rest], state)
        except ValueError:
            return WholeSnapshots()
        finally:
            self.clear(0)
        if not np.array_equal(joined, whole):
            return WholeSnapshots()
        return RowSnapshots(whole, state_bytes, self.transit.take)

    def send_off(self, slot: int, start: int = 0) -> Snapshot:
        """As `save`, for a snapshot that is soon stored or restored, and then let go."""
        return self.save(slot, start, self.transit.take)

    def share(self, source: int, slot: int, length: int, state: Snapshot) -> None:
        """Let `slot` read the first rows of `source` too, with a state of its own."""
        llama_cpp.llama_memory_seq_cp(self._memory, source, slot, 0, length)
        if len(state):  # llama.cpp has just given it the recurrent state of `source`.
            self._write(slot, state, _STATE_ONLY)

    def as_state_only(self, state: Snapshot) -> Snapshot:
        """A split-off state in the form that `share` takes."""
        if not len(state):
            return state
        whole = self.transit.take(OPENING + len(state))
        return np.concatenate([self._no_state[:OPENING], state], out=whole)

    @property
    def empty_state(self) -> Snapshot:
        """What stands for the state in a snapshot of rows alone."""
        return self._no_state[OPENING:]

    def close(self) -> None:
        super().close()
        llama_cpp.llama_model_free(self.model)


def _load_model(
    path: Path, plan: Plan, on_progress: Callable[[float], None]
) -> llama_cpp.llama_model_p:
    def report(share: float, _: object) -> bool:
        on_progress(share)
        return True

    params = llama_cpp.llama_model_default_params()
    params.n_gpu_layers, params.load_mtp = plan.gpu_layers, plan.draft_tokens > 0
    params.progress_callback = llama_cpp.llama_progress_callback(report)
    # A prebuilt wheel may hold the AMX code that cmake/only_llama.cmake leaves out. This avoids it.
    params.use_extra_bufts = b"AMX_INT8 = 1" not in llama_cpp.llama_print_system_info()
    # With no device named, llama.cpp would still put scratch buffers on every card.
    found, cards = devices.gpus() if plan.gpu_layers else (), plan.layers_by_card
    if any(card >= len(found) for card, _ in cards):
        raise LoadError("a GPU that was there a moment ago is gone")
    handles = (ctypes.c_void_p * (len(cards) + 1))(*(found[card].handle for card, _ in cards))
    params.devices = ctypes.cast(handles, ctypes.c_void_p)
    shares = (ctypes.c_float * llama_cpp.llama_max_devices())(*(layers for _, layers in cards))
    params.tensor_split = shares
    model: llama_cpp.llama_model_p | None = llama_cpp.llama_model_load_from_file(
        bytes(path), params
    )
    if not model:
        raise _load_error()
    return model


def context_params(plan: Plan) -> llama_cpp.llama_context_params:
    params: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    params.n_seq_max, params.n_rs_seq = plan.slots, plan.draft_tokens
    params.n_outputs_max = plan.slots * (1 + plan.draft_tokens)
    params.n_ctx, params.kv_unified = plan.cells, plan.pool > 0
    params.swa_full = False
    if not plan.flash_attention:  # Otherwise it is used wherever the backend has it.
        params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.n_batch, params.n_ubatch = MAX_BATCH, plan.micro_batch
    params.n_threads = params.n_threads_batch = plan.threads
    params.type_k = params.type_v = CACHE_TYPES[plan.cache_type]
    return params
