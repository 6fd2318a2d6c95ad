"""DICOM, through pydicom: one file, or a folder in which the slices of each series form a volume."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from .axes import without_single_axes
from .blocks import Box, pixels, plane_by_plane
from .limits import BEST_COMPRESSION, DAMAGED, RefusedError, check_claim, check_complete, check_series, check_whole
from .raster import Raster, ReadOptions, Timing
from .registry import family, files_in

UNEVEN = 0.1
"""The share of a step by which a slice may lie off the regular grid. Positions are stored as rounded text."""


class Frame(NamedTuple):
    """One plane of a file."""

    path: Path
    header: Any
    number: int

    def get(self, group: str, name: str, default: Any = None) -> Any:
        """An attribute. Files of many frames keep it in a group, of this frame or shared by all."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.number :][:1]
        groups = (holder.get(group) for holder in (*own, *self.header.get("SharedFunctionalGroupsSequence", [])))
        values = (holder.get(name) for holder in (*(found[0] for found in groups if found), self.header))
        return next((value for value in values if value not in (None, "")), default)

    @property
    def position(self) -> Any:
        return self.get("PlanePositionSequence", "ImagePositionPatient")

    @property
    def directions(self) -> Any:
        return self.get("PlaneOrientationSequence", "ImageOrientationPatient")


def series(path: Path) -> list[str]:
    return [
        f"{headers[0].get('SeriesNumber') or ''} {headers[0].get('SeriesDescription', '')}".strip()
        for headers in _groups(path)
    ]


def parts(path: Path, series: int | None) -> list[Path]:
    return files_by_series(path)[series or 0] if path.is_dir() else [path]


def files_by_series(folder: Path) -> list[list[Path]]:
    return [[folder / Path(header.filename).name for header in headers] for headers in _groups(folder)]


def _groups(path: Path) -> list[list[Any]]:
    if not path.is_dir():
        return _grouped([path.absolute()])
    files = (file for file in files_in(path) if family(file) == "dicom")
    return _grouped_once(tuple((file.absolute(), file.stat().st_size, file.stat().st_mtime_ns) for file in files))


@functools.lru_cache(maxsize=4)
def _grouped_once(states: tuple[tuple[Path, int, int], ...]) -> list[list[Any]]:
    return _grouped([file for file, _, _ in states])


def _grouped(files: list[Path]) -> list[list[Any]]:
    """The headers of each series. A scout view, a radiograph, and a file of many frames or of none stand alone."""
    groups: dict[Any, list[Any]] = {}
    for file in files:
        try:
            header: Any = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        except Exception:  # Reading it as a series of its own names the cause.
            header = pydicom.Dataset()
        header.filename = str(file)
        key: Any = file
        if header.get("ImageOrientationPatient") and "Rows" in header and int(header.get("NumberOfFrames") or 1) == 1:
            directions = tuple(np.round(np.array(header.ImageOrientationPatient, float), 2))
            key = (header.get("SeriesInstanceUID"), header.Rows, header.get("Columns"), directions)
        groups.setdefault(key, []).append(header)
    return sorted(groups.values(), key=len, reverse=True)


def read(path: Path, options: ReadOptions) -> Raster:
    notes = check_series(options.series, len(groups := _groups(path)))
    headers = groups[options.series or 0]
    if "Rows" not in (first := headers[0]):
        raise RefusedError(f"{Path(first.filename).name} holds no image; if it should, {DAMAGED}")
    colour = first.SamplesPerPixel == 3 or (first.PhotometricInterpretation == "PALETTE COLOR" and not options.as_ids)
    plane = (first.Rows, first.Columns, 3)[: 2 + colour]
    frames = [frame for header in headers for frame in _frames(header)]
    grid, placement = _arranged(frames)
    read = functools.partial(_read, grid, options.as_ids)
    dtype = _values(frames[0], options.as_ids).dtype
    data = pixels(read, (*grid.shape, *plane), dtype, (1, 1, *plane), options.lazy)
    raster = without_single_axes(Raster(data, "tzyxc"[: data.ndim], unit="millimeter", colour=colour, notes=notes))
    if step := first.get("FrameTime"):
        raster = replace(raster, timing=Timing(float(step), "millisecond"))
    if placement is not None:
        return raster.placed(placement, "LPS")
    return replace(raster, spacing=_pixel_size(frames[0]))


def _frames(header: Any) -> list[Frame]:
    path, count = Path(header.filename), int(header.get("NumberOfFrames") or 1)
    shape, dtype = (count, header.Rows, header.Columns), np.dtype(f"u{max(1, header.BitsAllocated // 8)}")
    syntax, stored = header.file_meta.get("TransferSyntaxUID"), path.stat().st_size
    packed = syntax and (syntax.is_compressed or syntax.is_deflated)
    check_claim(shape, dtype, stored, BEST_COMPRESSION if packed else 8)
    check_complete(
        count < stored and (packed or count * header.Rows * header.Columns * header.BitsAllocated < 8 * stored)
    )
    check_whole(shape[1:], dtype)
    return [Frame(path, header, number) for number in range(count)]


def _pixel_size(frame: Frame) -> dict[str, float]:
    sizes = frame.get("PixelMeasuresSequence", "PixelSpacing") or frame.header.get("ImagerPixelSpacing") or ()
    return dict(zip("yx", map(float, sizes), strict=False))


def _arranged(frames: list[Frame]) -> tuple[np.ndarray, np.ndarray | None]:
    """The frames by time and slice, and the placement of such a volume. Frames without a position are a film."""
    sizes = _pixel_size(frames[0])
    if not sizes or any(frame.position is None or frame.directions is None for frame in frames):
        return np.fromiter(frames, object)[:, None], None
    along, down = np.array(frames[0].directions, float).reshape(2, 3)
    normal = np.cross(along, down)
    slices: dict[float, list[Frame]] = {}
    for frame in sorted(frames, key=lambda frame: int(frame.header.get("InstanceNumber") or 0)):
        slices.setdefault(round(np.array(frame.position, float) @ normal, 2), []).append(frame)
    ordered = [slices[height] for height in sorted(slices)]
    places = np.array([times[0].position for times in ordered], float)
    thickness = float(frames[0].get("PixelMeasuresSequence", "SliceThickness") or 1)
    step = (places[-1] - places[0]) / (len(places) - 1) if len(places) > 1 else normal * thickness
    off = np.linalg.norm(np.diff(places, axis=0) - step, axis=1).max(initial=0)
    if len(set(map(len, ordered))) > 1 or off > UNEVEN * np.linalg.norm(step):
        raise RefusedError("its slices are not evenly spaced, so some are missing; copy all of them, or resample it")
    grid = np.fromiter((frame for times in ordered for frame in times), object).reshape(len(ordered), -1).T
    return grid, np.column_stack([along * sizes["x"], down * sizes["y"], step, places[0]])


def _read(grid: np.ndarray, as_ids: bool, box: Box) -> np.ndarray:
    return plane_by_plane(lambda *at: _values(grid[at], as_ids)[box[2:]], box, 2)


def _values(frame: Frame, as_ids: bool) -> np.ndarray:
    """In the scanner's units, such as Hounsfield's, with NaN for the padding around its field of view."""
    header = frame.header
    zipped = header.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian
    stored = pixel_array(pydicom.dcmread(frame.path) if zipped else frame.path, index=frame.number)
    if as_ids or stored.ndim == 3:
        return stored
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, header)[..., :3]
    if "ModalityLUTSequence" in header:
        values = apply_modality_lut(stored, header)
    else:
        slope, intercept = (
            frame.get("PixelValueTransformationSequence", f"Rescale{n}") for n in ("Slope", "Intercept")
        )
        values = stored * float(slope or 1) + float(intercept or 0)
    if (padding := header.get("PixelPaddingValue")) is not None and header.get("Modality") == "CT":
        values = np.where(stored == padding, np.nan, values)
    return values.astype(np.float32)
