"""Models of the kind `evidential-strokes` from version 1 files: fusions in which some sources are silent."""

import numpy as np

from ....core.stored import Record
from ..robust import migration as robust
from .model import CAP


def from_version_1(record: Record) -> Record:
    fields = dict(record.fields)
    appearance, recurring = fields.pop("appearance"), fields.pop("recurring")
    channels, classes = len(fields["units"].fields["origin"]), len(fields["class_ids"])
    fields |= {"directions": np.full((1, channels), 1 / channels), "nearness_say": float(not recurring)}
    if appearance.kind == "colours":
        return Record(record.kind, fields | {"colours": appearance, "colour_say": 1.0})
    # A classifier that passes on the unseeded probabilities, and finds everything familiar.
    hidden, output = np.eye(classes, classes + 2, dtype=np.float32), 4 * CAP * np.eye(classes + 1, dtype=np.float32)
    unseeded = Record(
        appearance.kind, appearance.fields | {name: fields[name] for name in ("background", "sensitivity")}
    )
    sources = {
        "unseeded": robust.from_version_1(unseeded),
        "classifier": Record("classifier", {"hidden": hidden, "output": output}),
    }
    return Record(record.kind, fields | sources | {"colour_say": 0.0})
