"""How a model is laid out on a machine."""

from pydantic import AliasChoices, Field, computed_field

from teamrace.engine.config.value_types import CacheType
from teamrace.engine.frozen import Frozen
from teamrace.engine.units import counted

CELL_BLOCK = 256
"""llama.cpp rounds the size of a cache up to this many tokens."""


class Plan(Frozen):
    context: int
    slots: int = Field(validation_alias=AliasChoices("slots", "places"))
    """The most agents that are loaded at once."""
    threads: int
    gpu_layers: int = 0
    all_on_gpu: bool = False
    cards: tuple[tuple[int, int], ...] = ()
    """Each card's number and how many layers it takes, from the model's input to its output."""
    cache_type: CacheType = "f16"
    pool: int = 0
    """The tokens in one cache that all slots share. With 0, each has a cache of its own."""
    flash_attention: bool = True
    micro_batch: int = 512
    draft_tokens: int = 0
    """How many tokens the model's draft head guesses ahead."""
    host_cap: int = 0
    """Bytes of stored cache in host memory."""
    disk_cap: int = 0
    fetch_cap: int = 0
    """Bytes of cache that may be made ready ahead of its agents' turns."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def places(self) -> int:
        """The name under which `bench --json` has always given `slots`."""
        return self.slots

    @property
    def padded_context(self) -> int:
        return -(-self.context // CELL_BLOCK) * CELL_BLOCK

    @property
    def cells(self) -> int:
        """The tokens that the cache holds in all."""
        return self.pool or self.slots * self.padded_context

    @property
    def layers_by_card(self) -> tuple[tuple[int, int], ...]:
        return (self.cards or ((0, self.gpu_layers),)) if self.gpu_layers else ()

    @property
    def device(self) -> str:
        return "GPU" if self.all_on_gpu else "GPU + CPU" if self.gpu_layers else "CPU"

    @property
    def summary(self) -> str:
        gpus = f"{len(self.cards)} GPUs" if len(self.cards) > 1 else "the GPU"
        where = f"{'all' if self.all_on_gpu else self.gpu_layers} layers on {gpus}"
        is_crowded = self.cells < self.slots * self.context
        agents = counted(self.slots, "agent")
        parts = [
            where if self.gpu_layers else "CPU",
            f"up to {agents} loaded at once" if is_crowded else f"{agents} loaded at once",
            f"{self.context:,} tokens each in {self.cache_type}",
        ]
        if self.draft_tokens:
            parts.append("with the draft head")
        return ", ".join(parts)
