"""A small Python project with tests, and a benchmark that an agent might write for it."""

import shlex

from support.mock_server import tool_call

GOAL = "make parsing faster"
LIBRARY = """
def parse(text):
    total = 0
    for _ in range(300_000):
        total += 1
    return text.split(",")
"""
PROJECT = {
    "src/lib.py": LIBRARY,
    "test_lib.py": (
        "import unittest, lib\n"
        "class Test(unittest.TestCase):\n"
        "    def test(self): assert hasattr(lib, 'parse')\n"
    ),
}
BENCH = "import lib\nfor text in 'abcd':\n    lib.parse(text)\n"

PROGRAM = """
import os, sys, lib
for name in sorted(os.listdir(sys.argv[1])):
    print([lib.parse(line) for line in open(f'{sys.argv[1]}/{name}').read().split()])
"""
DRAFT = {
    "seen/run.sh": 'PYTHONPATH="src:$PYTHONPATH" python "$(dirname "$0")/bench.py" "$1"\n',
    "seen/bench.py": PROGRAM,
    "seen/inputs/rows": "a,b c,d e,f g,h i,j k,l",
    "seen/edge-cases/rows": ",",
    "unseen/rows": "zebra,b c,d e,f g,h i,j k,l",
    "summary.txt": "It parses six rows.",
}
SUBMIT_DRAFT = tool_call("submit", path="benchmark-draft")


def writing_draft(files):
    steps = ["mkdir -p benchmark-draft/{seen/inputs,seen/edge-cases,unseen}", "cd benchmark-draft"]
    steps += [f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items()]
    return tool_call("shell", command="; ".join(steps))
