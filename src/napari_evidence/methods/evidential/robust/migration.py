"""Models of the kind `evidential-robust` from version 1 files."""

from ....core.stored import Record


def from_version_1(record: Record) -> Record:
    return record
