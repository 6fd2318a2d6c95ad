"""The work on one input. It needs only a plan and an item, so it runs on a thread or on a cluster's worker alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from ... import __version__
from ...core.input.arrays import is_lazy
from ...core.model.result import Result
from ...core.model.steps import Steps, drain
from ..formats.reading import parts_of
from .flags import in_flags
from .loading import load
from .outputs.records import OverwriteError, fingerprint_of
from .outputs.writing import ItemResult, output_names, record_of, write_outputs
from .plan import METHODS, Item, Plan

UNSETTLED = "The fit had not settled when it reached --max-iterations."
Watch = Callable[[Steps], Result]
"""Runs a method to its end."""


@dataclass(frozen=True)
class ItemStatus:
    item: Item
    status: Literal["done", "skipped", "failed", "kept", "large"]
    """`kept` means that an output was in the way, and `large` that the input waits to be run block by block."""
    why: str = ""


def failure(item: Item, error: Exception) -> ItemStatus:
    if isinstance(error, MemoryError):
        return ItemStatus(item, "failed", "there is not enough memory; save it as OME-Zarr, which is read in blocks")
    plain = isinstance(error, ValueError | TypeError | OSError)
    why = in_flags(str(error)) if plain else f"{type(error).__name__}: {error}"
    return ItemStatus(item, "kept" if isinstance(error, OverwriteError) else "failed", why)


def key_of(item: Item, plan: Plan) -> dict[str, Any]:
    """Everything that the item's outputs depend on."""
    files = {"image": item.path, **item.companions} | ({"model": plan.model} if plan.model else {})
    for role, path in files.items():
        if not path.exists():
            remedy = "; with --save-model, the seeds of some inputs serve for all" * (role == "seeds")
            lacking = f"its {role} file {path} does not exist{remedy}"
            raise ValueError("there is no such file" if role == "image" else lacking)
    layout = item.layout(plan)
    series = item.companion_series | dict.fromkeys(("image", "after"), layout.series)
    return {
        "version": __version__,
        **replace(plan, layout=replace(layout, series=layout.series or None)).settings(),
        "digests": {role: fingerprint_of(parts_of(path, series.get(role))) for role, path in files.items()},
    }


def is_done(item: Item, plan: Plan, key: Any) -> bool:
    record, outputs = record_of(item, plan), list(output_names(item, plan).values())
    return record.is_done(key, outputs, plan.overwrite) and (plan.method == "measure" or record.thumbnail.exists())


def segment_item(item: Item, plan: Plan, *, large: bool = False, watch: Watch = drain) -> ItemStatus:
    """Segment one input, unless its record says that this has been done. No error of one input escapes."""
    try:
        key = key_of(item, plan)
        if is_done(item, plan, key):
            return ItemStatus(item, "skipped")
        loaded = load(item, plan)
        if loaded.raster.is_lazy and not large:
            return ItemStatus(item, "large")
        from ...core.model.summary import measuring_on_the_way  # Only now, as it waits for numba to load.

        arguments = loaded.arguments()
        with measuring_on_the_way():
            if plan.model:
                result = planned_model(plan).apply(*loaded.images, **arguments, adapt=plan.adapt)
            else:
                result = watch(METHODS[plan.method].steps(*loaded.images, **arguments, **plan.options))
        write_outputs(loaded, whole_result(result), plan, key)
    except Exception as error:  # Decoders raise all kinds, and the other inputs must still be done.
        return failure(item, error)
    return ItemStatus(item, "done")


def planned_model(plan: Plan) -> Any:
    """The saved model, with the two options that need no new fit."""
    from ...methods.loading import load_model

    assert plan.model
    model = load_model(plan.model)
    if "background" in plan.options:
        model = replace(model, background=plan.options["background"])
    return model.with_sensitivity(plan.options["sensitivity"]) if "sensitivity" in plan.options else model


def whole_result(result: Result) -> ItemResult:
    unsettled = () if result.converged else (UNSETTLED,)
    summary = result.summary_task if is_lazy(result.labels) else result.summary
    notes = (*result.notes, *unsettled)
    names = dict(zip(result.model.class_ids, result.model.class_names or (), strict=False))
    return ItemResult(partial(getattr, result), result.map_names, result.background, summary, notes, names)
