"""Pydantic models for what users specify, with errors in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from nmgen.errors import InputError


def _as_list(value: object) -> object:
    return list(value) if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
OneOrSeveral = Annotated[list[Item], BeforeValidator(_as_list)]


class Specification(BaseModel):
    # Strict, so that `true` is not 1 and "2" is not 2. A schema is built only if it is used.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    @classmethod
    def checked(cls, fields: Mapping[str, Any], context: str) -> Self:
        """Validate, or raise an `InputError` that names `context` and each faulty field."""
        try:
            return cls.model_validate(dict(fields))
        except UnicodeEncodeError:  # pydantic's, for a message that quotes an undecoded byte
            raise InputError(f"{context}: a value is not in UTF-8; save the file as that") from None
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                cause = fault["msg"].removeprefix("Value error, ")
                cause = "no such key" if fault["type"] == "extra_forbidden" else cause
                field = ".".join(map(str, fault["loc"]))
                faults.append(f"{field}: {cause}" if field else cause)
            raise InputError(f"{context}: {'; '.join(faults)}") from None
