"""The user's own toolchains and package caches, offered to commands without their credentials."""

import contextlib
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from teamrace.verifiers.sandbox.access import SYSTEM_PATHS
from teamrace.verifiers.sandbox.task_python import venv_needs

_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share")
_CARGO_TABLES = ("alias", "build", "profile", "source", "target")
_CARGO_CACHES = ("target-dir", "build-dir", "rustc-wrapper")
"""These settings would have every copy build in one cache, which it cannot write."""
_FIRST_WORDS = re.compile(r"(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|env|time|exec|nice)\s+)*([\w.+-]+)")
_MAVEN_OFFLINE = b"<settings><offline>true</offline></settings>\n"


@dataclass
class Tools:
    names: list[str] = field(default_factory=list)
    """What was found, in words for the user."""
    readable: list[Path] = field(default_factory=list)
    secrets: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, bytes | str] = field(default_factory=dict)
    path: list[Path] = field(default_factory=list)
    """The user's PATH, less the folders that commands cannot read."""

    def offer(self, name: str, root: Path, *parts: str) -> bool:
        """Grant those parts of `root`, or all of it. Return whether any exists."""
        found = [path for part in parts or [""] if os.path.exists(path := root / part)]
        if found:
            self.readable += found
            self.names.append(f"{name} ({str(root).replace(f'{Path.home()}/', '~/', 1)})")
        return bool(found)

    def link(self, root: Path, place: str, *parts: str) -> None:
        """Put a cache where its tool looks for it, in the command's own home."""
        self.home_files |= {f"{place}/{p}": str(root / p) for p in parts if (root / p).exists()}


def programs_in(commands: Iterable[str]) -> set[str]:
    """The names of the programs that shell commands start."""
    return {word for command in commands for word in _FIRST_WORDS.findall(command)}


def find_tools(folder: Path, commands: Iterable[str], *, only_named: bool, confined: bool) -> Tools:
    """With `only_named`, a toolchain is offered only if one of `commands` uses it."""
    words = programs_in(commands)
    if only_named:  # A task folder has a Python of its own.
        words = {word for word in words if not word.startswith(("python", "pip"))}
    may_use_pyenv = bool(words) or not (only_named and confined)
    tools = Tools(path=_users_path(folder, may_use_pyenv))
    for programs, find in _FINDERS.items():
        if not only_named or words.intersection(programs.split()):
            find(tools)
    for word in sorted(words):
        program = shutil.which(word, path=os.pathsep.join(map(str, tools.path)))
        if program and not all(
            _is_within(p, tools) for p in (Path(program), Path(program).resolve())
        ):
            _offer_program(tools, Path(program))
    holders = {path.parent for path in tools.readable}
    tools.path = [p for p in tools.path if not confined or p in holders or _is_within(p, tools)]
    return tools


def _users_path(folder: Path, may_use_pyenv: bool) -> list[Path]:
    """pyenv's shims give way to the versions that they would start in the repository."""
    path: list[Path] = []
    for entry in map(Path, filter(os.path.isabs, os.get_exec_path())):
        if entry.name == "shims" and entry.parent == _home("PYENV_ROOT", ".pyenv"):
            if not may_use_pyenv:  # Asking it takes as long as a verdict.
                continue
            prefixes = _printed(folder, str(entry.parent / "bin/pyenv"), "prefix")
            prefixes = prefixes or _printed(folder, "pyenv", "prefix")
            path += [Path(prefix, "bin") for prefix in prefixes.split(":") if prefix]
        elif os.path.isdir(entry):
            path.append(entry)
    return list(dict.fromkeys(path))


def _offer_program(tools: Tools, program: Path) -> None:
    """A program that a command names comes with the installation that it belongs to."""
    tools.readable.append(program)
    for prefix in dict.fromkeys(
        p.parents[1] for p in (program, program.resolve()) if p.parent.name == "bin"
    ):
        if (prefix / "pyvenv.cfg").exists():
            tools.readable += venv_needs(prefix)
        elif prefix == Path.home() / ".local":  # Its `share` holds other programs' data.
            tools.readable.append(prefix / "lib")
        elif not Path.home().is_relative_to(prefix):
            tools.readable += [prefix / part for part in _PREFIX_PARTS]
    tools.names.append(str(program))


def _rust(tools: Tools) -> None:
    rustup, cargo = _home("RUSTUP_HOME", ".rustup"), _home("CARGO_HOME", ".cargo")
    if tools.offer("rustup", rustup, "toolchains", "settings.toml"):
        tools.link(rustup, ".rustup", "toolchains")
        with contextlib.suppress(OSError):
            tools.home_files[".rustup/settings.toml"] = (rustup / "settings.toml").read_bytes()
    if tools.offer("cargo", cargo, "bin", "registry", "git"):
        tools.link(cargo, ".cargo", "registry", "git")
        tools.variables |= {"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"}
        with contextlib.suppress(OSError, ValueError):  # A mirror's name decides the cache's.
            settings = tomllib.loads((cargo / "config.toml").read_text())
            for key in _CARGO_CACHES:
                settings.get("build", {}).pop(key, None)
            kept = tomli_w.dumps({key: settings[key] for key in _CARGO_TABLES if key in settings})
            tools.home_files[".cargo/config.toml"] = re.sub(r"//[^/\s]*@", "//", kept).encode()
    if chosen := os.environ.get("RUSTUP_TOOLCHAIN"):
        tools.variables["RUSTUP_TOOLCHAIN"] = chosen


def _node(tools: Tools) -> None:
    nvm, npm = _home("NVM_DIR", ".nvm"), _home("npm_config_cache", ".npm")
    if tools.offer("nvm", nvm, "versions"):
        tools.secrets += nvm.glob("versions/node/*/etc/npmrc")
    if tools.offer("npm's cache", npm, "_cacache"):
        tools.link(npm, ".npm", "_cacache/content-v2", "_cacache/index-v5")
    tools.variables |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}


def _python(tools: Tools) -> None:
    versions = _home("PYENV_ROOT", ".pyenv") / "versions"
    for folder in (entry.parent for entry in tools.path if entry.is_relative_to(versions)):
        tools.offer("pyenv", folder, *_PREFIX_PARTS, "pyvenv.cfg")
        tools.readable += venv_needs(folder)[1:]
    if sites := [f"lib/{path.name}" for path in Path.home().glob(".local/lib/python3*")]:
        tools.offer("pip's user packages", Path.home() / ".local", *sites)
        tools.variables["PYTHONUSERBASE"] = str(Path.home() / ".local")


def _uv(tools: Tools) -> None:
    pythons = _home("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python")
    if tools.offer("uv's Pythons", pythons):
        tools.variables["UV_PYTHON_INSTALL_DIR"] = str(pythons)
    if program := shutil.which("uv"):  # The environment is shared, so uv must use it as it is.
        tools.readable.append(Path(program))
        tools.variables |= {"UV_OFFLINE": "1", "UV_NO_SYNC": "1"}


def _conda(tools: Tools) -> None:
    """Its settings and its lists of packages can hold the tokens of private channels."""
    for prefix in (entry.parent for entry in tools.path if (entry.parent / "conda-meta").is_dir()):
        if tools.offer("conda", prefix):
            tools.secrets += [
                prefix / name for name in (".condarc", "condarc", "conda-meta", "pkgs")
            ]


def _go(tools: Tools) -> None:
    root, _, modules = _printed(Path("/"), "go", "env", "GOROOT", "GOMODCACHE").partition("\n")
    if root and tools.offer("Go", Path(root)):
        tools.offer("Go's modules", Path(modules))
        tools.secrets.append(Path(modules, "cache/vcs"))
        tools.variables |= {"GOMODCACHE": modules, "GOPROXY": "off", "GOTOOLCHAIN": "local"}


def _java(tools: Tools) -> None:
    maven, gradle = Path.home() / ".m2", _home("GRADLE_USER_HOME", ".gradle")
    if tools.offer("SDKMAN", sdkman := _home("SDKMAN_DIR", ".sdkman"), "candidates"):
        tools.secrets += sdkman.glob("candidates/maven/*/conf/settings.xml")
    if (java := os.environ.get("JAVA_HOME")) and tools.offer("Java", Path(java)):
        tools.variables["JAVA_HOME"] = java
    if tools.offer("Maven's packages", maven, "repository", "wrapper"):
        tools.link(maven, ".m2", "repository", "wrapper")
    tools.home_files[".m2/settings.xml"] = _MAVEN_OFFLINE
    # Java ignores HOME and TMPDIR. Maven would distrust packages from a mirror that it cannot see.
    own = "-Duser.home={home} -Djava.io.tmpdir={tmp}"
    trusting = "-Daether.enhancedLocalRepository.trackingFilename=none"
    tools.variables |= {"MAVEN_OPTS": f"{own} {trusting}", "GRADLE_OPTS": own}
    if tools.offer("Gradle's packages", gradle, "caches/modules-2"):
        tools.variables["GRADLE_RO_DEP_CACHE"] = str(gradle / "caches")


_FINDERS: dict[str, Callable[[Tools], None]] = {
    "cargo rustc": _rust,
    "node npm npx yarn pnpm": _node,
    "pyenv": _python,
    "uv": _uv,
    "conda": _conda,
    "go": _go,
    "java javac mvn gradle": _java,
}


def _home(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _is_within(path: Path, tools: Tools) -> bool:
    return any(path.is_relative_to(root) for root in (*SYSTEM_PATHS, *tools.readable))


def _printed(folder: Path, *command: str) -> str:
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=20, check=True
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
