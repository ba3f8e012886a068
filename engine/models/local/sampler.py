"""Choose the next token with llama.cpp's samplers, fed only the candidates that can win."""

import ctypes
import weakref

import llama_cpp
import numpy as np
import numpy.typing as npt

from teamrace.engine.config.value_types import Sampling
from teamrace.engine.models.local.native import Logits
from teamrace.engine.models.local.vocabulary import Vocabulary

PENALTY_WINDOW = 64
_GRAMMAR_CANDIDATES = 256
_ROWS = 64
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def best_candidates(logits: Logits, count: int) -> npt.NDArray[np.intp]:
    """Ids that include the `count` largest logits, found in one pass and with no sort.

    With the logits laid out in columns, the `count` largest lie in the columns with the
    `count` largest maxima, and are no smaller than the least of those.
    """
    columns = len(logits) // _ROWS
    if not 0 < count < columns:
        return np.arange(len(logits))
    maxima = logits[: _ROWS * columns].reshape(_ROWS, columns).max(axis=0)
    best = maxima.argpartition(-count)[-count:]
    ids = (best[:, None] + np.arange(0, _ROWS * columns, columns)).ravel()
    ids = np.concatenate([ids, np.arange(_ROWS * columns, len(logits))])
    kept: npt.NDArray[np.intp] = ids[~(logits[ids] < maxima[best[0]])]
    return kept


class Sampler:
    def __init__(
        self, vocabulary: Vocabulary, settings: Sampling, seed: int, grammar: str | None = None
    ) -> None:
        top_k, penalty = settings.top_k or 0, settings.presence_penalty or 0
        # A penalty can push only the tokens in its window out of the top.
        self._count = top_k and top_k + (PENALTY_WINDOW if penalty else 0)
        self._chain = llama_cpp.llama_sampler_chain_init(
            llama_cpp.llama_sampler_chain_default_params()
        )
        weakref.finalize(self, llama_cpp.llama_sampler_free, self._chain)
        for stage in (
            llama_cpp.llama_sampler_init_penalties(vocabulary.size, PENALTY_WINDOW, 1, 0, penalty),
            llama_cpp.llama_sampler_init_top_k(top_k),
            llama_cpp.llama_sampler_init_top_p(1 if settings.top_p is None else settings.top_p, 1),
            llama_cpp.llama_sampler_init_min_p(settings.min_p or 0, 1),
            llama_cpp.llama_sampler_init_temp(settings.temperature or 0),
            llama_cpp.llama_sampler_init_dist(seed),
        ):
            llama_cpp.llama_sampler_chain_add(self._chain, stage)
        self._grammar = None
        if grammar:
            self._grammar = llama_cpp.llama_sampler_init_grammar(
                vocabulary.native, grammar.encode(), b"root"
            )
            if not self._grammar:
                raise ValueError("llama.cpp cannot use the grammar of this task's schema")
            weakref.finalize(self, llama_cpp.llama_sampler_free, self._grammar)

    def sample(self, logits: Logits) -> int:
        ids = self._allowed(logits) if self._grammar else best_candidates(logits, self._count)
        candidates, chosen = _apply(self._chain, ids, logits)
        token = int(candidates["id"][chosen])
        llama_cpp.llama_sampler_accept(self._chain, token)
        if self._grammar:
            llama_cpp.llama_sampler_accept(self._grammar, token)
        return token

    def _allowed(self, logits: Logits) -> npt.NDArray[np.intp]:
        """Checking the whole vocabulary is slow, so do that only if no likely token is allowed."""
        for count in (_GRAMMAR_CANDIDATES, 0):
            ids = best_candidates(logits, count)
            assert self._grammar
            candidates, _ = _apply(self._grammar, ids, logits)
            allowed: npt.NDArray[np.intp] = ids[np.isfinite(candidates["logit"])]
            if len(allowed):
                return allowed
        raise RuntimeError("the grammar allows no token")


def _apply(
    sampler: "llama_cpp.llama_sampler_p", ids: npt.NDArray[np.intp], logits: Logits
) -> tuple[npt.NDArray[np.void], int]:
    candidates = np.zeros(len(ids), _CANDIDATE)
    candidates["id"], candidates["logit"] = ids, logits[ids]
    data = ctypes.cast(candidates.ctypes.data, llama_cpp.llama_token_data_p)
    array = llama_cpp.llama_token_data_array(data=data, size=len(ids), selected=-1, sorted=False)
    llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
    return candidates, array.selected
