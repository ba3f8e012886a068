"""Which runs were started from which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from teamrace.engine.record.listing import Entry


@dataclass(frozen=True)
class Relative:
    entry: Entry
    depth: int
    """How many of its ancestors are listed."""
    offset: float
    """The seconds of racing that those had had when it branched off."""


def parent_of(child: Entry, entries: Sequence[Entry]) -> Entry | None:
    """A parent is known by when it began, so it may have been renamed. It is always the older."""
    if not (child.state and (parent := child.state.parent)):
        return None
    for each in entries:
        if each.state and each.state.began < child.state.began:
            is_it = each.state.began == parent.began
            if is_it or (not parent.began and each.folder.path.name == parent.run):
                return each
    return None


def families(entries: Sequence[Entry]) -> list[list[Relative]]:
    """Each run comes after its parent. Families are in the order of their first entries."""
    parents = {each.folder: parent_of(each, entries) for each in entries}
    children: dict[object, list[Entry]] = {}
    for each in reversed(entries):
        if parent := parents[each.folder]:
            children.setdefault(parent.folder, []).append(each)

    def root_of(entry: Entry) -> Entry:
        while parent := parents[entry.folder]:
            entry = parent
        return entry

    def descend(root: Entry) -> Iterator[Relative]:
        pending = [Relative(root, 0, 0)]
        while pending:
            yield (relative := pending.pop())
            for child in reversed(children.get(relative.entry.folder, [])):
                assert child.state
                assert child.state.parent
                offset = relative.offset + child.state.parent.seconds
                pending.append(Relative(child, relative.depth + 1, offset))

    roots = {root.folder: root for root in map(root_of, entries)}
    return [list(descend(root)) for root in roots.values()]
