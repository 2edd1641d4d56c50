"""The base of the tables in ``porter.toml``. A field's description says what it must be."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

Text = Annotated[str, Field(description="text")]
Texts = Annotated[list[str] | str, Field(description="text, or a list of strings")]
Flag = Annotated[bool, Field(description="true or false")]
Strings = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(description="a list of strings")
]
Tables = Annotated[list[dict[str, Any]], Field(description="a list of tables")]
_T = TypeVar("_T", bound="Table")


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def checked(cls: type[_T], table: Mapping[str, Any]) -> _T:
        """Raises ValueError with a message for the user."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key, fields = str(first["loc"][0]), cls.model_fields
        if first["type"] == "extra_forbidden":
            raise ValueError(f"unknown key {key!r}; the keys are {', '.join(fields)}")
        verb = "is missing; it must be" if first["type"] == "missing" else "must be"
        raise ValueError(f"{key} {verb} {fields[key].description}")
