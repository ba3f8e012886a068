"""A patch splits into changes that can stand alone, and those join again."""

import random

import pytest

from teamrace.engine.combining.edits import File, edited, edits_between
from teamrace.engine.combining.splitting import split, union_of

PYTHON = """\
import re

LIMIT = 1
DEPTH = 1


def first(text):
    return re.sub("a", "b", text)


def second(items):
    import math

    return [math.sqrt(item) for item in items]


def third(items):
    total = 0
    for item in items:
        total += item
    return total
"""
GO = """\
package p

import (
\t"fmt"
\t"strings"
)

func A(n int) string {
\treturn fmt.Sprint(n)
}

func B(s string) string {
\treturn strings.ToLower(s)
}
"""


def file(text, mode="100644"):
    return None if text is None else File(mode, text.encode())


def changes(*replacements, text=PYTHON, source=0, others=None):
    new = text
    for old, replacement in replacements:
        assert old in new
        new = new.replace(old, replacement, 1)
    sides = {"lib": (text, new)} | (others or {})
    before, after = ({name: file(pair[n]) for name, pair in sides.items()} for n in (0, 1))
    return split(source, before, after)


def text_with(*chosen, text=PYTHON):
    edits = [edit for edit in union_of(chosen) if edit.file == "lib"]
    return edited(file(text), edits).content.decode()


IMPORT = ("import re\n", "import functools\nimport re\n")
CACHE_FIRST = ("def first", "@functools.cache\ndef first")
CACHE_THIRD = ("def third", "@functools.cache\ndef third")
SUM = ("    total = 0\n    for item in items:\n        total += item\n", "    total = sum(items)\n")


def test_two_uses_of_one_import_are_two_changes_that_each_have_it():
    one, other = changes(IMPORT, CACHE_FIRST, CACHE_THIRD)
    assert (one.places, other.places) == (("first",), ("third",))
    assert text_with(one) == PYTHON.replace(*IMPORT).replace(*CACHE_FIRST)
    assert text_with(other) == PYTHON.replace(*IMPORT).replace(*CACHE_THIRD)
    assert text_with(one, other).count("import functools") == 1


@pytest.mark.parametrize(
    ("replacements", "places"),
    [
        ([("LIMIT = 1\nDEPTH = 1", "LIMIT = 2\nDEPTH = 3")], [("LIMIT",), ("DEPTH",)]),
        ([("total = 0", "total = 1"), ("return total", "return total - 1")], [("third",)]),
        ([IMPORT, SUM], [(), ("third",)]),
        (
            [
                ("DEPTH = 1\n", "DEPTH = 1\n_A = re.compile('a')\n"),
                ('re.sub("a", ', "_A.sub("),
                SUM,
            ],
            [("first",), ("third",)],
        ),
        (
            [("import re\n", "import math\nimport re\n"), ("    import math\n\n", "")],
            [("second",)],
        ),
        ([("import re\n", ""), ('re.sub("a", "b", text)', 'text.replace("a", "b")')], [("first",)]),
    ],
)
def test_edits_that_need_each_other_stay_together(replacements, places):
    assert [change.places for change in changes(*replacements)] == places


def test_a_method_is_named_with_its_class_and_no_docstring_names_a_change():
    text = (
        'class A:\n    def b():\n        """Take a\n        function that adds."""\n        pass\n'
    )
    (change,) = changes(("pass", "return"), text=text)
    assert change.places == ("A.b",)


def test_in_go_an_import_goes_with_its_use_and_with_its_last_use():
    swap = [('"fmt"', '"strconv"'), ("fmt.Sprint", "strconv.Itoa")]
    one, other = changes(*swap, ("return strings.ToLower(s)", "return strings.Title(s)"), text=GO)
    assert text_with(one, text=GO) == GO.replace(*swap[0]).replace(*swap[1])
    assert other.places == ("B",)


def test_a_new_file_goes_with_what_names_it_and_a_move_is_one_change():
    others = {
        "fast.py": (None, "X = 1\n"),
        "total.py": (None, "total = 5\n"),
        "old.txt": ("a\n", None),
        "new.txt": (None, "a\n"),
    }
    found = changes(("total = 0", "import fast\n    total = fast.X"), others=others)
    files = sorted(sorted({edit.file for edit in change.edits}) for change in found)
    assert files == [["fast.py", "lib"], ["new.txt", "old.txt"], ["total.py"]]


def test_teams_clash_only_where_they_replace_the_same_lines_differently():
    (ours,) = changes(SUM)
    (same,) = changes(SUM, source=1)
    (rival,) = changes(("total += item", "total = total + item"), source=1)
    (apart,) = changes(IMPORT, CACHE_FIRST, source=1)
    assert [ours.clashes_with(other) for other in (same, rival, apart)] == [False, True, False]


def test_an_import_that_two_teams_add_among_others_appears_once():
    (ours,) = changes(IMPORT, CACHE_FIRST)
    (theirs,) = changes(("import re\n", "import functools\nimport os\nimport re\n"), CACHE_THIRD)
    assert text_with(ours, theirs).startswith("import functools\nimport os\nimport re\n")


@pytest.mark.parametrize("seed", range(200))
def test_all_the_changes_together_give_the_very_file_and_none_clashes_with_another(seed):
    chance = random.Random(seed)
    pool = [*(PYTHON + GO).splitlines(keepends=True), "\r\n", "x\ry\n", "é", "\0" * (seed < 9)]
    old = chance.choices(pool, k=chance.randrange(40))
    new = list(old)
    for _ in range(chance.randrange(6)):
        at = chance.randint(0, len(new))
        new[at : at + chance.randrange(3)] = chance.choices(pool, k=chance.randrange(3))
    before = file("".join(old) if seed % 20 else None)
    after = file("".join(new) if seed % 21 else None, "100644" if seed % 11 else "100755")
    found = split(0, {"f": before}, {"f": after})
    assert union_of(found) == set(edits_between("f", before, after))
    assert edited(before, union_of(found)) == after
    assert not any(one.clashes_with(other) for one in found for other in found)
