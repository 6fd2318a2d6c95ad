"""Print the accuracy tables, peers included, from a folder of cases. Needs the `benchmark` extra."""

import argparse
from pathlib import Path

from . import change, objects, shape, strokes, tissues, two_classes

TASKS = {task.__name__.rpartition(".")[2]: task for task in (two_classes, tissues, strokes, change, shape, objects)}


def print_row(*cells):
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("cases", type=Path, help="a folder of task/set/*.npz, as docs/accuracy.md describes")
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help="any of " + ", ".join(TASKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - set(TASKS):
        parser.error(f"no such task: {', '.join(unknown)}")
    for name in arguments.tasks:
        task = TASKS[name]
        print(f"\n## {name}\n")
        print_row(*task.COLUMNS)
        print_row(*["---"] * len(task.COLUMNS))
        for row in task.table(arguments.cases):
            print_row(*row)
        print()
        for ablation, switch in task.ABLATIONS.items():
            with switch:
                print(f"{ablation}: {task.mean(arguments.cases):.3f}", flush=True)


if __name__ == "__main__":
    main()
