"""What is measured on one input's result: its doubt and its scores."""

from typing import Any

import numpy as np

from ....measure.scores import score
from ..loading import Loaded, naming
from ..plan import Plan


def doubt(classes: list[dict[str, Any]], background: int | None) -> float:
    """The share of what may be foreground that is not surely so; 1 where there is none."""
    lower, upper = (
        sum(row[end] for row in classes if row["class_id"] != background) for end in ("size_lower", "size_upper")
    )
    return round(1 - lower / upper, 4) if upper else 1.0


def scores_against_truth(loaded: Loaded, labels: Any, background: int | None, plan: Plan) -> dict[str, Any]:
    truth, axes = loaded.truth, loaded.raster.label_axes
    if truth.ndim < labels.ndim:
        truth = np.broadcast_to(truth[(slice(None),) * axes.index("t") + (None,)], labels.shape)
    fitted_now = bool(plan.save_model) or not plan.model
    unnamed = plan.method not in ("shape", "change") and fitted_now and "seeds" not in plan.patterns
    with naming("truth", loaded.item.companions["truth"]):
        found = score(labels, truth, match=unnamed, background=background, **plan.scoring)
    return {
        "accuracy": found.accuracy,
        "kappa": found.kappa,
        **{f"dice_{class_id}": value for class_id, value in found.dice.items()},
        **{f"iou_{class_id}": value for class_id, value in found.iou.items()},
        "unscored": found.left_out,
        "truth_read_as": found.reading,
    }
