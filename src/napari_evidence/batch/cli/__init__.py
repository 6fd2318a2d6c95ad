"""The command `napari-evidence`. It imports the heavy libraries only once there is work to do."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ... import __version__
from .display import Display
from .flags import GUIDES, MEASURING, OPTIONS, PATTERN, in_flags, make_plan, with_flags

app = typer.Typer(no_args_is_help=True, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

InputPaths = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Image files, or folders of them.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="Where results go.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Segment noisy images without training data, and see where the result is unsure."""


@app.command()
@with_flags("evidential", "mixture", "kmeans")
def segment(
    inputs: InputPaths,
    output: Folder,
    method: Annotated[
        Literal["evidential", "mixture", "kmeans"],
        typer.Option(help="Evidential EM, or one of the baselines.", rich_help_panel=OPTIONS),
    ] = "evidential",
    class_prior: Annotated[
        str | None,
        typer.Option(metavar="P", help=f"One probability image per class: {PATTERN}", rich_help_panel=GUIDES),
    ] = None,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Refit the intensities of --model to each input.", rich_help_panel=GUIDES)
    ] = False,
    **flags: Any,
) -> None:
    """Segment each input, with a fit of its own or with one model for all."""
    _run(inputs, output, method, flags, adapt=adapt, class_prior=class_prior)


@app.command()
@with_flags("shape")
def shape(
    inputs: InputPaths,
    output: Folder,
    prior: Annotated[
        Path | None, typer.Option(exists=True, help="Foreground probabilities to start from.", rich_help_panel=GUIDES)
    ] = None,
    **flags: Any,
) -> None:
    """Segment images that all show one shape, and learn that shape."""
    _run(inputs, output, "shape", flags, prior=prior)


@app.command()
@with_flags("change")
def change(
    before: Annotated[Path, typer.Argument(help="The earlier image, or a folder of them.")],
    after: Annotated[Path, typer.Argument(help=f"The later image: {PATTERN}")],
    output: Folder,
    **flags: Any,
) -> None:
    """Find what changed between two registered images of one place."""
    _run([before], output, "change", flags, after=after)


@app.command()
@with_flags(common=MEASURING)
def measure(
    labels: Annotated[list[Path], typer.Argument(metavar="LABELS...", help="Label files, or folders of them.")],
    output: Folder,
    **flags: Any,
) -> None:
    """Measure the objects of label files, from this program or any other."""
    _run(labels, output, "measure", flags)


@app.command()
def reproduce(
    output: Folder,
    hands: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The course's hand images; else a simulated stack stands in."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that are in the way.")] = False,
) -> None:
    """Draw the figures and tables of the two papers."""
    from .reproduce import reproduce_papers

    with _explaining() as display:
        reproduce_papers(output, hands, overwrite, display)


def _run(inputs: list[Path], folder: Path, method: str, flags: dict[str, Any], **more: Any) -> None:
    with _explaining() as display, _collecting_seldom():
        plan = make_plan(folder, method, flags, **more)
        if method == "measure":
            from .measuring import measure_files as run
        else:
            from .running import run

        complete = run(inputs, plan, display)
    raise typer.Exit(0 if complete else 1)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Loading numba makes a great many lasting objects, which Python would search again and again, and at exit."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _explaining() -> Iterator[Display]:
    """Turn what stops a whole run into a message and exit status 2."""
    display = Display()
    try:
        yield display
    except (ValueError, TypeError, OSError) as error:
        display.complain(f"Error: {in_flags(str(error))}")
        raise typer.Exit(2) from error
    finally:
        display.close()
