"""Conversations on top of the scheduler: requests become tokens, and tokens become replies."""

import traceback
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from teamrace.engine.models.local import worker_messages
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.drafting import Drafting
from teamrace.engine.models.local.grammar import one_call_grammar
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.sampler import Sampler
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.template import ChatTemplate, Piece
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.local.writer import ReplyLimits, ReplyWriter
from teamrace.engine.models.loops import without_loop
from teamrace.engine.models.protocol import NO_AGENT, ChatFormat, Reply, Usage

THINKING_SHARE = 0.75
"""Of a reply's tokens, so that thinking never leaves it empty."""
_LEAST_ROOM = 16
_KEPT_PREFIXES = 8


@dataclass(frozen=True)
class Prepared:
    ask: worker_messages.Ask
    prefix: Prefix | None
    tokens: list[int]
    starts_thinking: bool
    opening: str
    """The start of the reply, which is written for the model."""
    question: list[int] = field(default_factory=list)
    """For a copy of an agent: the request's last input, as it would follow any reply."""


@dataclass
class _Turn:
    conversation: int
    added: list[int]
    writer: ReplyWriter
    characters_shown: int = 0


class Chat:
    def __init__(
        self, context: Context, load: worker_messages.Load, drafting: Drafting | None = None
    ) -> None:
        cache_store = CacheStore(context.plan.host_cap, context.plan.disk_cap, load.spill_folder)
        self.scheduler = Scheduler(context, cache_store, drafting)
        self._load = load
        self._vocabulary = vocabulary = context.vocabulary
        self.format = ChatFormat(
            template=load.template,
            effort=load.effort,
            bos=vocabulary.bos_text,
            eos=vocabulary.eos_text,
        )
        self._template = ChatTemplate.of(self.format)
        self._prefixes = WeakValueDictionary[tuple[Piece, ...], Prefix]()
        self._latest_prefixes: list[Prefix] = []
        self._transcripts: dict[int, TokenSequence] = {}
        self._turns: dict[TokenSequence, _Turn] = {}

    def prepare(self, ask: worker_messages.Ask) -> Prepared:
        """Render and tokenize. This alone may run in another thread, beside the decoding."""
        prefix, opening = None, ask.opening
        exchanges = [(turn.inputs, turn.reply) for turn in opening.earlier] if opening else []
        tokens: list[int] = []
        for inputs, reply in [*exchanges, (ask.request.inputs, None)]:
            if opening and prefix is None:
                shared, pieces = self._template.start(opening.brief, *inputs)
                prefix = self._prefix(shared)
            if tokens or not opening or opening.history:
                pieces = self._template.after_reply(inputs)
            tokens += self._vocabulary.encode(pieces)
            if reply and reply.raw and not reply.token_ids:  # An outside program brought it.
                tokens += self._vocabulary.encode(self._template.written(reply.raw, pieces))
            elif reply:
                tokens += reply.token_ids
        call = ask.request.opening
        written = self._template.call_opening(pieces, call.tool) if call else ""
        question = []
        if opening and opening.speaker.is_copy and not opening.history:
            question = self._vocabulary.encode(self._template.after_reply(ask.request.inputs[-1:]))
        starts_thinking = self._template.opens_thinking(pieces)
        return Prepared(ask, prefix, tokens, starts_thinking, written, question)

    def _prefix(self, shared: list[Piece]) -> Prefix:
        """A prefix lasts while a transcript has it, or while it is among the latest used."""
        key = tuple(shared)
        prefix = self._prefixes.get(key) or Prefix(self._vocabulary.encode(shared, at_start=True))
        self._prefixes[key] = prefix
        self._latest_prefixes = [prefix, *(p for p in self._latest_prefixes if p is not prefix)]
        del self._latest_prefixes[_KEPT_PREFIXES:]
        return prefix

    def begin(self, prepared: Prepared) -> worker_messages.Answer | None:
        """Start a turn, or answer at once that there is no room for it."""
        ask, request = prepared.ask, prepared.ask.request
        if ask.opening and prepared.prefix:
            speaker = NO_AGENT if ask.opening.speaker.is_copy else ask.opening.speaker
            self._transcripts[ask.conversation] = TokenSequence(speaker, prepared.prefix)
            self._transcripts[ask.conversation].tokens += ask.opening.history
        transcript = self._transcripts[ask.conversation]
        if original := self._original_of(prepared):
            prepared = _going_on_from(original, prepared)
        room = self._load.plan.context - len(transcript.tokens) - len(prepared.tokens)
        room -= len(prepared.opening.encode())
        if room < _LEAST_ROOM:
            return worker_messages.Answer(conversation=ask.conversation, reply=None)
        writer = self._writer(prepared, min(room, request.max_tokens))
        if original:
            self.scheduler.slots.copy(original, transcript)
        self._turns[transcript] = _Turn(ask.conversation, prepared.tokens, writer)
        self.scheduler.ask(transcript, prepared.tokens + writer.tokens, writer)
        return None

    def _original_of(self, prepared: Prepared) -> TokenSequence | None:
        """The agent's own transcript, if this opens a copy of it and it has cache to give."""
        if not (prepared.question and prepared.ask.opening):
            return None
        speaker = prepared.ask.opening.speaker.original
        for each in self._transcripts.values():
            has_cache = each.prefix is prepared.prefix and each.computed > len(each.prefix.tokens)
            if each.speaker == speaker and each.speaker != NO_AGENT and has_cache:
                return each
        return None

    def _writer(self, prepared: Prepared, max_tokens: int) -> ReplyWriter:
        request = prepared.ask.request
        max_thinking = int(max_tokens * THINKING_SHARE)
        if self._load.effort == "none":
            max_thinking = 0
        elif self._load.thinking_tokens is not None:
            max_thinking = min(max_thinking, self._load.thinking_tokens)
        grammar = one_call_grammar(request.must_call) if request.must_call else None
        return ReplyWriter(
            self._vocabulary,
            Sampler(self._vocabulary, self._load.sampling, request.seed, grammar),
            ReplyLimits(max_tokens, max_thinking, cuts_loops=not grammar),
            self._template.format,
            starts_thinking=prepared.starts_thinking,
            opening=prepared.opening,
        )

    def fail(self, conversation: int, error: Exception) -> worker_messages.Answer:
        """Drop one conversation, so that the others can go on."""
        traceback.print_exception(error)
        self.close(conversation)
        failure = f"{type(error).__name__}: {error}"
        return worker_messages.Answer(conversation=conversation, reply=None, failure=failure)

    def close(self, conversation: int) -> None:
        if transcript := self._transcripts.pop(conversation, None):
            self._turns.pop(transcript, None)
            self.scheduler.forget(transcript)

    def step(self) -> list[worker_messages.Answer]:
        answers = []
        for transcript in self.scheduler.step():
            turn = self._turns.pop(transcript)
            try:
                answers.append(self._answer(turn, transcript))
            except Exception as error:
                answers.append(self.fail(turn.conversation, error))
        return answers

    def new_texts(self) -> dict[int, str]:
        texts = {}
        for turn in (self._turns[transcript] for transcript in self.scheduler.running):
            if text := turn.writer.text[turn.characters_shown :]:
                texts[turn.conversation] = text
                turn.characters_shown += len(text)
        return texts

    def _answer(self, turn: _Turn, transcript: TokenSequence) -> worker_messages.Answer:
        writer = turn.writer
        if writer.failure:
            raise writer.failure
        parts = writer.parts()
        reply = Reply(
            raw=writer.text,
            thinking=parts.thinking,
            text=parts.text,
            calls=parts.calls,
            cut=writer.cut,
            usage=Usage(
                input_tokens=transcript.prompt_tokens,
                cached_tokens=transcript.cached_tokens,
                output_tokens=writer.sampled,
            ),
            token_ids=writer.tokens,
        )
        return worker_messages.Answer(
            conversation=turn.conversation, reply=without_loop(reply), added=turn.added
        )


def _going_on_from(original: TokenSequence, prepared: Prepared) -> Prepared:
    """A cache cannot be rewound, so an agent in mid-reply is copied with what it has written."""
    start = len(original.prefix.tokens)
    cached = original.tokens[start : original.computed]
    if len(cached) < len(prepared.tokens) and prepared.tokens[: len(cached)] == cached:
        return prepared
    return replace(prepared, tokens=original.tokens[start:] + prepared.question)
