"""How a table shows on its labels layer: as its features, and as colours."""

import re
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap, ensure_colormap

_OF_OTHER_LAYERS = re.compile(r"(mean|sum|std|min|max)(_.*)?|uncertainty|parent|children", re.DOTALL)
_UNMEASURED = (0.5, 0.5, 0.5, 1)


class LayerDisplay:
    def __init__(self, layer: Labels) -> None:
        self.layer = layer
        self._usual: Any = None
        self._others: Any = None
        self._own: set[str] = set()

    def write_features(self, table: dict[str, np.ndarray]) -> None:
        """Columns that someone else wrote stay, unless they measured pixels that an object no longer has."""
        import pandas as pd

        old, new = self.layer.features, pd.DataFrame({"index": table["label"], **table})
        old = old.set_axis(old["index"] if "index" in old else old.get("label", old.index)).rename_axis(None)
        others = old.drop(columns=[*self._own, *new], errors="ignore")
        if len(others.columns):
            if not (old.index.is_unique and new["index"].is_unique):
                return  # Such rows cannot be matched, and are not ours to drop.
            measured = [name for name in others if _OF_OTHER_LAYERS.fullmatch(str(name)) and "pixels" in old]
            # An undo may bring an object back, so its entries are remembered.
            notes = others.drop(columns=measured)
            self._others = notes if self._others is None else notes.combine_first(self._others)[notes.columns]
            if measured:
                same = np.equal(
                    *(rows[["pixels", "centroid_0"]].to_numpy() for rows in (old.reindex(new["index"]), new))
                )
                new[measured] = others[measured].reindex(new["index"].where(same.all(axis=1))).to_numpy()
            new = new.join(self._others, on="index")
        self.layer.features, self._own = new, set(table)

    def colour(self, labels: np.ndarray, values: np.ndarray | None, shown: np.ndarray) -> None:
        """Colour the shown objects by their values, if there are any, and hide the others."""
        if values is None and shown.all():
            return self.restore()
        self._usual = self._usual or self.layer.colormap
        colours = np.array(self._usual.map(labels), float)
        if values is not None and (known := shown & np.isfinite(values)).any():
            low, span = values[known].min(), np.ptp(values[known])
            colours = ensure_colormap("viridis").map(np.where(known, (values - low) / (span or 1), 0))
            colours[~known] = _UNMEASURED
        by_id = dict.fromkeys(labels.tolist(), (0, 0, 0, 0)) | dict(
            zip(labels[shown].tolist(), colours[shown], strict=True)
        )
        self.layer.colormap = DirectLabelColormap(color_dict={None: _UNMEASURED, 0: (0, 0, 0, 0), **by_id})

    def restore(self) -> None:
        if self._usual is not None:
            self.layer.colormap, self._usual = self._usual, None


def draw_histogram(figure: Any, name: str, values: np.ndarray, shown: np.ndarray) -> None:
    """Of all objects, with those that pass the filter in colour."""
    plot, finite = figure.subplots(), np.isfinite(values)
    edges = np.histogram_bin_edges(values[finite], int(np.clip(2 * np.sqrt(finite.sum()), 5, 60)))
    if edges[-1] - edges[0] < 60 and finite.any() and not (values[finite] % 1).any():  # Counts get a bar each.
        edges = np.arange(values[finite].min() - 0.5, values[finite].max() + 1)
        plot.xaxis.get_major_locator().set_params(integer=True)
    for chosen, colour in ((finite, "0.5"), (finite & shown, "C0")):
        plot.stairs(np.histogram(values[chosen], edges)[0], edges, fill=True, color=colour)
    plot.yaxis.get_major_locator().set_params(integer=True)
    plot.set(xlabel=name.replace("_", " "), ylabel="objects")
