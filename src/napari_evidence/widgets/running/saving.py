"""The jobs that write files. Each ends on a sentence for the status line."""

from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.atomic import whole_or_nothing
from ..layers.corrections import Corrections
from ..layers.units import full_name
from ..messages import Progress, Value
from .request import RunRequest
from .runner import Job
from .segmenting import Outcome

if TYPE_CHECKING:
    from ...core.model.result import Result


def model_bytes(model: Any) -> bytes:
    with TemporaryDirectory() as folder:
        model.save(file := Path(folder) / "model.npz")
        return file.read_bytes()


def save_model(model: Any, path: Path) -> Job:
    model.save(path)
    yield Value(f"Saved the model as {path.name}.")


def save_prior(result: "Result", path: Path) -> Job:
    import imageio.v3 as imageio

    prior = np.asarray(result.prior)
    if prior.ndim > 2 and path.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError("The prior is a volume, which only a TIFF file can hold. End the name in .tif.")
    with whole_or_nothing(path) as partial:
        imageio.imwrite(partial, np.round(255 * prior).astype(np.uint8))
    yield Value(f"Saved the prior as {path.name}.")


def save_rows(rows: list[dict[str, Any]], path: Path) -> Job:
    from ...batch.tables import write_csv

    write_csv(path, rows)
    yield Value(f"Saved {len(rows)} rows as {path.name}.")


def write_labels(outcome: Outcome, shown: np.ndarray, corrections: Corrections, path: Path, cancelled: Event) -> Job:
    """`shown` is the layer's content. Where that is a part only, the whole is computed and corrected block by block."""
    from ...batch.formats import write_labels, write_like

    yield Progress(f"Writing {path.name}")
    request, pixels, labels = outcome.request, outcome.inputs.axes.pixels, shown
    if outcome.window is not None:

        def corrected(block: np.ndarray, block_info: Any) -> np.ndarray:
            if cancelled.is_set():
                raise CancelledError
            return corrections.over(block, [start for start, _ in block_info[0]["array-location"]])

        whole = pixels.unpack(outcome.result.labels)
        labels = whole.map_blocks(corrected, dtype=shown.dtype, meta=shown[(slice(0),) * shown.ndim])
    letters, spacing, origin = pixels.letters, request.spacing, request.origin
    # Files have one time axis, so a second axis of separate images is stored as z if that is free, or else merged.
    if letters == "ttyx" and 1 not in pixels.lengths("t"):
        letters, spacing, origin = "tzyx", spacing and (1.0, *spacing), (0.0, *origin)
    else:
        labels, letters = pixels.pack(labels), "t" * ("t" in letters) + letters.replace("t", "")
    background = outcome.result.background or 0
    if path.name.endswith((".tif", ".tiff", ".zarr")) and (file := _untouched_file(request, letters, labels.shape)):
        write_like(path, labels, letters, file, background)
    else:
        placed: dict[str, Any] = {"spacing": spacing, "unit": full_name(request.unit), "origin": origin}
        write_labels(path, labels, axes=letters, background=background, **placed)
    yield Value(f"Wrote the whole segmentation to {path.name}.")


def _untouched_file(request: RunRequest, letters: str, shape: tuple[int, ...]) -> Any:
    """The image's file, if the layer still lies where that puts it. It may know more, such as a map's projection."""
    from ...batch.formats import describe_image

    with suppress(ValueError, OSError):
        file = describe_image(Path(request.images[0].file)) if request.images[0].file else None
        if file and (file.label_axes, file.label_shape, file.unit) == (letters, shape, full_name(request.unit)):
            origin = [file.origin.get(axis, 0) for axis in letters if axis != "t"]
            pairs: Any = (file.spacing_along(letters) or 1, request.spacing or 1), (origin, request.origin)
            return file if all(np.allclose(own, shown, rtol=1e-8, atol=0) for own, shown in pairs) else None
    return None
