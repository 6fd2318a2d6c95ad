"""A whole run: find the inputs, share out the work, show progress, and report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from .display import Display
from .inputs import check_inputs_are_spared, find_items
from .jobs import Outcome, failure, planned_model, segment_item
from .plan import Item, Plan
from .pooling import fit_pooled_model
from .records import input_record
from .reports import SUMMARY, check_reports_are_free, write_reports
from .stacks import segment_stack

FILES_AT_ONCE = 2
"""One is read or written while the other is segmented, which itself uses every core."""


def run(paths: Sequence[Path], plan: Plan, display: Display) -> bool:
    """Carry out the plan, and tell whether every input now has its results."""
    items, ignored = find_items(paths, plan)
    if ignored:
        display.say(f"Passed over {len(ignored)} files or folders of no known image format, such as {ignored[0]}")
    if not items:
        raise ValueError("There is no image among the inputs. Folders are not searched below their first level.")
    if plan.model:
        _check_model(plan)
    if plan.overwrite:
        check_inputs_are_spared(items, plan)
    plan.folder.mkdir(parents=True, exist_ok=True)
    check_reports_are_free(plan, len(items))

    outcomes = []
    with display.files(len(items)) as count_one:
        for outcome in _outcomes(items, plan, display):
            outcomes.append(outcome)
            count_one()
            if outcome.why:
                display.complain(f"{outcome.item.path}: {outcome.why}")
    counts = Counter(outcome.status for outcome in outcomes)
    if counts["kept"] < len(items):
        failures = sorted(((o.item, o.why) for o in outcomes if o.why), key=lambda failed: failed[0].name)
        write_reports(plan, failures)
    _print_scores([outcome.item for outcome in outcomes if not outcome.why], plan, display)
    failed = counts["failed"] + counts["kept"]
    display.say(f"{counts['done']} done, {counts['skipped']} skipped, {failed} failed. See {plan.folder / SUMMARY}")
    return not failed


def _check_model(plan: Plan) -> None:
    kind = planned_model(plan).kind
    command = next((name for name in ("shape", "change") if name in kind), "segment")
    if kind != "per-image" and command != (plan.method if plan.method in ("shape", "change") else "segment"):
        raise ValueError(f"{plan.model} holds a {kind} model; use it with `napari-evidence {command}`.")


def _outcomes(items: list[Item], plan: Plan, display: Display) -> Iterator[Outcome]:
    with ExitStack() as stack:
        executor = _executor(plan, stack)
        if plan.method == "shape":
            yield from segment_stack(items, plan, display.watch)
            return
        if plan.save_model:
            plan = fit_pooled_model(items, plan, display.watch, display.say)
        job = partial(segment_item, watch=display.watch) if len(items) == 1 and not plan.scheduler else segment_item
        futures = {executor.submit(job, *_for_workers(item, plan)): item for item in items}
        import_module("..core.summary", __package__)  # Loads numba while the first files are checked and read.
        large = []
        for future in as_completed(futures):
            error = future.exception()  # A cluster gives up on a file that has killed several workers.
            outcome = failure(futures[future], error) if isinstance(error, Exception) else future.result()
            if outcome.status == "large":
                large.append(futures[future])
            else:
                yield outcome
        for item in large:
            with display.blocks():
                outcome = segment_item(*_for_workers(item, plan), large=True, watch=display.watch)
            yield outcome


def _executor(plan: Plan, stack: ExitStack) -> Executor:
    if not plan.scheduler:
        threads = ThreadPoolExecutor(FILES_AT_ONCE)
        stack.callback(threads.shutdown, cancel_futures=True)
        return threads
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("--scheduler needs the package `distributed`, which the extra `cluster` installs.") from error
    return stack.enter_context(Client(plan.scheduler)).get_executor(pure=False)


def _for_workers(item: Item, plan: Plan) -> tuple[Item, Plan]:
    """A cluster's workers have working folders of their own."""
    if not plan.scheduler:
        return item, plan
    companions = {role: path.absolute() for role, path in item.companions.items()}
    plan = replace(plan, folder=plan.folder.absolute(), model=plan.model and plan.model.absolute())
    return Item(item.name, item.path.absolute(), companions), plan


def _print_scores(items: list[Item], plan: Plan, display: Display) -> None:
    if "truth" not in plan.patterns or not items:
        return
    scores = [input_record(plan.folder, item.name).read()["report"]["scores"] for item in items]
    accuracy, kappa = (sum(score[name] for score in scores) / len(scores) for name in ("accuracy", "kappa"))
    display.say(f"Mean accuracy {accuracy:.2%} and kappa {kappa:.3f} over {len(scores)} files")
