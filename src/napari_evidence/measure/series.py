"""The objects of an image or a series of them, as one label image and one table, for the viewer and the command."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..core.input.arrays import Array
from .inputs import steps_of
from .numbering import Field, Numbering
from .tables import Table, measure

Answer = TypeVar("Answer")
Stages = Generator[float, None, Answer]
"""Gives the share that is done before each image, so that a caller can stop."""


@dataclass(frozen=True, eq=False)
class Series:
    """What is known of the images. Axis 0 of every array counts them, and the others are space."""

    spacing: Sequence[float] | None
    coordinates: dict[str, np.ndarray]
    """For each axis of the file or layer, the row that takes a pixel's (*index, 1) to its position along that."""
    channels: dict[str, Array] = field(default_factory=dict)
    maps: dict[str, Array] = field(default_factory=dict)
    """Those of `uncertainty`, `parents`, `children` and `region` that there are."""
    has_items: bool = False
    """Whether the table says which image each row is of."""

    def number(
        self,
        mask: Array,
        guides: Sequence[Array],
        how: Numbering,
        seeds: Array | None = None,
        store: Callable[[tuple[int, ...]], Any] | None = None,
    ) -> Stages[Array]:
        """Ids that run on through the images, or those of the `seeds`, grown.

        With `store`, which makes an empty int32 array on disk, the work goes in blocks and the result is lazy.
        """
        if seeds is not None and (largest := int(np.asarray(seeds.max()))) >= 2**31:
            raise ValueError(f"The objects to grow have ids up to {largest}. Number them from 1 first.")
        frames: list[Any] = []
        count, region = 0, self.maps.get("region")
        for item in range(len(mask)):
            yield item / len(mask)
            frames.append(store(mask.shape[1:]) if store else np.zeros(mask.shape[1:], np.int32))
            inside = None if region is None else region[item]
            one = Field(mask[item], [guide[item] for guide in guides], inside, steps_of(self.spacing, mask.ndim - 1))
            if seeds is None:
                count += one.number(frames[-1], how, count + 1)
            else:
                one.grow(frames[-1], how, seeds[item])
        kind = np.promote_types(np.uint16, np.min_scalar_type(count if seeds is None else largest))
        if store:
            import dask.array as da

            return da.stack([da.from_array(frame, frame.chunks, name=False) for frame in frames]).astype(kind)
        return np.stack(frames, dtype=kind, casting="unsafe")

    def measure(self, labels: Array) -> Stages[Table]:
        tables = []
        for item in range(len(labels)):
            yield item / len(labels)
            channels = {name: values[item] for name, values in self.channels.items()}
            maps = {name: values[item] for name, values in self.maps.items()}
            table = measure(labels[item], image=channels, spacing=self.spacing, **maps)
            tables.append(({"item": np.full_like(table["label"], item)} if self.has_items else {}) | table)
        table = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
        steps = steps_of(self.spacing, labels.ndim - 1)
        index = np.array([table[f"centroid_{axis}"] / step for axis, step in enumerate(steps)])
        return table | {axis: row[:-1] @ index + row[-1] for axis, row in self.coordinates.items()}


def planes(data: Array, axes: str, order: str, names: Sequence[str] = (), prefix: str = "") -> dict[str, Array]:
    """An array's channels by name or index, each with the axes "t" + `order`. Several t axes become one."""
    ranked = sorted(range(len(axes)), key=lambda axis: ("ct" + order).index(axes[axis]))
    data = data.transpose(ranked)
    each = [channel.reshape(-1, *data.shape[-len(order) :]) for channel in (data if "c" in axes else [data])]
    return dict(zip(channel_titles(len(each), names, prefix), each, strict=True))


def channel_titles(count: int, names: Sequence[str], prefix: str) -> list[str]:
    """What follows `mean_` in the columns of one image's channels."""
    named = len(set(names)) == len(names) == count
    if count == 1:
        return [prefix or (names[0] if named else "")]
    return [f"{prefix}_{name}" if prefix else str(name) for name in (names if named else range(count))]


def with_planes(channels: dict[str, Array], more: dict[str, Array]) -> dict[str, Array]:
    """Both, under names that differ."""
    channels = dict(channels)
    for name, values in more.items():
        while name in channels:
            name = f"{name}_again".lstrip("_")
        channels[name] = values
    return channels


def rows_of(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, cells, strict=True)) for cells in zip(*(c.tolist() for c in table.values()), strict=True)]
