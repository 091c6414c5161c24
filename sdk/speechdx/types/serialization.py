"""Converts the result dataclasses to and from JSON values with pydantic."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, Field, TypeAdapter

JSON_CONFIG = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)
# For optional keys that most results lack.
OMITTED_IF_NONE = Field(exclude_if=lambda value: value is None)
OMITTED_IF_FALSE = Field(exclude_if=lambda value: not value)
# For fields that format 1 does not store. `migration.py` restores them when a result is opened.
NOT_STORED = Field(exclude=True)


@cache
def get_type_adapter(dataclass_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(dataclass_type)


def to_json_values(value: Any) -> dict[str, Any]:
    """Convert a dataclass to dictionaries, lists, strings and numbers."""
    values: dict[str, Any] = get_type_adapter(value.__class__).dump_python(value, mode="json")
    return values
