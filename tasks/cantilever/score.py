"""The compliance of a layout."""

import beam
import numpy as np

MOST_SOLID, MOST_COMPLIANCE = 0.4, 10_000


def score(answer: dict[str, list[str]]) -> tuple[float, str, object] | str:
    if set("".join(answer["rows"])) - set("#."):
        return "A cell is either # or a full stop. Nothing is partly solid."
    solid = np.array([[cell == "#" for cell in row] for row in answer["rows"]])
    if solid.mean() > MOST_SOLID:
        return f"{solid.sum()} cells are solid, and the limit is {int(MOST_SOLID * solid.size)}."
    if len(joints := beam.corner_joints(solid)):
        return f"Cells touch at a corner alone, at row {joints[0][0]} and column {joints[0][1]}."
    compliance, _ = beam.solve(solid)
    if not 0 < compliance <= MOST_COMPLIANCE:
        return "The beam gives way. Solid cells must join the wall to the loaded point."
    # Rounded, since the last digits of a solve differ between machines.
    return (
        round(compliance, 4),
        f"{solid.sum()} cells are solid.",
        {"fields": {"the wall is on the left": 1 * solid}},
    )
