"""The files that describe a whole folder of results: the summary, the record of options, and the sheets."""

from pathlib import Path
from typing import Any

from .... import __version__
from ....core.atomic import whole_or_nothing
from ...tables import write_csv
from ..plan import Item, Plan
from .records import OutputRecord, as_json, finished_in
from .sheets import sheet_names, write_sheets

SUMMARY, RUN, POOLED = "summary.csv", "run.json", "objects.csv"


def report_names(plan: Plan, count: int, pooled: bool = False) -> list[str]:
    return [SUMMARY, RUN, *sheet_names(count), *[POOLED] * (pooled or plan.objects is not None)]


def free_reports(plan: Plan, names: list[str]) -> OutputRecord:
    """Their record, having checked that they may be written."""
    record = OutputRecord(plan.folder, "measurements" if plan.method == "measure" else "reports")
    record.is_done(None, names, plan.overwrite)
    return record


def write_reports(plan: Plan, failures: list[tuple[Item, str]]) -> None:
    """Describe every finished result in the folder, also those of earlier runs, and this run's failures."""
    finished = finished_in(plan.folder)
    reports = {record: stored["report"] for record, stored in finished.items()}
    counted = [stored for stored in finished.values() if f"{stored['report']['name']}_objects.csv" in stored["outputs"]]
    names = report_names(plan, len(finished), bool(counted))
    own = free_reports(plan, names)
    own.claim(names)

    write_summary(plan.folder, [row for report in reports.values() for row in _rows(report)], failures)
    if POOLED in names:
        from .objects import write_pooled

        write_pooled(plan.folder / POOLED, counted)
    run = {
        "version": __version__,
        **plan.settings(),
        "model": plan.model,
        "patterns": plan.patterns,
        "inputs": {stored["report"]["name"]: _provenance(stored) for stored in finished.values()},
    }
    with whole_or_nothing(plan.folder / RUN) as partial:
        partial.write_text(as_json(run, indent=2) + "\n", encoding="utf-8")
    by_doubt = sorted(reports.items(), key=lambda pair: (not pair[1]["warned"], -pair[1]["doubt"]))
    write_sheets(plan.folder, [(record.thumbnail, report["name"], _remark(report)) for record, report in by_doubt])
    own.finish(None, names, {})


def write_summary(folder: Path, done: list[dict[str, Any]], failures: list[tuple[Item, str]]) -> None:
    """Each row's `place` becomes the columns well and series."""
    rows: list[dict[str, Any]] = [row | {"status": "done"} for row in done] + [
        {"name": item.name, "file": str(item.path), "status": "failed", "place": item.place(), "notes": why}
        for item, why in sorted(failures, key=lambda failure: failure[0].name)
    ]
    for row in rows:
        row.update(row.pop("place", {}))
    places = [column for column in ("well", "series") if any(column in row for row in rows)]
    write_csv(folder / SUMMARY, rows, columns=("name", "file", "status", *places))


def _rows(report: dict[str, Any]) -> list[dict[str, Any]]:
    first = {"name": report["name"], "file": report["file"], "place": report.get("place", {})}
    last = {"unit": report["unit"], "doubt": report["doubt"], **report["scores"], "notes": " ".join(report["notes"])}
    return [first | row | report.get("counts", {}) | last for row in report["classes"]]


def _provenance(stored: dict[str, Any]) -> dict[str, Any]:
    return {"file": stored["report"]["file"], **stored["key"], "outputs": stored["outputs"]}


def _remark(report: dict[str, Any]) -> str:
    accuracy = f", {report['scores']['accuracy']:.1%} right" if report["scores"] else ""
    return f"doubt {report['doubt']:.2f}{accuracy}" + (", see notes" if report["warned"] else "")
