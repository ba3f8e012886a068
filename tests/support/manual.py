"""The examples in the README and the manual."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "tui/cli/SKILL.md"]


@dataclass(frozen=True)
class Example:
    page: str
    language: str
    text: str


EXAMPLES = [
    Example(page.name, language, text)
    for page in PAGES
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
]


def example(page, words):
    """The text of the one example on that page that has these words."""
    [text] = [each.text for each in EXAMPLES if each.page == page and words in each.text]
    return text
