"""A small problem in words, and the replies of an agent that drafts it."""

import json
import shlex

from support.mock_server import tool_call

SENTENCE = "Pack the most value into a bag of 10 kg"
ITEMS = "\ufeffOur gear\r\nname;kg;value\r\ntent;6;30\r\nstove;4;14,5\r\nrope;5;8\r\n".encode()
"""As a spreadsheet saves it: with a mark, a title row, semicolons and decimal commas."""

SCORER = """
import csv
rows = list(csv.reader(open("input/items.csv", encoding="utf-8-sig"), delimiter=";"))[2:]
ITEMS = {name: (int(kg), float(value.replace(",", "."))) for name, kg, value in rows}

def score(answer):
    names = answer["pack"]
    if not set(names) <= ITEMS.keys():
        return "An item is unknown."
    if len(set(names)) < len(names):
        return "An item is packed twice."
    if (kg := sum(ITEMS[name][0] for name in names)) > 10:
        return f"The bag weighs {kg} kg."
    return sum(ITEMS[name][1] for name in names)
"""
SCHEMA = {
    "type": "object",
    "required": ["pack"],
    "properties": {"pack": {"type": "array", "items": {"type": "string"}}},
}
DRAFT = {
    "task.toml": 'summary = "The value in the bag"\ngoal = "max"\nfloor = -1\ntimed = false\n',
    "task.md": "Pack items.csv into 10 kg.",
    "score.py": SCORER,
    "schema.json": json.dumps(SCHEMA),
    "starter/answer.json": '{"pack": ["stove"]}',
    "invalid/the-bag-is-too-heavy.json": '{"pack": ["tent", "rope"]}',
}
SUBMIT = tool_call("submit", path=".")


def writing(files):
    """One reply that writes all these files."""
    steps = (f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())
    return tool_call("shell", command="; ".join(["mkdir -p starter invalid", *steps]))


def write_items(folder):
    (folder / "items.csv").write_bytes(ITEMS)
    return folder / "items.csv"
