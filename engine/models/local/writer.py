"""Write one reply, a token at a time, within its limits."""

import codecs
from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.models import loops
from teamrace.engine.models.formats.call_styles import COMMON
from teamrace.engine.models.formats.reply_format import USUAL_FORMAT, Parts, ReplyFormat
from teamrace.engine.models.local.native import Logits
from teamrace.engine.models.local.sampler import Sampler
from teamrace.engine.models.local.vocabulary import Vocabulary
from teamrace.engine.models.protocol import Cut

_TOKENS_BETWEEN_CHECKS = 32
_GROWTH_BETWEEN_READINGS = 1.125
"""Reading the calls takes the whole reply, so a long one is read ever more rarely."""
_LONGEST_ENDING = 48


@dataclass(frozen=True)
class ReplyLimits:
    tokens: int
    thinking: int
    cuts_loops: bool = False


class ReplyWriter:
    def __init__(
        self,
        vocabulary: Vocabulary,
        sampler: Sampler,
        limits: ReplyLimits,
        reply_format: ReplyFormat = USUAL_FORMAT,
        *,
        starts_thinking: bool = False,
        opening: str = "",
    ) -> None:
        """`opening` is written for the model, and ends any thinking that the prompt began."""
        self.tokens = vocabulary.tokenize(opening) if opening else []
        """Without the token that ends the reply: the template writes that itself."""
        self.sampled = 0
        self.text = opening
        self.cut: Cut | None = None
        self.finished = False
        self.failure: Exception | None = None
        self._vocabulary = vocabulary
        self._sampler = sampler
        self._limits = limits
        self._format = reply_format
        self._thinking = reply_format.thinking[0]
        self._starts_thinking = starts_thinking
        self._is_thinking = starts_thinking and not opening
        self._follows_a_mark = False
        self._read_at = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def write(self, logits: Logits) -> list[int]:
        """The tokens that follow these logits. A failure ends this reply, and not its batch."""
        start = len(self.tokens)
        try:
            self._write(self._sampler.sample(logits))
        except Exception as error:
            self.failure = error
            self.finished = True
        return self.tokens[start:]

    def parts(self) -> Parts:
        is_cut = not self.finished or self.cut in ("reply", "loop")
        return self._format.split(self.text, starts_thinking=self._starts_thinking, is_cut=is_cut)

    def _write(self, token: int) -> None:
        self.sampled += 1
        if self._vocabulary.ends_reply(token) or self._would_talk_past_its_calls(token):
            self.finished = True
            return
        self._add(token)
        if self._is_thinking and self.sampled >= self._limits.thinking:
            self._end_thinking()
        if self.sampled >= self._limits.tokens:
            self.cut = "reply"
            self.finished = True
        elif not self.sampled % _TOKENS_BETWEEN_CHECKS and self._is_looping():
            self.cut = "loop"
            self.finished = True

    def _would_talk_past_its_calls(self, token: int) -> bool:
        """A model that goes on after its calls makes up their results, and then believes them."""
        if not self._format.thinking_is_off or self._format.only_last_calls or self._is_thinking:
            return False  # A model that thinks has planned its reply, or is only weighing a call.
        last_tag = self._format.calls[0].last_tag
        ending = self.text[-_LONGEST_ENDING:].rstrip()
        is_closed = bool(last_tag) and ending.endswith(last_tag)
        if is_closed:
            following = self._vocabulary.piece(token).decode(errors="replace").strip()
            if following[:1] in "<[]{" and following != self._thinking.end:
                return False  # It is space, or may begin the next call.
        elif not ending.endswith("}") or self._format.calls[0] is not COMMON:
            return False
        parts = self.parts()
        if not parts.calls or parts.calls[-1].error or self.text[parts.calls_end :].strip():
            return False
        return is_closed or parts.is_untagged

    def _add(self, token: int) -> None:
        before = len(self.text)
        self.tokens.append(token)
        self.text += self._decoder.decode(self._vocabulary.piece(token))
        mark = self._thinking.end if self._is_thinking else self._thinking.start
        # What follows a mark can change its meaning, so the token after it is looked at too.
        has_mark = mark in self.text[max(0, before - len(mark) + 1) :]
        if has_mark or self._follows_a_mark:
            self._is_thinking = self.parts().is_thinking
        self._follows_a_mark = has_mark

    def _end_thinking(self) -> None:
        """After a bare closing tag, a model tends to go on thinking in its reply."""
        ending = self._thinking.closing
        if self._limits.thinking:
            self.cut = "thinking"
            ending = f"\n\n{prompts.render('enough_thought')}\n{ending}"
        for forced in self._vocabulary.tokenize(ending)[: self._limits.tokens - self.sampled]:
            self.sampled += 1
            self._add(forced)

    def _is_looping(self) -> bool:
        if not self._limits.cuts_loops:
            return False
        if loops.ends_in_a_loop(self.text):
            return True
        if self._is_thinking or self.sampled < _GROWTH_BETWEEN_READINGS * self._read_at:
            return False
        self._read_at = self.sampled
        calls = self.parts().calls[:-1]
        return loops.before_repeats([(call.name, call.arguments) for call in calls]) < len(calls)
