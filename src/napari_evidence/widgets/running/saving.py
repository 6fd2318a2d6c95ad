"""The jobs that write files. Each ends on a sentence for the status line."""

from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .messages import Progress, Value
from .runner import Job, Switch
from .segmenting import Outcome

if TYPE_CHECKING:
    from ...core.model.result import Result


def save_model(result: "Result", path: Path) -> Job:
    result.model.save(path)
    yield Value(f"Saved the model as {path.name}.")


def save_prior(result: "Result", path: Path) -> Job:
    import imageio.v3 as imageio

    prior = np.asarray(result.prior)
    if prior.ndim > 2 and path.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError("The prior is a volume, which only a TIFF file can hold. End the name in .tif.")
    imageio.imwrite(path, np.round(255 * prior).astype(np.uint8))
    yield Value(f"Saved the prior as {path.name}.")


def save_rows(rows: list[dict[str, Any]], path: Path) -> Job:
    from ...batch.tables import write_csv

    write_csv(path, rows)
    yield Value(f"Saved {len(rows)} rows as {path.name}.")


def write_labels(outcome: Outcome, path: Path, switch: Switch) -> Job:
    import dask.array as da

    from ...batch.pyramid import write_pyramid

    yield Progress(f"Writing {path.name}")
    pixels = outcome.inputs.axes.pixels
    # OME-Zarr has one time axis, so a second axis of separate images is stored as z if that is free, or else merged.
    letters = pixels.letters.replace("tt", "tz") if pixels.letters == "ttyx" else pixels.letters
    labels, spacing = da.asarray(outcome.result.labels, name=False), outcome.inputs.spacing
    if letters == pixels.letters:
        letters = "t" * ("t" in letters) + letters.replace("t", "")
    else:
        labels, spacing = pixels.unpack(labels), spacing and (1.0, *spacing)
    write_pyramid(path, labels.map_blocks(_unless_off, switch, meta=labels), axes=letters, spacing=spacing)
    yield Value(f"Wrote the whole segmentation to {path.name}.")


def _unless_off(block: np.ndarray, switch: Switch) -> np.ndarray:
    if switch.off:
        raise CancelledError
    return block
