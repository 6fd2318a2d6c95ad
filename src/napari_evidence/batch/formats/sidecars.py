"""The files beside an image in which GIS programs keep its place on the map."""

from pathlib import Path


def sidecars(path: Path) -> list[Path]:
    """Its world file, projection, mask and GDAL's notes, where they exist."""
    kind = path.suffix[1:]
    endings = (f"{kind[:1]}{kind[-1:]}w", f"{kind}w", "wld", "prj", f"{kind}.aux.xml", f"{kind}.msk")
    names = {f"{path.stem}.{cased}" for ending in endings for cased in (ending, ending.lower(), ending.upper())}
    return [file for name in sorted(names) if (file := path.with_name(name)).is_file()]
