"""Reading a saved model of any method."""

import os
from collections.abc import Callable
from typing import Any

from ..core.model.model import Model, PerImageModel
from ..core.model.storage import read_model
from ..core.stored import Record
from .baselines import KMeansModel, MixtureModel
from .change import migration as change
from .change.model import ChangeModel
from .evidential.published import PublishedModel
from .evidential.robust import migration as robust
from .evidential.robust.model import RobustModel
from .evidential.strokes import migration as strokes
from .evidential.strokes.model import StrokeModel
from .shape.published import PublishedShapeModel
from .shape.robust import RobustShapeModel

MODELS: tuple[type[Model], ...] = (
    RobustModel,
    PublishedModel,
    MixtureModel,
    KMeansModel,
    PerImageModel,
    RobustShapeModel,
    PublishedShapeModel,
    ChangeModel,
    StrokeModel,
)
"""Every class that a model file may hold, at its top or inside another model."""

MIGRATIONS: dict[str, Callable[[Record], Any]] = {
    "change": change.from_version_1,
    "evidential-robust": robust.from_version_1,
    "evidential-strokes": strokes.from_version_1,
}
"""The kinds that changed after version 1. Each gives a record of today, or the model itself."""


def _from_version_1(record: Record) -> Any:
    if record.kind in ("per-image", "change-per-pair"):
        return Record("per-image", record.fields | {"models": list(map(_from_version_1, record.fields["models"]))})
    return MIGRATIONS[record.kind](record) if record.kind in MIGRATIONS else record


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `model.save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path
        A model file of this release or an earlier one.

    Returns
    -------
    Model
        Its `apply` segments other images.

    Raises
    ------
    ValueError
        If the file is not a model, or is damaged, too large or from a newer release. The message says which.
    """
    return read_model(path, MODELS, _from_version_1)
