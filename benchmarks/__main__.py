"""Time napari-evidence beside its peers, and print Markdown tables. Needs the `benchmark` extra and a quiet machine.

The sections are peers, sweep, threads and start. Times are the best of the calls that fit in a second, after a
small warm-up call, and every library may use all the cores.
"""

import argparse
import os
import platform
from pathlib import Path

from . import contests, start, sweep, threads

SECTIONS = {"peers": contests, "sweep": sweep, "threads": threads, "start": start}


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", default=[""], help="run the jobs whose 'section/name' has one of these")
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="FOLDER",
        help="adds the rows on public images, from a folder of cases as in docs/accuracy.md",
    )
    arguments = parser.parse_args()
    chosen = {
        title: {
            name: job
            for name, job in section.jobs(arguments.cases).items()
            if any(word in f"{title}/{name}" for word in arguments.filters)
        }
        for title, section in SECTIONS.items()
    }
    if not any(chosen.values()):
        parser.error("no job matches; those on public images need --cases")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for title, jobs in chosen.items():
        if jobs:
            print(f"\n## {title}\n")
            print_row(*SECTIONS[title].COLUMNS)
            print_row(*["---"] * len(SECTIONS[title].COLUMNS))
        for name, job in jobs.items():
            for cells in job():
                print_row(name, *cells)


if __name__ == "__main__":
    main()
