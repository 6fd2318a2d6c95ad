"""Units as files spell them, and as OME-Zarr does."""

from collections.abc import Mapping
from typing import NamedTuple


class Unit(NamedTuple):
    size: float
    """In metres or seconds."""
    symbol: str
    """As OME-TIFF has it."""
    others: tuple[str, ...] = ()


LENGTHS = {
    "picometer": Unit(1e-12, "pm"),
    "angstrom": Unit(1e-10, "\u00c5", ("\u212b", "A", "\\u00C5", "\\u212B")),
    "nanometer": Unit(1e-9, "nm"),
    "micrometer": Unit(1e-6, "\u00b5m", ("\u03bcm", "um", "micron", "\\u00B5m", "\\u03BCm")),
    "millimeter": Unit(1e-3, "mm"),
    "centimeter": Unit(1e-2, "cm"),
    "decimeter": Unit(1e-1, "dm"),
    "meter": Unit(1.0, "m"),
    "kilometer": Unit(1e3, "km"),
    "inch": Unit(0.0254, "in", ("inches",)),
    "foot": Unit(0.3048, "ft", ("feet",)),
}
TIMES = {
    "nanosecond": Unit(1e-9, "ns"),
    "microsecond": Unit(1e-6, "\u00b5s", ("us", "usec", "\\u00B5s")),
    "millisecond": Unit(1e-3, "ms", ("msec",)),
    "second": Unit(1.0, "s", ("sec",)),
    "minute": Unit(60.0, "min"),
    "hour": Unit(3600.0, "h", ("hr",)),
    "day": Unit(86400.0, "d"),
}


def unit_named(spelling: object, units: Mapping[str, Unit] = LENGTHS) -> str | None:
    """The unit's name, or None for a spelling such as "pixel" that names none."""
    text = str(spelling).strip()
    word = text.lower().replace("metre", "meter").removesuffix("s")
    spelt = (name for name, unit in units.items() if text == unit.symbol or {text, word} & {name, *unit.others})
    return next(spelt, None)


def in_one_unit(lengths: Mapping[str, tuple[float, object]], unit: str | None) -> dict[str, float]:
    """Convert lengths, each with its own spelling of a unit. Those that cannot be converted are left out."""
    named = {axis: (float(length), unit_named(spelling)) for axis, (length, spelling) in lengths.items()}
    return {
        axis: length * (LENGTHS[own].size / LENGTHS[unit].size) if own and unit else length
        for axis, (length, own) in named.items()
        if bool(own) == bool(unit)
    }
