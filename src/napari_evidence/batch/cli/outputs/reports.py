"""The files that describe a whole folder of results: the summary, the record of options, and the sheets."""

from pathlib import Path
from typing import Any

from .... import __version__
from ....core.atomic import whole_or_nothing
from ...tables import write_csv
from ..plan import Item, Plan
from .records import OutputRecord, as_json, records_in
from .sheets import sheet_names, write_sheets

SUMMARY, RUN, POOLED = "summary.csv", "run.json", "objects.csv"


def check_reports_are_free(plan: Plan, count: int, pooled: bool = False) -> list[str]:
    """Gives their names."""
    names = [SUMMARY, RUN, *sheet_names(count), *[POOLED] * (pooled or plan.objects is not None)]
    OutputRecord(plan.folder, "reports").is_done(None, names, plan.overwrite)
    return names


def write_reports(plan: Plan, failures: list[tuple[Item, str]]) -> None:
    """Describe every finished result in the folder, also those of earlier runs, and this run's failures."""
    stored = [(record, record.read()) for record in records_in(plan.folder, "input-")]
    finished = [(record, contents) for record, contents in stored if "report" in contents]
    counted = [
        contents for _, contents in finished if f"{contents['report']['name']}_objects.csv" in contents["outputs"]
    ]
    names = check_reports_are_free(plan, len(finished), bool(counted))
    own = OutputRecord(plan.folder, "reports")
    own.claim(names)

    reports = [contents["report"] for _, contents in finished]
    rows = [row for report in reports for row in _rows(report)]
    rows += [
        {"name": item.name, "file": str(item.path), "status": "failed", **item.place(), "notes": why}
        for item, why in failures
    ]
    places = [column for column in ("well", "series") if any(column in row for row in rows)]
    write_csv(plan.folder / SUMMARY, rows, columns=("name", "file", "status", *places))
    if POOLED in names:
        from .objects import write_pooled

        write_pooled(plan.folder / POOLED, counted)
    run = {
        "version": __version__,
        **plan.settings(),
        "model": plan.model,
        "patterns": plan.patterns,
        "inputs": {contents["report"]["name"]: _provenance(contents) for _, contents in finished},
    }
    with whole_or_nothing(plan.folder / RUN) as partial:
        partial.write_text(as_json(run, indent=2) + "\n", encoding="utf-8")
    tiles = sorted(zip(reports, (record.thumbnail for record, _ in finished), strict=True), key=_most_doubtful)
    write_sheets(plan.folder, [(path, report["name"], _remark(report)) for report, path in tiles])
    own.finish(None, names, {})


def _rows(report: dict[str, Any]) -> list[dict[str, Any]]:
    first = {"name": report["name"], "file": report["file"], "status": "done", **report.get("place", {})}
    last = {"unit": report["unit"], "doubt": report["doubt"], **report["scores"], "notes": " ".join(report["notes"])}
    return [first | row | report.get("counts", {}) | last for row in report["classes"]]


def _provenance(contents: dict[str, Any]) -> dict[str, Any]:
    return {"file": contents["report"]["file"], **contents["key"], "outputs": contents["outputs"]}


def _most_doubtful(tile: tuple[dict[str, Any], Path]) -> tuple[bool, float]:
    return not tile[0]["warned"], -tile[0]["doubt"]


def _remark(report: dict[str, Any]) -> str:
    accuracy = f", {report['scores']['accuracy']:.1%} right" if report["scores"] else ""
    return f"doubt {report['doubt']:.2f}{accuracy}" + (", see notes" if report["warned"] else "")
