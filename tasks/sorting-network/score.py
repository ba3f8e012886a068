"""The size of a network that sorts every input of zeros and ones."""


def score(answer: dict[str, list[list[int]]], n: int) -> tuple[int, str, object] | str:
    wires = all_inputs(n)
    for index, (low, high) in enumerate(answer["comparators"]):
        if not 0 <= low < high < n:
            return f"comparators[{index}] is [{low}, {high}], but needs 0 <= i < j < {n}."
        i, j = int(low), int(high)
        wires[i], wires[j] = wires[i] & wires[j], wires[i] | wires[j]
    for wire in range(n - 1):
        if unsorted := wires[wire] & ~wires[wire + 1]:
            case = unsorted.bit_length() - 1
            given = [case >> bit & 1 for bit in range(n)]
            result = [values >> case & 1 for values in wires]
            return f"The input {given} is not sorted: it ends as {result}."
    return len(answer["comparators"]), "", {"text": diagram(answer["comparators"], n)}


def diagram(comparators: list[list[int]], n: int) -> str:
    """Each comparator goes in the first column after those that cross its wires."""
    rows = [""] * n
    for pair in comparators:
        low, high = map(int, pair)
        column = max(map(len, rows[low : high + 1]))
        for wire in range(low, high + 1):
            sign = "┬" if wire == low else "┴" if wire == high else "┼"
            rows[wire] = rows[wire].ljust(column, "─") + "─" + sign
    width = max(map(len, rows)) + 1
    return "\n".join(f"{wire:>2} {row.ljust(width, '─')}" for wire, row in enumerate(rows))


def all_inputs(n: int) -> list[int]:
    """One integer per wire, whose bit c is that wire's value in input number c."""
    wires: list[int] = []
    for wire in range(n):
        cases = 1 << wire
        wires = [values | values << cases for values in wires]
        wires.append(((1 << cases) - 1) << cases)
    return wires
