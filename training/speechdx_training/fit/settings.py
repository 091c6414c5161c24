"""The base class for settings, which turns a validation error into a message for the user."""

from typing import Self

from pydantic import BaseModel, ValidationError

from speechdx.errors import InputError
from speechdx_training.fit.recipe import Overrides


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Subclass this with one field for each setting."""

    @classmethod
    def from_overrides(cls, overrides: Overrides) -> Self:
        if unknown_keys := [key for key in overrides if key not in cls.model_fields]:
            known_keys = ", ".join(sorted(cls.model_fields))
            raise InputError(
                f"There is no setting '{unknown_keys[0]}'. The settings are: {known_keys}."
            )
        try:
            return cls.model_validate(overrides)
        except ValidationError as error:
            first_error = error.errors()[0]
            cause = first_error["msg"].removeprefix("Value error, ").rstrip(".")
            if not first_error["loc"]:
                raise InputError(f"These settings are incompatible: {cause}.") from None
            key = str(first_error["loc"][0])
            raise InputError(f"The setting {key}={overrides[key]} is not valid: {cause}.") from None
