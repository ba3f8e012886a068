"""Text to tokens and back."""

import ctypes
import functools
import itertools
import re

import llama_cpp

from teamrace.engine.models.local.template import Piece


class Vocabulary:
    def __init__(self, vocab: llama_cpp.llama_vocab_p) -> None:
        self.native = vocab
        self.size = llama_cpp.llama_vocab_n_tokens(vocab)
        self.piece = functools.cache(self._piece)
        self.ends_reply = functools.cache(functools.partial(llama_cpp.llama_vocab_is_eog, vocab))
        self._bos = llama_cpp.llama_vocab_bos(vocab)
        self.bos_text = self._text(self._bos)
        self.eos_text = self._text(llama_cpp.llama_vocab_eos(vocab))

    def tokenize(self, text: str, *, markup: bool = True) -> list[int]:
        data = text.encode()
        tokens = (llama_cpp.llama_token * (len(data) + 8))()
        count = llama_cpp.llama_tokenize(
            self.native, data, len(data), tokens, len(tokens), False, markup
        )
        return list(tokens[:count])

    def encode(self, pieces: list[Piece], *, at_start: bool = False) -> list[int]:
        """A message that spells out a control token, such as the end of a turn, stays text."""
        if any(not piece.markup and self._control.search(piece.text) for piece in pieces):
            tokens = [token for piece in pieces for token in self._tokenize_alone(piece)]
        else:  # In one go, since a token can span two pieces.
            tokens = self.tokenize("".join(piece.text for piece in pieces))
        needs_bos = at_start and llama_cpp.llama_vocab_get_add_bos(self.native)
        return [self._bos, *tokens] if needs_bos and tokens[:1] != [self._bos] else tokens

    def _tokenize_alone(self, piece: Piece) -> list[int]:
        """llama.cpp finds some control tokens even in plain text, so each is cut in two."""
        if piece.markup:
            return self.tokenize(piece.text)
        cuts = [0, *(found.start() + 1 for found in self._control.finditer(piece.text)), None]
        parts = (piece.text[start:end] for start, end in itertools.pairwise(cuts))
        return [token for part in parts for token in self.tokenize(part, markup=False)]

    @functools.cached_property
    def _control(self) -> re.Pattern[str]:
        """llama.cpp counts gpt-oss's control tokens as the user's own, but their form tells."""
        texts = []
        for token in range(self.size):
            kind = llama_cpp.llama_vocab_get_attr(self.native, token)
            is_added = kind & llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
            if kind & llama_cpp.LLAMA_TOKEN_ATTR_CONTROL or (is_added and "|" in self._text(token)):
                texts.append(self._text(token))
        return re.compile("|".join(map(re.escape, filter(None, texts))) or "(?!)")

    def _text(self, token: int) -> str:
        return self.piece(token).decode(errors="replace") if token >= 0 else ""

    def _piece(self, token: int) -> bytes:
        size = abs(llama_cpp.llama_token_to_piece(self.native, token, b"", 0, 0, True))
        buffer = ctypes.create_string_buffer(size)
        llama_cpp.llama_token_to_piece(self.native, token, buffer, size, 0, True)
        return buffer.raw
