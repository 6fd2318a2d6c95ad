"""A whole run: find the inputs, share out the work, show progress, and report."""

from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from .inputs import check_inputs_are_spared, find_items
from .jobs import ItemStatus, failure, planned_model, segment_item
from .monitor import Cancelled, Monitor
from .outputs.reports import SUMMARY, free_reports, report_names, write_reports
from .outputs.writing import record_of
from .plan import Item, Plan
from .pooling import fit_pooled_model
from .stacks import PRIOR, segment_stack
from .workers import workers_for

COMMANDS = {"shape_em": "shape", "detect_change": "change"}


def run(paths: Sequence[Path], plan: Plan, monitor: Monitor) -> bool:
    """Carry out the plan, and tell whether every input now has its results."""
    items, ignored = find_items(paths, plan)
    if ignored:
        monitor.say(f"Passed over {len(ignored)} files or folders of no known image format, such as {ignored[0]}")
    if not items:
        raise ValueError("There is no image among the inputs. Subfolders are searched only with --recursive.")
    if plan.model:
        plan = _with_model(plan)
    reports = report_names(plan, len(items))
    if plan.overwrite:
        check_inputs_are_spared(items, plan, reports + [PRIOR] * (plan.method == "shape" and not plan.model))
    plan.folder.mkdir(parents=True, exist_ok=True)
    free_reports(plan, reports)

    outcomes = follow(_outcomes(items, plan, monitor), len(items), monitor)
    if sum(outcome.status == "kept" for outcome in outcomes) < len(items):
        write_reports(plan, [(outcome.item, outcome.why) for outcome in outcomes if outcome.why])
    _print_scores([outcome.item for outcome in outcomes if not outcome.why], plan, monitor)
    return conclude(outcomes, plan.folder / SUMMARY, monitor) and len(outcomes) == len(items)


def follow(coming: Generator[ItemStatus, None, None], total: int, monitor: Monitor) -> list[ItemStatus]:
    """Show each outcome as it comes, until the last or until the run is cancelled."""
    outcomes = []
    monitor.advance("Files", 0, total)
    with suppress(Cancelled), closing(coming):
        for outcome in coming:
            outcomes.append(outcome)
            monitor.advance("Files", len(outcomes), total)
            if outcome.why:
                monitor.complain(f"{outcome.item.path}: {outcome.why}")
            monitor.check()
    return outcomes


def conclude(outcomes: list[ItemStatus], table: Path, monitor: Monitor) -> bool:
    """Give the closing line, and tell whether none failed."""
    counts = Counter(outcome.status for outcome in outcomes)
    failed = counts["failed"] + counts["kept"]
    monitor.say(f"{counts['done']} done, {counts['skipped']} skipped, {failed} failed. See {table}")
    return not failed


def _with_model(plan: Plan) -> Plan:
    model = planned_model(plan)
    command = COMMANDS.get(model.method, "segment")
    if command != (plan.method if plan.method in COMMANDS.values() else "segment"):
        raise ValueError(f"{plan.model} holds a model of {model.method}; use it with `napari-evidence {command}`.")
    return replace(plan, model_channels=model.source_channels)


def _outcomes(items: list[Item], plan: Plan, monitor: Monitor) -> Generator[ItemStatus, None, None]:
    with workers_for(items, plan) as executor:
        if plan.method == "shape":
            yield from segment_stack(items, plan, monitor.watch)
            return
        if plan.save_model:
            plan = fit_pooled_model(items, plan, monitor.watch, monitor.say)
        here = isinstance(executor, ThreadPoolExecutor)
        job = partial(segment_item, watch=monitor.watch) if here else segment_item
        futures = {executor.submit(job, *_for_workers(item, plan)): item for item in items}
        if here:
            import_module("...core.model.summary", __package__)  # Loads numba while the first files are read.
        large = []
        for future in as_completed(futures):
            error = future.exception()  # A worker was killed.
            outcome = failure(futures[future], error) if isinstance(error, Exception) else future.result()
            if outcome.status == "large":
                large.append(futures[future])
            else:
                yield outcome
        for item in large:
            with monitor.blocks():
                outcome = segment_item(*_for_workers(item, plan), large=True, watch=monitor.watch)
            yield outcome


def _for_workers(item: Item, plan: Plan) -> tuple[Item, Plan]:
    """A cluster's workers have working folders of their own."""
    if not plan.scheduler:
        return item, plan
    companions = {role: path.absolute() for role, path in item.companions.items()}
    plan = replace(plan, folder=plan.folder.absolute(), model=plan.model and plan.model.absolute())
    return replace(item, path=item.path.absolute(), companions=companions), plan


def _print_scores(items: list[Item], plan: Plan, monitor: Monitor) -> None:
    if "truth" not in plan.patterns or not items:
        return
    scores = [record_of(item, plan).read()["report"]["scores"] for item in items]
    accuracy, kappa = (sum(score[name] for score in scores) / len(scores) for name in ("accuracy", "kappa"))
    monitor.say(f"Mean accuracy {accuracy:.2%} and kappa {kappa:.3f} over {len(scores)} files")
