"""Fits that see several inputs at once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ...core.atomic import whole_or_nothing
from .jobs import UNSETTLED, ItemStatus, Watch, failure
from .loading import Loaded, load, pooled_arguments, separate_images
from .outputs.records import OverwriteError, fingerprint
from .plan import METHODS, Item, Plan

POOL_BYTES = 2**30
"""The most pixel data that a fit holds in memory."""


def fit_pooled_model(items: list[Item], plan: Plan, watch: Watch, say: Callable[[str], None]) -> Plan:
    """Fit and save one model, and give the plan that applies it. Unreadable inputs are reported by that plan."""
    assert plan.save_model
    items = [item for item in items if "seeds" in item.companions] or items
    pool: list[Loaded] = []
    held = 0
    # Every prefix of this order is spread evenly over the inputs.
    for index in sorted(range(len(items)), key=lambda index: f"{index:032b}"[::-1]):
        if held > POOL_BYTES:
            say(f"The model is fitted on {len(pool)} of the {len(items)} inputs, which fill its share of memory.")
            break
        loaded = try_loading(items[index], plan)
        if isinstance(loaded, Loaded):
            pool.append(loaded)
            held += 0 if loaded.raster.is_lazy else sum(image.nbytes for image in loaded.images)
    if not pool:
        raise ValueError(f"No input can be read. {items[0].path}: {getattr(loaded, 'why', '')}")
    order = {item.name: index for index, item in enumerate(items)}
    pool = sorted(alike(pool)[0], key=lambda loaded: order[loaded.item.name])
    options = plan.options | {"shared_model": True}
    if len(pool) == 1:
        steps = METHODS[plan.method].steps(*pool[0].images, **pool[0].arguments(), **options)
    else:
        frames = [frame for loaded in pool for frame in separate_images(loaded)]
        dates = ([frame.images[date] for frame in frames] for date in range(len(frames[0].images)))
        steps = METHODS[plan.method].steps(*dates, **pooled_arguments(frames), batch_axis=0, **options)
    result = watch(steps)
    if not result.converged:
        say(UNSETTLED)
    save_model(result.model, plan)
    return replace(plan, model=plan.save_model)


def save_model(model: Any, plan: Plan) -> None:
    """A fit is repeatable, so a run that resumes finds its own model there."""
    path = plan.save_model
    assert path
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_or_nothing(path) as fitted:
        replace(model, source_channels=plan.layout.channel).save(fitted)
        if path.exists() and not plan.overwrite and fingerprint(path) != fingerprint(fitted):
            raise OverwriteError(path, "holds something other than this model")


def try_loading(item: Item, plan: Plan) -> Loaded | ItemStatus:
    try:
        return load(item, plan)
    except Exception as error:  # As in segment_item.
        return failure(item, error)


def alike(pool: Iterable[Loaded]) -> tuple[list[Loaded], list[Loaded]]:
    """The inputs with the commonest number of spatial axes and of channels, and the others."""
    kinds = [(loaded, (len(loaded.raster.spatial_axes), loaded.raster.length("c"))) for loaded in pool]
    commonest = Counter(kind for _, kind in kinds).most_common(1)
    usual = [loaded for loaded, kind in kinds if kind == commonest[0][0]]
    return usual, [loaded for loaded, kind in kinds if kind != commonest[0][0]]
