"""Read a task folder in teamrace's own format."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import referencing
import referencing.exceptions
from jsonschema import Draft202012Validator, SchemaError
from referencing.jsonschema import DRAFT202012

from teamrace.tasks.definition.manifest import Manifest, Value
from teamrace.tasks.definition.task import Task
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import read_text, read_toml, validated

PLACEHOLDER = r"\{\{\s*(\w+)\s*\}\}"


def read_task(folder: Path, given: Mapping[str, Value]) -> Task:
    path = folder / "task.toml"
    manifest = validated(Manifest, read_toml(path), lambda key: f"In {path}, {key}")
    if manifest.answer == "patch":
        raise UserError(f"In {path}, answer cannot be patch.", "Race on the repository itself.")
    text = read_text(folder / "task.md") if (folder / "task.md").is_file() else ""
    if not text.strip():
        raise UserError(
            f"{folder} has no text in task.md.", "Describe the task there, for the agents."
        )
    if not manifest.score and not (folder / "score.py").is_file():
        raise UserError(f"{folder} has no score.py.", "Add it, or set score to a command.")
    params = manifest.params_with(given, folder.name)
    words = {name: str(value) for name, value in params.items()}
    quoted = {name: shlex.quote(word) for name, word in words.items()}
    commands = {"run": manifest.run, "score": manifest.score}
    manifest = manifest.model_copy(
        update={key: _fill(command, quoted) for key, command in commands.items() if command}
    )
    text = _fill(text, words).strip()
    return Task(folder, manifest, text, params, _read_schema(folder / "schema.json", params))


def _fill(text: str, values: Mapping[str, str], quote: str = "") -> str:
    """Replace `{{ name }}` for known names only: code and formulas have braces of their own."""
    return re.sub(quote + PLACEHOLDER + quote, lambda match: values.get(match[1], match[0]), text)


def _read_schema(path: Path, params: Mapping[str, Value]) -> dict[str, Any] | None:
    if not path.exists():
        return None
    text = _fill(read_text(path), {name: json.dumps(params[name]) for name in params}, quote='"')
    try:
        schema: dict[str, Any] = json.loads(text)
        Draft202012Validator.check_schema(schema)
        resolver = referencing.Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references([schema]):
            resolver.lookup(reference)
    except (ValueError, SchemaError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{path} is not a JSON schema: {reason}.", "Fix or remove it.") from None
    except referencing.exceptions.Unresolvable as error:
        raise UserError(
            f"{path} refers to {error.ref}, which is not in it.", "Fix that $ref."
        ) from None
    return schema


def _references(value: Any) -> Iterator[str]:
    for key in ("$ref", "$dynamicRef"):
        if isinstance(value, dict) and isinstance(value.get(key), str):
            yield value[key]
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            yield from _references(inner)
