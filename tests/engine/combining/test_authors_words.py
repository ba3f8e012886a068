"""A change is described by what its author wrote about it, and not about another."""

from types import SimpleNamespace

import pytest

from teamrace.engine.combining.authors_words import Author
from teamrace.engine.models.protocol import Reply, ToolCall
from teamrace.engine.record import events
from teamrace.engine.scoring.candidate import Candidate


def turn(text, command=""):
    calls = [ToolCall(id="1", name="shell", arguments={"command": command})]
    return events.Turn(team=1, agent=1, dollars=0, reply=Reply(raw="", text=text, calls=calls))


LOG = [
    turn("Cache the compiled pattern. It was built on each call.", "echo '_A = re.compile(a)'"),
    turn("Two more gains:\n- sort needs no copy\n- load reads once"),
    turn("Submitting now."),
    events.Post(
        team=1,
        agent=1,
        id=2,
        title="A quicker scan",
        body="It reads\nonce.\n- no copy\n- no list\n\n---\n\n```py\nscan()\n\nx\n```\nTry it.",
        author_best=None,
    ),
    events.Post(team=1, id=1, title="Try parse", body="A person's hint.", author_best=None),
]


@pytest.mark.parametrize(
    ("name", "line", "title", "text"),
    [
        (
            "parse",
            b" _A = re.compile(a)\n",
            "Cache the compiled pattern",
            "It was built on each call.",
        ),
        ("sort", b"x\n", "", "sort needs no copy"),
        ("scan", b"x\n", "A quicker scan", "It reads once.\n- no copy\n- no list\nTry it."),
        ("other", b"x\n", "", ""),
    ],
)
def test_words_come_from_the_turn_that_wrote_a_change_or_names_it(name, line, title, text):
    folder = SimpleNamespace(find_events=lambda query: [e for e in LOG if e.type in query.types])
    words = Author(folder, Candidate(score=1, team=1, agent=1)).about([name], [line])
    assert (words.title, words.text) == (title, text)
