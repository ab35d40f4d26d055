"""The base of every section of `params.yaml`, and its validation errors."""

import difflib
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from sasya.core.errors import SasyaError


def _check_fraction(value: float) -> float:
    if not 0 <= value <= 1:
        hint = f"; for {value:g}% write {value / 100:g}" if 1 < value <= 100 else ""
        raise ValueError(f"must be a fraction from 0 to 1, got {value:g}{hint}")
    return value


Fraction = Annotated[
    float,
    AfterValidator(_check_fraction),
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": 1}),
]
Count = Annotated[int, Field(ge=1)]


class Params(BaseModel):
    """Typed, frozen parameters. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            check_keys(values, cls.list_allowed_keys(values))
        return values

    @classmethod
    def list_allowed_keys(cls, given: dict[Any, Any]) -> list[str]:
        return list(cls.model_fields)


def check_keys(values: dict[Any, Any], allowed: list[str]) -> None:
    """Raise `ValueError` on the first key that is not allowed, with the closest allowed key."""
    for key in values:
        if key not in allowed:
            close_matches = difflib.get_close_matches(str(key), allowed, n=1)
            hint = f"did you mean '{close_matches[0]}'? " if close_matches else ""
            raise ValueError(f"unknown key '{key}': {hint}Allowed: {', '.join(allowed)}")


def parse_params[P: Params](model: type[P], values: object, section: str) -> P:
    """Validate one section; the error names each parameter, its value and what is allowed."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        messages = []
        for detail in error.errors():
            name = ".".join([section, *map(str, detail["loc"])])
            message = detail["msg"].removeprefix("Value error, ")
            if detail["type"] not in ("value_error", "missing"):
                message += f", got {detail['input']!r}"
            messages.append(f"{name}: {message}")
        raise SasyaError("\n".join(messages)) from None
