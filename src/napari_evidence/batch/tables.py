"""Tables that a spreadsheet opens without running anything in them."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.atomic import whole_or_nothing

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write the rows under the given columns and any others that they have.

    A tuple or list of several values spreads over the columns name_0, name_1 and so on.
    """
    flat = [_flatten(row) for row in rows]
    header = list(dict.fromkeys([*columns, *(name for row in flat for name in row)]))
    text = (cell for row in flat for cell in row.values())
    write_rows(path, header, ([row.get(name) for name in header] for row in flat), text)


def write_rows(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[Any]], text: Iterable[Any] = ()
) -> None:
    """Write the rows as they come. `text` holds every cell of theirs that may not be ASCII."""
    # Without the byte order mark, Excel misreads names that are not ASCII.
    encoding = "utf-8" if all(str(cell).isascii() for cell in (*header, *text)) else "utf-8-sig"
    with (
        whole_or_nothing(path) as partial,
        partial.open("w", newline="", encoding=encoding, errors="backslashreplace") as file,
    ):
        # Text is quoted because spreadsheets in many countries also split at a semicolon.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _flatten(row: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in row.items():
        if not isinstance(value, tuple | list):
            flat[name] = value
        elif len(value) == 1:
            flat[name] = value[0]
        else:
            flat.update({f"{name}_{position}": part for position, part in enumerate(value)})
    return flat


def _inert(cell: Any) -> Any:
    if cell != cell:  # A spreadsheet reads an empty cell as missing, and "nan" as text.
        return None
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
