"""The form of a JSON answer that has no schema, as far as its scorer's source shows it."""

import ast
import contextlib
import json
from pathlib import Path


def keys_read_by(scorer: Path) -> list[str]:
    """The keys that `score` looks up in its answer by name. Nothing else of it is revealed."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for function in ast.parse(scorer.read_bytes()).body:
            if isinstance(function, ast.FunctionDef) and function.name == "score":
                names = [argument.arg for argument in function.args.args[:1]]
                keys = (_key(node, names) for node in ast.walk(function))
                return [*dict.fromkeys(filter(None, keys))]
    return []


def form_in_words(keys: list[str]) -> str:
    if not keys:
        return "a JSON object"
    noun = "keys" if len(keys) > 1 else "key"
    return f"a JSON object with the {noun} {', '.join(map(json.dumps, keys))}"


def _key(node: ast.AST, names: list[str]) -> str | None:
    match node:
        case ast.Subscript(ast.Name(name), ast.Constant(str() as key)) if name in names:
            return key
        case ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str() as key), *_]):
            return key if name in names else None
    return None
