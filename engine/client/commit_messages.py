"""The message of each commit of a branch."""

import re
import textwrap
from pathlib import PurePosixPath

from teamrace.engine.client.proposal import Proposal
from teamrace.engine.combining import change_words
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.combine_events import Commit
from teamrace.verifiers.common.text import shorten

_WIDTH = 72
# A forge would notify a person, close an issue or skip its checks.
_ORDERS = re.compile(r"@(?=\w)|#(?=\d)|(?<=\bGH)-(?=\d)|/(?=(issues|pull)/)", re.I)
_SKIPS_CHECKS = re.compile(r"\[((?:skip|no)[ -]\w+|\w+[ -]skip)\]", re.I)


def commit_messages(state: RunState, proposal: Proposal) -> list[str]:
    shares = change_words.shares(proposal.commits)
    messages = []
    for commit, share in zip(proposal.commits, shares, strict=True):
        subject = subject_of(state, proposal, commit)
        said = [text for text in commit.words.paragraphs if text != subject]
        gain = f"Gain: {commit.gain}"
        if len(shares) > 1:
            gain += f", which is {share:.0%} of the branch's"
        else:
            before, after = proposal.measurement.before, proposal.measurement.after
            gain += f". Score: {after.score:.6g}, from {before.score:.6g}"
        author = f"A model wrote this change, for {change_words.whose(commit.places)} of a race."
        paragraphs = [*map(_inert, said), f"{gain}. {author}"]
        body = (
            textwrap.fill(each, _WIDTH, break_long_words=False, break_on_hyphens=False)
            for each in paragraphs
        )
        messages.append("\n\n".join([_inert(subject), *body]))
    return messages


def subject_of(state: RunState, proposal: Proposal, commit: Commit) -> str:
    """A whole answer has the run's goal. A change has its author's title, or says where it is."""
    if not proposal.is_combined:
        return " ".join(str(state.config.goal).split())
    if 0 < len(commit.words.title) <= _WIDTH:
        return commit.words.title
    names = [name for place in commit.places for name in place.functions or [_name_of(place.file)]]
    verb = "Speed up" if state.task.baseline.timed else "Improve"
    return shorten(f"{verb} {change_words.some_of(list(dict.fromkeys(names)))}", _WIDTH)


def _name_of(file: str) -> str:
    return PurePosixPath(file).name


def _inert(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return _SKIPS_CHECKS.sub(r"(\1)", _ORDERS.sub(r"\g<0> ", printable))
