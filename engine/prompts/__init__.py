"""All that teamrace says to a model, as templates in this folder."""

import functools
from pathlib import Path

import jinja2


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(name: str, **values: object) -> str:
    return _templates().get_template(f"{name}.md").render(values).strip()
