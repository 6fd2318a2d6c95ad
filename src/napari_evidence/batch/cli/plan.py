"""What a command was asked to do, as plain values that can be recorded and sent to a cluster."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core.model.steps import Method
from ...methods import api
from ..formats.axes import Layout

METHODS: dict[str, Method[...]] = {
    "evidential": api.evidential_em,
    "mixture": api.gaussian_mixture,
    "kmeans": api.kmeans,
    "shape": api.shape_em,
    "change": api.detect_change,
}
IMAGE_ROLE = "image "
"""With a name after it, the role of a further image to measure."""


@dataclass(frozen=True)
class Plan:
    folder: Path
    method: str
    options: dict[str, Any] = field(default_factory=dict)
    """Those of the method's options that the user set."""
    layout: Layout = field(default_factory=Layout)
    patterns: dict[str, str] = field(default_factory=dict)
    """For each kind of file that goes with an input (seeds, mask, truth, ...), its path or a pattern with {name}."""
    recursive: bool = False
    slices: bool = False
    """Whether the images of a folder are the slices of one volume."""
    all_series: bool = False
    scoring: dict[str, Any] = field(default_factory=dict)
    model: Path | None = None
    model_channels: tuple[int, ...] | None = None
    """Those of its source that the model was fitted on. A run fills this in."""
    adapt: bool = False
    save_model: Path | None = None
    maps: tuple[str, ...] = ()
    binary: bool = False
    objects: dict[str, Any] | None = None
    """The fields of `Numbering` that are set, or None to do without."""
    geojson: bool = False
    zarr: bool = False
    overwrite: bool = False
    scheduler: str | None = None
    may_spawn: bool = False
    """Whether processes may be started. Each imports the main script again, which not every script survives."""

    def settings(self) -> dict[str, Any]:
        """All that decides the outputs, apart from the contents of files."""
        declared = {} if self.model or self.method == "measure" else METHODS[self.method].options
        defaults = {name: default for name, (_, default) in declared.items()}
        return {
            "method": "model" if self.model else self.method,
            "options": defaults | self.options,
            "layout": asdict(self.layout),
            **{
                name: getattr(self, name)
                for name in ("scoring", "adapt", "maps", "binary", "objects", "geojson", "zarr")
            },
        }


@dataclass(frozen=True)
class Item:
    """One input."""

    name: str
    """What its outputs are called; no other input of the run has it."""
    path: Path
    companions: dict[str, Path] = field(default_factory=dict)
    companion_series: dict[str, int] = field(default_factory=dict)
    """Which image to read of those companions that have one for each of the input's."""
    mask_background: int | None = None
    """The id of the background, if the mask is the labels of an earlier run."""
    series: int | None = None
    """Which image of its file or DICOM folder it is, where the run takes them all."""
    title: str = ""
    """What the file calls that series."""
    well: str = ""
    relative: Path = Path()
    """Its path below the folder or plate that the user named."""

    def layout(self, plan: Plan) -> Layout:
        return plan.layout if self.series is None else replace(plan.layout, series=self.series)

    def place(self) -> dict[str, str]:
        """Where in its plate or file it is, as columns of a table."""
        series = "" if self.series is None else self.title or str(self.series)
        return {column: text for column, text in (("well", self.well), ("series", series)) if text}
