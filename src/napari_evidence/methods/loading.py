"""Reading a saved model of any method."""

import os

from ..core.model.model import Model, PerImageModel
from ..core.model.storage import read_model
from .baselines import KMeansModel, MixtureModel
from .change.model import ChangeModel, PerPairModel
from .evidential.published import PublishedModel
from .evidential.robust.model import RobustModel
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
    PerPairModel,
    StrokeModel,
)
"""Every class that a model file may hold, at its top or inside another model."""


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `model.save` wrote. No code in the file is ever run.

    Raises
    ------
    ValueError
        If the file is not a model, or is damaged, too large or from a newer release. The message says which.
    """
    return read_model(path, MODELS)
