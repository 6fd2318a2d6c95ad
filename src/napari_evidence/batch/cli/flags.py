"""The flags of the commands. Those for a method's options are derived from where the options are declared."""

import inspect
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...core.input.options import Option
from ..formats.axes import Layout
from ..formats.units import unit_named
from .plan import IMAGE_ROLE, METHODS, Plan

GUIDES, OUTPUTS, FILES, OPTIONS = "Guidance and scoring", "Outputs", "Reading the files", "Options of the method"
OBJECTS = "Objects"
PATTERN = "a file, a folder, or a pattern in which {name} stands for the input's name."
Flag = tuple[Any, Any]
"""An annotation, as Typer reads it, and a default."""


def _flag(kind: Any, help: str, panel: str, *names: str, **more: Any) -> Flag:
    option = typer.Option(*names, help=help, rich_help_panel=panel, **more)
    return (Annotated[bool, option], False) if kind is bool else (Annotated[kind | None, option], None)


COMMON: dict[str, Flag] = {
    "seeds": _flag(str, f"Painted class ids, 0 elsewhere: {PATTERN}", GUIDES, metavar="P"),
    "mask": _flag(str, f"Not 0, or foreground in our labels, where to segment: {PATTERN}", GUIDES, metavar="P"),
    "truth": _flag(str, f"A reference to score against: {PATTERN}", GUIDES, metavar="P"),
    "truth_is": _flag(Literal["auto", "binary", "classes", "objects"], "What the truth's values mean.", GUIDES),
    "ignore": _flag(int, "The value of the truth that marks unscored pixels.", GUIDES),
    "model": _flag(Path, "Apply this saved model in place of a fit.", GUIDES, exists=True, dir_okay=False),
    "save_model": _flag(Path, "Fit one model to all the inputs, and save it here.", OUTPUTS, dir_okay=False),
    "maps": _flag(list[str], "Also write these maps, such as uncertainty,mass.", OUTPUTS, metavar="NAMES"),
    "binary": _flag(bool, "Also write the foreground as 255 on 0.", OUTPUTS, "--binary"),
    "objects": _flag(bool, "Also write numbered objects and a table of them.", OBJECTS, "--objects"),
    "no_split": _flag(bool, "Do not split those that touch.", OBJECTS, "--no-split"),
    "eagerness": _flag(float, "How readily to split them.", OBJECTS, min=0, max=1, show_default="0.5"),
    "min_size": _flag(float, "Drop those smaller than this.", OBJECTS, min=0),
    "no_fill_holes": _flag(bool, "Keep their holes.", OBJECTS, "--no-fill-holes"),
    "drop_border": _flag(bool, "Drop those that touch the border.", OBJECTS, "--drop-border"),
    "grow_from": _flag(str, f"Grow these objects over the foreground: {PATTERN}", OBJECTS, metavar="P"),
    "grow_distance": _flag(float, "Grow objects by at most this far.", OBJECTS, min=0),
    "image": _flag(list[str], f"An image to measure in them; may be repeated: {PATTERN}", OBJECTS, metavar="[NAME=]P"),
    "parents": _flag(str, f"Name the one of these objects that each lies in: {PATTERN}", OBJECTS, metavar="P"),
    "children": _flag(str, f"Count these objects within each: {PATTERN}", OBJECTS, metavar="P"),
    "geojson": _flag(bool, "Also write the outlines of a map's objects.", OBJECTS, "--geojson"),
    "zarr": _flag(bool, "Write OME-Zarr, whatever the format of the input.", OUTPUTS, "--zarr"),
    "overwrite": _flag(bool, "Replace files that are in the way.", OUTPUTS, "--overwrite"),
    "scheduler": _flag(str, "Run on the Dask cluster with this scheduler.", OUTPUTS, metavar="ADDRESS"),
    "channel": _flag(str, "Use only these channels, counted from 0, such as 0 or 0,2.", FILES, metavar="LIST"),
    "axes": _flag(str, "A letter per axis: t separate images, c channels, zyx space.", FILES, metavar="LETTERS"),
    "series": _flag(str, "Which image of a file that has several, counted from 0, or all.", FILES, metavar="N|all"),
    "recursive": _flag(bool, "Search the subfolders of a folder too.", FILES, "--recursive", "-r"),
    "slices": _flag(bool, "Take the images of a folder for the slices of one volume.", FILES, "--slices"),
    "channel_axis": _flag(int, "The position of the channel axis; --axes says more.", FILES),
    "batch_axis": _flag(int, "The position of an axis of separate images; --axes says more.", FILES),
    "spacing": _flag(str, "The pixel size along each spatial axis, such as 2,0.5,0.5.", FILES, metavar="LIST"),
    "unit": _flag(str, "The unit of --spacing, such as um.", FILES),
}
SPLITTING = ("no_split", "eagerness", "min_size")
NUMBERING, RELATED = (*SPLITTING, "no_fill_holes", "drop_border"), ("image", "parents", "children", "geojson")
NEEDS = {
    "unit": "spacing",
    "adapt": "model",
    **dict.fromkeys(("truth_is", "ignore"), "truth"),
    **dict.fromkeys((*NUMBERING, *RELATED, "grow_from"), "objects"),
    "grow_distance": "grow_from",
}
MEASURING = {name: COMMON[name] for name in (*RELATED, *NUMBERING, "grow_distance", "zarr", "overwrite")} | {
    "objects": _flag(bool, "The files are masks or classes: number their objects first.", OBJECTS, "--objects"),
    **{name: COMMON[name] for name in ("axes", "series", "recursive", "slices", "spacing", "unit")},
}
"""The flags of the command `measure`."""


def _option_flag(option: Option, default: Any) -> Flag:
    """Its default is None, so that a flag that the user gave can be told from one that they did not."""
    kind = Literal[option.choices] if option.choices else option.kind
    shown = "automatic" if default is None else str(default)
    declared = typer.Option(
        help=option.help, min=option.low, max=option.high, show_default=shown, rich_help_panel=OPTIONS
    )
    return Annotated[kind | None, declared], None


def with_flags(*methods: str, common: dict[str, Flag] = COMMON) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Spell out a command's `**flags` as the common flags and the options of these methods."""
    options = {name: declared for method in methods for name, declared in METHODS[method].options.items()}
    flags = common | {name: _option_flag(*declared) for name, declared in options.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in flags.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return command

    return decorate


def make_plan(folder: Path, method: str, flags: dict[str, Any], adapt: bool = False, **patterns: Any) -> Plan:
    """Check the flags, before any file is read."""
    given = {name: value for name, value in flags.items() if value is not None}
    options = {name: value for name, value in given.items() if name not in COMMON}
    files = _only(given, "seeds", "mask", "truth", "grow_from", "parents", "children") | _images(given.get("image", ()))
    patterns = {role: str(path) for role, path in (patterns | files).items() if path}
    used = [name for name, value in (given | patterns | {"adapt": adapt}).items() if value is not False]
    _check_together(method, list(options), used)
    objects = {"split": not given["no_split"], "fill_holes": not given["no_fill_holes"]}
    objects = objects | _only(given, "eagerness", "min_size", "drop_border") if given["objects"] else {}
    objects |= {"distance": given["grow_distance"]} if "grow_distance" in given else {}
    return Plan(
        folder,
        method,
        options,
        _layout(given),
        all_series=given.get("series") == "all",
        patterns=patterns,
        scoring=_only(given, "truth_is", "ignore"),
        adapt=adapt,
        may_spawn=True,
        maps=tuple(sorted({name.strip() for name in ",".join(given.get("maps", ())).split(",")} - {""})),
        objects=objects or None,
        **_only(given, "recursive", "slices", "model", "save_model"),
        **_only(given, "binary", "geojson", "zarr", "overwrite", "scheduler"),
    )


def _check_together(method: str, options: list[str], used: list[str]) -> None:
    for name in options:
        if name not in METHODS[method].options:
            raise _refusal(name, f"is not an option of the method {method}")
    if "class_prior" in used and method != "evidential":
        raise _refusal("class_prior", f"is not an option of the method {method}")
    for name in (*options, *(name for name in used if name in ("save_model", "prior"))):
        if "model" in used and name not in ("sensitivity", "background"):
            raise _refusal(name, "belongs to a fit, which --model replaces")
    for name in used:
        stands_alone = method == "measure" and name in (*RELATED, "grow_distance")
        if name in NEEDS and NEEDS[name] not in used and not stands_alone:
            raise _refusal(name, f"needs {_dashed(NEEDS[name])}")
        if name in SPLITTING and "grow_from" in used:
            raise _refusal(name, "belongs to splitting, which --grow-from replaces")


def _layout(given: dict[str, Any]) -> Layout:
    axes, series = given.get("axes", "").lower(), given.get("series", "")
    if axes and not (len(set(axes) & set("tczyx")) == len(axes) and {"y", "x"} <= set(axes)):
        raise _refusal("axes", f"takes y, x and any of t, c and z, each once; got {axes!r}")
    if "unit" in given and not unit_named(given["unit"]):
        raise _refusal("unit", f"takes a length such as nm, um or mm; got {given['unit']!r}")
    if series not in ("", "all") and not series.isdecimal():
        raise _refusal("series", f"takes a number from 0 up, or all; got {series!r}")
    spacing = _numbers(given, "spacing", float)
    if not all(0 < size < math.inf for size in spacing or ()):
        raise _refusal("spacing", f"takes sizes above 0; got {given['spacing']!r}")
    return Layout(
        axes=axes or None,
        channel=_numbers(given, "channel", int),
        spacing=spacing,
        series=int(series) if series.isdecimal() else None,
        **_only(given, "unit", "channel_axis", "batch_axis"),
    )


def _images(texts: list[str]) -> dict[str, str]:
    """Patterns by role, from NAME=PATTERN or a bare pattern."""
    named = [re.fullmatch(r"(?:(\w[\w -]*)=)?(.*)", text, re.DOTALL) for text in texts]
    roles = {IMAGE_ROLE + (found[1] or ""): found[2] for found in named if found}
    if len(roles) < len(texts):
        raise _refusal("image", "needs a different name each time, as in --image actin=actin.tif")
    return roles


def _only(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _numbers(given: dict[str, Any], name: str, kind: type) -> tuple[Any, ...] | None:
    if name not in given:
        return None
    try:
        numbers = tuple(map(kind, given[name].split(",")))
    except ValueError:
        numbers = (-1,)
    if min(numbers) < 0:
        raise _refusal(name, f"takes numbers from 0 up, with commas between them; got {given[name]!r}")
    return numbers


def in_flags(message: str) -> str:
    """Turn the keywords that a function's message suggests, such as truth_is='objects', into flags."""
    names = [*COMMON, *(name for method in METHODS.values() for name in method.options)]
    keyword = rf"(?<=\s)({'|'.join(names)})='?([\w-]+)'?"
    return re.sub(keyword, lambda found: f"{_dashed(found[1])} {found[2]}".removesuffix(" True"), message)


def _dashed(name: str) -> str:
    return "--" + name.replace("_", "-")


def _refusal(name: str, why: str) -> ValueError:
    return ValueError(f"{_dashed(name)} {why}.")
