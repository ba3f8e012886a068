"""What the importers share: other tools' YAML, and the packages that their code needs."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import MAX_DEPTH, parse_toml, read_text, too_deep

ADAPTERS = Path(__file__).resolve().parents[1] / "adapters"

_PACKAGES = {
    **{name: name for name in ("cryptography", "cvxpy", "hdbscan", "matplotlib", "mpmath")},
    **{name: name for name in ("networkx", "numba", "ortools", "pandas", "sympy", "threadpoolctl")},
    **{name: name for name in ("autograd", "jax", "optax", "pymoo", "tqdm")},
    "faiss": "faiss-cpu",
    "ot": "pot",
    "pysat": "python-sat",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
"""By its module, each package that is installed for a task that imports it without saying so."""
_OTHER_MODULES = {"opencv_python": "cv2", "opticommpy": "optic", "pywavelets": "pywt"}
_OTHER_MODULES |= {"hydra_core": "hydra", "pyportfolioopt": "pypfopt"}
_OTHER_MODULES |= {package.replace("-", "_"): module for module, package in _PACKAGES.items()}
_STOOD_IN_FOR = re.compile(r"(openevolve|shinka|skydiscover|coral)\b", re.IGNORECASE)
_MOST_OWN_PACKAGES = 12


def read_yaml(path: Path) -> dict[str, Any]:
    text, loader = read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # Loading a deep one would overflow C's stack.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise too_deep(str(path))
        found = yaml.load(text, loader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).split())
        raise UserError(f"{path} is not valid YAML: {reason}.", "Fix it.") from None
    return found if isinstance(found, dict) else {}


@contextlib.contextmanager
def settings_of(path: Path) -> Iterator[None]:
    """Explain an error that comes of using the file's values."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f'In {path}, "{first["input"]}" cannot be used.', f"{first['msg']}."
        ) from None
    except RecursionError:
        raise too_deep(str(path)) from None
    except (TypeError, ValueError, AttributeError, LookupError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{path} has a setting that is missing, or of the wrong kind: {reason}.", "Check it."
        ) from None


def imports_of(files: Iterable[Path]) -> set[str]:
    """The dotted names of the modules that these files import."""
    return {name for file in files for name in _imports_in(file)}


def _imports_in(file: Path) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    return names + [
        n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level
    ]


def listed_in(path: Path) -> list[str]:
    """The packages in a requirements file or a `pyproject.toml`, without pip's options."""
    if not path.is_file():
        return []
    if path.suffix == ".toml":
        with settings_of(path):
            lines = [*map(str, parse_toml(path).get("project", {}).get("dependencies", []))]
    else:
        lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in read_text(path).splitlines()]
    return [line for line in lines if re.match(r"\w", line) and not _STOOD_IN_FOR.match(line)]


def packages_for(imports: set[str], listed: list[str]) -> list[str]:
    """A long list is taken for a whole collection's, and only what is imported is kept of it."""
    modules = {name.partition(".")[0] for name in imports}
    if len(listed) > _MOST_OWN_PACKAGES:
        listed = [line for line in listed if _module_of(line) in modules]
    unlisted = modules & _PACKAGES.keys() - set(map(_module_of, listed))
    return sorted({*listed, *(_PACKAGES[module] for module in unlisted)})


def _module_of(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0].lower().replace("-", "_")
    return _OTHER_MODULES.get(name, name).partition(".")[0]


def obstacle_in(imports: set[str]) -> str:
    """Why code with these imports cannot run in a sandbox, if it cannot."""
    modules = {name.partition(".")[0] for name in imports}
    return "needs Docker" if modules & {"ale_bench", "frontier_cs", "harbor"} else ""


def needs_of_a_gpu(imports: set[str]) -> dict[str, Any]:
    """The settings of a task that is written for an NVIDIA card, or none."""
    if not any(name.partition(".")[0] in ("triton", "cupy") for name in imports):
        return {}
    return {"gpu": True, "requires": ["nvidia-smi"], "install": "an NVIDIA card, and its driver"}
