"""Compile the proofs, as the verifier does."""

import re
import subprocess
from pathlib import Path

import numpy as np

# Each of these can run code while the file compiles, or go around the kernel.
FORBIDDEN = re.compile(
    r"#(?!check\b|print\b)[a-z]\w*|\+native|(?<![A-Za-z])(import|prelude|macro|syntax|notation|elab"
    r"|infix[lr]?|postfix|unsafe|extern|implemented_by|initialize|init|d?simproc|run_cmd|run_meta"
    r"|run_tac|native_decide|skipKernelTC)(?![A-Za-z])"
)


def compile_proofs() -> object:
    """The compiled module's bytes, or as text, why there is none."""
    if word := FORBIDDEN.search(Path("Proofs.lean").read_text(errors="replace")):
        return f'"{word[0]}" may not appear, since metaprogramming is refused.'
    command = ["lean", "--threads=2", "-Dwarn.sorry=false", "-o", "Proofs.olean", "Proofs.lean"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        return f"The file has errors.\n{result.stdout}{result.stderr}"
    return np.fromfile("Proofs.olean", np.uint8)
