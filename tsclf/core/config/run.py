"""Where the work runs. Nothing here changes a result."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from tsclf.core.config.section import ConfigSection


class RunConfig(ConfigSection):
    jobs: int = Field(-1, description="Cores to use. -1 is all of them.")
    scheduler: Any = Field(
        None, description="Address of a Dask scheduler; in Python, a distributed.Client too."
    )
    store: str | None = Field(
        None, description="Directory of stored features to share between runs."
    )

    @field_validator("store", mode="before")
    @classmethod
    def _convert_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value
