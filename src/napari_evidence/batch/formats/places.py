"""Whether two files show the same place, pixel for pixel."""

from dataclasses import replace

import numpy as np

from .raster import Raster
from .units import LENGTHS

SCANNERS = {"RAS", "LPS"}
TURNS = {
    2: (False, "x"),
    3: (False, "yx"),
    4: (False, "y"),
    5: (True, ""),
    6: (True, "x"),
    7: (True, "yx"),
    8: (True, "y"),
}
"""For each of EXIF's orientations, whether to swap y and x, and which of them to reverse then, to stand upright."""


def check_same_place(other: Raster, image: Raster) -> None:
    """Refuse a pair whose files put them more than a pixel apart, at any corner."""
    frames = {other.frame, image.frame}
    if other.placement is None or image.placement is None or (len(frames) > 1 and frames != SCANNERS):
        return
    corners = (np.array([[*at, 1] for at in np.ndindex(2, 2, 2)]) * [*(image.length(a) - 1 for a in "xyz"), 1]).T
    there, cause = other.placement @ corners, "its scale, origin or georeferencing"
    if frames == SCANNERS:
        there = there * [[-1], [-1], [1]]
    if image.frame != "map" and other.unit in LENGTHS and image.unit in LENGTHS:
        there = there * LENGTHS[other.unit].size / LENGTHS[image.unit].size
    if (crs := other.header.get("crs")) and (wanted := image.header.get("crs")) and crs != wanted:
        from .geo import reprojected

        there, cause = reprojected(there, crs, wanted), "its coordinate system is another, which"
    elif other.header.get("points"):
        cause = "the set of its control points"
    apart = np.linalg.norm(there - image.placement @ corners, axis=0).max()
    if not apart <= np.linalg.norm(image.placement[:, :2], axis=0).max():
        raise ValueError(f"{cause} puts it elsewhere than the image; resample it to the same grid")


def check_same_scale(other: Raster, image: Raster) -> None:
    """Refuse two images whose pixel sizes put their far corners more than a pixel apart."""
    if other.unit not in LENGTHS or image.unit not in LENGTHS:
        return
    for axis in set(image.spatial_axes) & set(other.spacing) & set(image.spacing):
        size = other.spacing[axis] * LENGTHS[other.unit].size / LENGTHS[image.unit].size
        if abs(size / image.spacing[axis] - 1) * image.length(axis) > 1 and image.frame != "map":
            sizes = f"{size:g} and the image's {image.spacing[axis]:g} {image.unit}"
            raise ValueError(f"its pixel size along {axis} is {sizes}; resample it to the same grid")


def is_along_its_axes(raster: Raster) -> bool:
    """Whether a scale and an origin are enough to place it."""
    if raster.placement is None:
        return True
    steps = raster.placement[:, :3]
    return bool(np.allclose(steps, np.diag(np.linalg.norm(steps, axis=0)), atol=1e-6 * abs(steps).max()))


def turned(raster: Raster, orientation: int) -> Raster:
    """The same view, as a file with that orientation would store it."""
    if raster.orientation == orientation:
        return raster
    plane = raster.axes.index("y"), raster.axes.index("x")
    (swap, flips), (swap_back, flips_back) = (TURNS.get(way, (False, "")) for way in (raster.orientation, orientation))
    data = raster.data.swapaxes(*plane) if swap else raster.data
    data = data[tuple(slice(None, None, (-1) ** (flips + flips_back).count(axis)) for axis in raster.axes)]
    return replace(raster, data=data.swapaxes(*plane) if swap_back else data, orientation=orientation)
