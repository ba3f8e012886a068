"""Read each profiler's output as sampled stacks. A ValueError means that it is not such output."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from teamrace.verifiers.score_units import converted

_PPROF_RULE = re.compile(r"^-+\+-+$", re.MULTILINE)
_PPROF_FIRST = re.compile(r" *(\d+(?:\.\d+)?)([mnu]?s) +(\S.*)")
_PERF_ROW = re.compile(r"^ *(\d{1,18}) +[0-9a-f]+ (.+) \((.+)\)$", re.MULTILINE)
_DEEPEST = 10_000


class Frame(NamedTuple):
    function: str
    file: str
    line: int = 0
    """The line that was running, if the profiler knows it."""


class Sample(NamedTuple):
    stack: list[Frame]
    """The innermost call comes first."""
    seconds: float


class _Call(BaseModel):
    function: str = Field(alias="functionName")
    url: str


class _Node(BaseModel):
    id: int
    call: _Call = Field(alias="callFrame")
    children: list[int] = []


class _CpuProfile(BaseModel):
    nodes: list[_Node]
    samples: list[int] = []


def from_python(text: str) -> Iterator[Sample]:
    for key, seconds in TypeAdapter(dict[str, FiniteFloat]).validate_json(text).items():
        rows = (row.split("\t") for row in key.split("\n") if row)
        yield Sample([Frame(function, file, int(line)) for function, file, line in rows], seconds)


def from_node(text: str) -> Iterator[Sample]:
    """V8 takes a sample each millisecond, even of a thread that is idle."""
    profile = _CpuProfile.model_validate_json(text)
    calls = {node.id: node.call for node in profile.nodes}
    parents = {child: node.id for node in profile.nodes for child in node.children}
    for leaf, count in Counter(profile.samples).items():
        stack: list[Frame] = []
        place: int | None = leaf
        while place is not None and place in calls and len(stack) < _DEEPEST:
            file = unquote(calls[place].url.removeprefix("file://"))
            stack.append(Frame(calls[place].function or "(anonymous)", file))
            place = parents.get(place)
        if stack and stack[0].function not in ("(idle)", "(garbage collector)"):
            yield Sample(stack, count / 1000)


def from_pprof(text: str) -> Iterator[Sample]:
    """It reads what `pprof -traces -filefunctions` prints."""
    for block in _PPROF_RULE.split(text)[1:]:
        first, *others = block.strip("\n").split("\n")
        if found := _PPROF_FIRST.fullmatch(first):
            rows = (row.strip().removesuffix(" (inline)") for row in [found[3], *others])
            pairs = (row.partition(" ") for row in rows)
            stack = [Frame(name.rpartition("/")[2], file) for name, _, file in pairs]
            yield Sample(stack, converted(float(found[1]), found[2], "s"))


def from_perf(text: str) -> Iterator[Sample]:
    """Optimised programs seldom keep their callers, so each stack has one frame, in a binary."""
    for period, function, binary in _PERF_ROW.findall(text):
        name = re.sub(r"::h[0-9a-f]{16}$", "", function)
        yield Sample([Frame(name, binary)], int(period) / 1e9)
