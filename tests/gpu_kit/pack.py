"""Pack the GPU kit into a folder. Run it with `make gpu-kit OUT=FOLDER`."""

import secrets
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from teamrace.engine.machine import build
from teamrace.engine.machine.build_steps import PIP
from teamrace.engine.models.files import convert
from teamrace.engine.models.files.download import tokenizer_folder
from teamrace.engine.units import MIB, format_bytes

ROOT = Path(__file__).resolve().parents[2]
LIMIT = 60 * MIB

_TARGET = ["--python-version", "3.12", "--only-binary", ":all:"]
_TARGET += [f"--platform=manylinux_2_{minor}_x86_64" for minor in (5, 12, 17, 24, 26, 27, 28)]
_TOOLS = ["pip==25.2", "cmake==3.31.6", "ninja==1.13.0", "nvidia-nvml-dev==13.0.87"]
_BUILD_BACKEND = "scikit-build-core==0.11.6"
_UNUSED_PACKAGES = ("hf_xet", "cmake/data/doc", "cmake/data/bin/ctest", "cmake/data/bin/cpack")
_UNUSED_PACKAGES += ("kingfisher",)  # The kit races a built-in task, which is not scanned.
_UNUSED_SOURCE = {".git", "docs", "benches", "examples", "media", "pocs"}
_SUPPORT = ("__init__", "buffers", "dummy", "logits", "rpc_device")


def pip(*arguments):
    subprocess.run([*PIP, "--quiet", *map(str, arguments)], check=True)


def pack_python(out):
    with tempfile.TemporaryDirectory() as draft:
        site, project = Path(draft, "site"), Path(draft, "project")
        install = ["install", "--no-deps", "--no-compile", "--target", site]
        pip(*install, *_TARGET, "--requirement", ROOT / "requirements.txt")
        pip(*install, *_TARGET, *_TOOLS)
        ignored = shutil.ignore_patterns(".*", "*.egg-info", "build", "tests", out.name)
        shutil.copytree(ROOT, project, ignore=ignored)
        pip("install", "--no-deps", "--no-compile", "--target", project / "installed", project)
        for entry in (project / "installed").glob("teamrace*"):
            shutil.move(entry, site)

        def is_used(name):
            return not (name.startswith(_UNUSED_PACKAGES) or "/tests/" in f"{name}/")

        archive(out / "python.tar.xz", {entry.name: entry for entry in site.iterdir()}, is_used)


def pack_source(out):
    """It unpacks into teamrace's cache, as if `setup` had downloaded it."""
    folder = build.package_source().parent

    def is_used(name):
        return not (_UNUSED_SOURCE & set(name.split("/")[2:5]) or name.endswith((".gguf", ".png")))

    entries = {path.name: path for path in (folder, folder.with_suffix(".made"))}
    archive(out / "source.tar.xz", entries, is_used)


def archive(path, entries, is_used):
    with tarfile.open(path, "w:xz") as packed:
        for name, source in entries.items():
            packed.add(source, name, filter=lambda info: info if is_used(info.name) else None)


def main(out):
    if out.exists() and any(out.iterdir()) and not (out / "version").exists():
        sys.exit(f"{out} holds other files. Name an empty folder, or one that does not exist.")
    for folder in ("code/gpu_kit", "code/support", "tokenizer", "wheels"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    (out / "version").write_text(secrets.token_hex(8))
    here = Path(__file__).parent
    shutil.copy(here / "run", out)
    for name in ("driver", "steps"):
        shutil.copy(here / f"{name}.py", out / "code/gpu_kit")
    for name in _SUPPORT:
        shutil.copy(here.parent / "support" / f"{name}.py", out / "code/support")
    tokenizer = tokenizer_folder()
    for name in convert.TOKENIZER_FILES:
        shutil.copyfile(tokenizer / name, out / "tokenizer" / name)
    pip("download", "--dest", out / "wheels", *_TARGET, _BUILD_BACKEND)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job(out), (pack_python, pack_source)))
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    if size > LIMIT:
        sys.exit(f"The kit takes {format_bytes(size)}, and must stay under {format_bytes(LIMIT)}.")
    print(
        f"Packed {format_bytes(size)}. Copy {out} to the machine with the GPU, and start its `run`."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
