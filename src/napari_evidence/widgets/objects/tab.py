"""The Objects tab: the numbered objects of a method's segmentation, with their table."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer

from ...core.model.result import foreground_of
from ..base import Run
from ..fields import Choice
from ..layers.axes import Axes
from ..layers.outputs import Outputs
from ..messages import Picture
from ..running.segmenting import Outcome
from ..segmenter import Segmenter
from .controls import NumberingControls
from .inspector import Inspector
from .jobs import find_objects
from .subject import Stain, Subject


class MeasurePanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        self._outputs = Outputs(host.viewer)
        section = host.add_tab("Objects")
        self._class = section.add(Choice(name="objects_of", label="Objects of", tooltip="What to number and measure."))
        self.numbering = NumberingControls(section, self.find_objects)
        self.inspector = Inspector(host, section)
        self.objects = self.inspector.table
        host.finished.connect(self._on_finished)
        self._on_finished(None)

    def find_objects(self) -> None:
        host, class_id = self._host, self._class.value
        outcome, run = host.finished_outcome(), host.last_run
        if not (outcome and run):
            return
        if outcome.window is not None:
            return host.report(ValueError("This image is too large to measure here. Crop it, or use the Folder tab."))
        if not class_id and outcome.result.background is None:
            return host.report(ValueError("No class stands out as the background. Choose one under Objects of."))
        labels = host.corrected_labels(outcome)
        maps = {"uncertainty": outcome.maps["uncertainty"], "region": (labels != 0) | (outcome.maps["labels"] != 0)}
        mask = (
            partial(np.equal, labels, class_id)
            if class_id
            else partial(foreground_of, labels, outcome.result.background)
        )
        subject = Subject.of(run.source, run.axes, maps=maps)
        job = find_objects(subject, mask, partial(_segmented_channels, outcome, subject.space), self.numbering.options)
        host.run_task(job, partial(self._show, outcome, run, maps))

    def _show(self, outcome: Outcome, run: Run, maps: dict[str, Any], picture: Picture) -> None:
        if self._host.outcome is not outcome:
            return
        self._outputs.show(picture, run.source, run.axes, run.record, None)
        layer, request = self._outputs.layer(run.source, "objects"), outcome.request
        stains = [
            *(Stain(image, request.axes, "after" * n, request.channel_names) for n, image in enumerate(request.images)),
            *(Stain(more, request.axes.pixels, more.name, ()) for more in request.more_channels),
        ]
        assert layer
        layer.visible = True
        self.inspector.follow(layer, partial(_subject, layer, run, stains, maps))
        self.inspector.measure()

    def _on_finished(self, outcome: Outcome | None) -> None:
        class_ids = outcome.result.class_ids if outcome else ()
        choices = [("the foreground", 0), *((self._host.name_of(class_id), class_id) for class_id in class_ids)]
        self._class.offer(choices, self._class.value if self._class.value in class_ids else 0)
        self.inspector.follow(None)
        if run := self._host.last_run:
            self._outputs.mark_complete(run.source, False)
            if stale := self._outputs.layer(run.source, "objects"):  # It would hide the new segmentation.
                stale.visible = False


def _segmented_channels(outcome: Outcome, space: str) -> list[Any]:
    from ...measure.series import planes

    inputs = outcome.inputs
    return [plane for image in inputs.images for plane in planes(image, inputs.axes.letters, space).values()]


def _subject(layer: Layer, run: Run, stains: list[Stain], maps: dict[str, Any]) -> Subject:
    """The layer has its source's axes, less the channels or with one of them."""
    letters = run.axes.letters if layer.ndim == len(run.axes.letters) else run.axes.pixels.letters
    subject = Subject.of(layer, Axes(letters, layer.data.shape), stains=stains, maps=maps)
    return subject.placed_like(run.source, run.axes)
