"""What a model file holds of a class, under names that stay when the code's names change."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)


class Record(NamedTuple):
    """A model, or a part of one, as a file has it. Its fields are plain values, arrays, lists and records."""

    kind: str
    fields: dict[str, Any]


def stored(kind: str, *same: str, **renamed: str) -> Callable[[Class], Class]:
    """Give a dataclass its kind and its fields in model files, beside those that it inherits.

    A field is listed by its name in the file, as `name_in_file="attribute"` where the two differ. One that is added
    later needs a default, which older files get.
    """

    def declare(cls: Any) -> Any:
        cls.kind = kind
        cls.stored_fields = getattr(cls, "stored_fields", {}) | dict(zip(same, same, strict=True)) | renamed
        if set(cls.stored_fields.values()) != {field.name for field in dataclasses.fields(cls)}:
            raise TypeError(f"{cls.__name__} must give each of its fields a name in model files.")
        return cls

    return declare
