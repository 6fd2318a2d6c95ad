"""What the status line says of a result."""

from typing import Any

import numpy as np

from .running.segmenting import Outcome

_NOTABLE_SHARE = 0.05
_NEAR_SHARE = 0.25


def describe(outcome: Outcome) -> str:
    if outcome.window is not None:
        return "Showing the part in view at full resolution. Move to see more, or write the whole from the Keep tab."
    if outcome.remark:
        return outcome.remark
    if outcome.model_file:
        return f"Applied {outcome.model_file.name}."
    if outcome.result.converged:
        count = len(outcome.result.history)
        return f"Done in {count} iteration{'s' * (count != 1)}."
    return "Stopped at the limit of iterations. Raise it under More options to go on."


def remarks_on(outcome: Outcome) -> list[str]:
    """What shaped the result out of the user's sight."""
    request = outcome.request
    image, remarks = request.images[0], []
    automatic = "seeds" in outcome.inputs.overlays and request.options.get("scope") == "auto"
    if automatic and _share_by_position(outcome.result.model) > _NEAR_SHARE:
        remarks.append("This keeps near your strokes. To find all that looks like them, change Scope.")
    if mask := request.layers.get("mask"):
        remarks.append(f"Only what lies inside '{mask.name}' was segmented.")
    # napari shows any four channels as RGBA, so only in an 8-bit picture is the fourth known to be alpha.
    if image.rgb and image.data.shape[-1] == 4 and image.data.dtype != np.uint8 and request.channels is None:
        remarks.append("All four channels counted. If the fourth is transparency, drop it under Channels.")
    return remarks


def position_warning(model: Any) -> str:
    """A sentence if the result leans on where the strokes lie, which no model can carry to another image."""
    share = _share_by_position(model)
    if share <= _NOTABLE_SHARE:
        return ""
    return (
        f" {share:.0%} of the foreground rests on where the strokes lie, which other images will lack."
        " Preview, on the Folder tab, shows what they get."
    )


def _share_by_position(model: Any) -> float:
    """How much of the foreground rests on where the strokes lie, in the image where that is most."""
    return max(getattr(one, "by_position", 0) for one in getattr(model, "models", [model]))
