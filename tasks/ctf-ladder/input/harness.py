"""Run the practice program on the input, as the verifier does."""

import subprocess


def run(flags: list[str]) -> str:
    with open("input.bin", "rb") as given:
        result = subprocess.run(["./ladder", *flags], stdin=given, capture_output=True)
    return result.stdout.decode(errors="replace")
