"""Save something in the working folder, under a name that no file has."""

import re
from pathlib import Path


def write_new_file(stem: str, suffix: str, data: bytes) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", stem)
    path = Path(f"{stem}{suffix}").absolute()
    number = 1
    while True:
        try:
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError:
            number += 1
            path = path.with_name(f"{stem}-{number}{suffix}")
        else:
            return path
