"""Tell a file that was built from a repository's sources, and find those sources."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".m", ".f90", ".pyx", ".pxd")
COMPILED = (*NATIVE, ".rs", ".go", ".zig", ".d", ".swift", ".hs", ".ml", ".nim")
JVM = (".java", ".kt", ".scala")
SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte")
TEMPLATES = (".proto", ".y", ".l", ".g4", ".peg", ".re", ".rl", ".ui", ".in", ".j2", ".jinja")
BUILT_FROM = (*COMPILED, *JVM, *SCRIPTS, *TEMPLATES)
CODE = (*COMPILED, *JVM, *SCRIPTS, ".py", ".rb", ".pl", ".php", ".lua", ".jl", ".R", ".cs", ".sh")

# These are how ELF, Mach-O (thin and fat), static libraries and WebAssembly begin.
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n", b"\0asm")
_OUTPUT_FOLDERS = frozenset({"dist", "build", "lib", "out", "esm", "cjs"})
_ADDED_TO_A_STEM = re.compile(r"^(lib|_+)|_pb2(_grpc)?$")


def is_compiled(file: Path) -> bool:
    if file.suffix in (".class", ".jar"):
        return True
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(8).startswith(_MACHINE_CODE)


def is_extension(name: str) -> bool:
    """Whether it is named as a compiled Python module is, or a library that one loads."""
    return name.endswith((".so", ".dylib"))


def sources_of(name: str, file: Path, among: Collection[str]) -> list[str]:
    """Those of the files `among` that may have gone into `file`, whose name in a copy is `name`.

    Nothing records what a compiler or a bundler read, so any source in its languages counts.
    """
    path = PurePosixPath(name)
    if is_compiled(file):
        languages = JVM if path.suffix in (".class", ".jar") else COMPILED
        return [source for source in among if source.endswith(languages)]
    if path.suffix not in CODE:
        return []
    if path.suffix in SCRIPTS and _OUTPUT_FOLDERS.intersection(path.parts):
        return [source for source in among if source.endswith(SCRIPTS)]
    if path.suffix in SCRIPTS:
        return namesakes(name, [source for source in among if source.endswith((".ts", ".tsx"))])
    if "build" in path.parts:
        return namesakes(name, [source for source in among if source.endswith(path.suffix)])
    return namesakes(name, [source for source in among if source.endswith((*TEMPLATES, ".pyx"))])


def namesakes(name: str, among: Collection[str]) -> list[str]:
    """The files whose names say that `name` was made from them, as `a.c` is for `liba.so`."""
    stem = _stem(name)
    return [other for other in among if _stem(other) == stem and not other.endswith(".d.ts")]


def _stem(name: str) -> str:
    return _ADDED_TO_A_STEM.sub("", name.rpartition("/")[2].partition(".")[0])
