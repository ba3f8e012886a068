import pytest

from support.scripted import Race, call, steps
from teamrace.engine.tools.edit_file import apply_edit
from teamrace.verifiers.sandbox.files import FileToolError


@pytest.mark.parametrize(
    ("text", "old", "new", "edited"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "b", "b\nc", "a\r\nb\r\nc\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb\n", "\nc\n", "a\r\nc\r\n"),
        ("a\r\nb\r\n", "a\r\n", "x\r\ny\n", "x\r\ny\r\nb\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\nc\n", "b", "x\ny", "a\r\nx\ny\nc\n"),
        ("a", "a", "\\1\nb", "\\1\nb"),
    ],
)
def test_an_edit_takes_the_line_ends_of_the_file(text, old, new, edited):
    assert apply_edit(text, old, new) == edited


async def test_lines_are_numbered_as_the_shell_numbers_them(tmp_path):
    script = steps(
        call("write_file", path="a", content="one\f\none\u2028more\rstill\nthree\nfour\n")
        + call("read_file", path="a", first_line=3, lines=1)
        + call("shell", command="sed -n 3p a")
    )
    assert (await Race(tmp_path, script, agent_turns=1)).results()[1:] == ["three\n", "three"]


def test_only_spaces_that_end_a_line_are_ignored():
    assert apply_edit("if a:\n    b", "if a: \n    ", "if c:\n    ") == "if c:\n    b"
    with pytest.raises(FileToolError, match="not there"):
        apply_edit("n = 100", "n = 1 ", "n = 2 ")
