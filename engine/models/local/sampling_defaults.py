"""How a model is sampled when the user does not say."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from teamrace.engine.config.value_types import Sampling

LLAMA_CPP = Sampling(temperature=0.8, top_p=0.95, top_k=40, min_p=0.05, presence_penalty=0)
# These two are from Qwen's model cards.
QWEN_THINKING = Sampling(temperature=1, top_p=0.95, top_k=20, min_p=0, presence_penalty=0)
QWEN_DIRECT = Sampling(temperature=0.7, top_p=0.8, top_k=20, min_p=0, presence_penalty=1.5)

_METADATA_KEYS = {"temperature": "temp", "top_p": "top_p", "top_k": "top_k", "min_p": "min_p"}


@dataclass(frozen=True)
class SamplingDefaults:
    own: Sampling = field(default_factory=Sampling)
    """What the model's file gives."""
    is_qwen: bool = False

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> "SamplingDefaults":
        own: dict[str, Any] = {}
        for name, key in _METADATA_KEYS.items():
            with contextlib.suppress(KeyError, ValueError):  # It is missing, or out of range.
                value = {name: metadata[f"general.sampling.{key}"]}
                own |= Sampling.model_validate(value).model_dump(exclude_none=True)
        architecture = str(metadata.get("general.architecture"))
        return cls(Sampling(**own), is_qwen=architecture.startswith("qwen"))

    def under(self, chosen: Sampling, *, thinks: bool) -> Sampling:
        """Each value is the user's, or else the file's, or else Qwen's own or llama.cpp's."""
        usual = LLAMA_CPP
        if self.is_qwen:
            usual = QWEN_THINKING if thinks else QWEN_DIRECT
        given = self.own.model_dump(exclude_none=True) | chosen.model_dump(exclude_none=True)
        return usual.model_copy(update=given)
