"""Models of the kind `evidential-robust` from version 1 files. They keep their levels, and do not ask the guess."""

from typing import Any

from ....core.stored import Record


def from_version_1(record: Record) -> Record:
    fields: dict[str, Any] = record.fields | {"follows_exposure": False}
    del fields["impulse_weights"]  # measured on each image now
    kind, levels = fields.pop("appearance")
    if kind == "manyclasses":
        return Record(record.kind, fields | {"levels": Record("many-classes", levels)})
    kept = {name: levels[name] for name in ("polarity", "ground", "contrast", "border", "size", "spread", "first_cut")}
    fields |= {"objects": levels["objects"], "least_extent": levels["size"]}
    return Record(record.kind, fields | {"levels": Record("two-classes", kept)})
