"""The `write_file` tool."""

import json
from typing import ClassVar

from pydantic import field_validator

from teamrace.engine.tools.tool import AgentTool, CallContext


class WriteFile(AgentTool):
    """Create or replace a file in your folder."""

    position: ClassVar[int] = 3

    path: str
    content: str

    @field_validator("content", mode="before")
    @classmethod
    def _json_as_text(cls, content: object) -> object:
        """A model may give a JSON file's content as the value itself."""
        return json.dumps(content) if isinstance(content, dict | list) else content

    async def run(self, call: CallContext) -> str:
        call.workspace.folder.write(self.path, self.content.encode())
        if call.workspace.best_score is None:
            return f"Wrote {self.path}. Nothing is scored until you call submit."
        return f"Wrote {self.path}."
