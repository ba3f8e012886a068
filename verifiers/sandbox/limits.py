"""What one command may use."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_serializer

MIB = 1024 * 1024

LimitName = Literal["time", "memory", "processes", "disk", "output"]
_Count = Annotated[int, Field(ge=1, le=1 << 30)]


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 120
    job_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 3600
    """The most that an agent may ask for one command, and the limit of a background job."""
    memory_mb: _Count = 2048
    processes: _Count = 64
    disk_mb: _Count = 1024
    output_mb: _Count = 4
    cores: _Count = 1

    @model_serializer
    def _only_what_is_set(self) -> dict[str, float]:
        """A stored default would later override the task's own limit."""
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}

    @property
    def longest(self) -> float:
        return max(self.seconds, self.job_seconds)

    def describe(self, limit: LimitName) -> str:
        return {
            "time": f"the time limit of {self.seconds:g} s",
            "memory": f"the memory limit of {self.memory_mb} MB",
            "processes": f"the limit of {self.processes} processes",
            "disk": f"the disk limit of {self.disk_mb} MB",
            "output": f"the output limit of {self.output_mb} MB",
        }[limit]
