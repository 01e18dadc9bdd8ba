"""The base class of the config's tables."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tsclf.core.errors import InputError, format_suggestion


class ConfigSection(BaseModel):
    """Flat, validated settings. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    @classmethod
    def from_values(cls, values: Mapping[str, Any], origin: str = "the options") -> Self:
        """Build the section, or raise one message that names `origin` and the key."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            detail = error.errors()[0]
            key = detail["loc"][0] if detail["loc"] else None
            if detail["type"] == "extra_forbidden":
                hint = format_suggestion(key, cls.model_fields)
                raise InputError(f"Unknown setting {key!r} in {origin}. {hint}") from None
            reason = detail["msg"].removeprefix("Value error, ").rstrip(".")
            setting = f"{key} = {values.get(str(key))!r}" if key else "settings"
            raise InputError(f"Cannot use {setting} in {origin}: {reason}.") from None

    def get_explicit_values(self) -> dict[str, Any]:
        """The settings that the user chose, without the defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}
