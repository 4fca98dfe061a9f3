"""What the sections of a config file have in common, and the kinds of number in them."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

# YAML would read these as another number than their writer meant, so they reach us as text.
THOUSANDS_AFTER_A_POINT = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
NOT_DECIMAL = re.compile(r"[-+]?(0+[1-7][0-7]+|\d+(:\d+)+(\.\d*)?)")


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, and not true or false")
    if isinstance(value, str) and NOT_DECIMAL.fullmatch(value):
        raise ValueError("Write the number without a colon, and without a 0 in front")
    return value


def _whole_number(value: Any) -> Any:
    if not isinstance(_number(value), str):
        return value
    if THOUSANDS_AFTER_A_POINT.fullmatch(value) or "," in value:
        raise ValueError("Write a whole number without points or commas, such as 500000")
    try:
        return int(value) if value.isdecimal() else float(value)  # YAML reads 5.0e5 as text
    except ValueError:
        raise ValueError("Input should be a whole number, such as 500000 or 5e5") from None


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Integer = Annotated[int, BeforeValidator(_whole_number)]
Steps = Annotated[Integer, Field(ge=0, le=10**15)]
Count = Annotated[Integer, Field(ge=1, le=10**15)]
Size = Annotated[Integer, Field(ge=1, le=2**15)]  # of a network or a window


class Section(BaseModel):
    """A part of the file. A key without a value has its default.

    Unknown keys are kept so that `Support` can name them, and are never written.

    Attributes:
        skips_unknown_keys: Whether `mlagents-learn` goes on when it finds one in this section.
    """

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)
    skips_unknown_keys: ClassVar[bool] = False

    def known_keys(self) -> dict[str, Any]:
        """Return the values of the section's own keys."""
        return {key: getattr(self, key) for key in type(self).model_fields}

    def _default_to(self, **values: Any) -> None:
        """Give the keys that were left out a value that depends on other keys."""
        for key in values.keys() - self.model_fields_set:
            setattr(self, key, values[key])

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}

    @model_serializer(mode="wrap")
    def _without_unknown_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in type(self).model_fields}
