"""Models of the kind `evidential-strokes` from version 1 files."""

from ....core.stored import Record
from ..robust import migration as robust


def from_version_1(record: Record) -> Record:
    appearance = record.fields["appearance"]
    if appearance.kind == "evidential-robust":
        appearance = robust.from_version_1(appearance)
    return Record(record.kind, record.fields | {"appearance": appearance})
