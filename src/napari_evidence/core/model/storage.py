"""Model files: one .npz with a JSON header and plain arrays.

docs/model-files.md describes the format.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import math
import operator
import os
import tokenize
import types
import typing
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import whole_or_nothing
from ..stored import Record

FORMAT = "napari-evidence model"
VERSION = 2
MAX_BYTES = 2**30
"""The most that a model may hold once unpacked."""
MAX_HEADER_BYTES = 2**24
_TYPES = "?fd" + np.typecodes["AllInteger"]
"""Boolean, float32, float64 and the integers: what the kernels take."""

# What zipfile, NumPy, json and a model's own checks raise on bytes that are not what they claim to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, AttributeError, LookupError, ArithmeticError),
)


class ModelFileError(ValueError):
    """A file cannot be used as a model. The message says whether it is foreign, newer, oversized or damaged."""


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to exactly this path. An earlier file there stays whole until the new one is complete."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "model": _encode(model, "model", arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES:
        raise ValueError(f"The model is over the limit of {MAX_BYTES >> 20} MiB for a file. Fit it on smaller images.")
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save the model in {path.parent}, which is not a folder. Create it first.")
    with whole_or_nothing(path) as partial, partial.open("xb") as file:
        np.savez_compressed(file, **arrays)


def read_model(path: str | os.PathLike[str], known: Iterable[Any], from_version_1: Callable[[Record], Any]) -> Any:
    """Read a model of one of the known classes, which are told apart by their `kind`."""
    name = Path(path).name
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise _foreign(name)
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive, name)
                record = _read_value(archive, header["model"], "model")
            if not isinstance(record, Record):
                raise ValueError("it holds no model")
            classes = {cls.kind: cls for cls in known}
            if header["version"] > 1 and record.kind not in classes:
                raise _newer(name, f"it holds a model of the unknown kind {record.kind[:40]!r}")
            model = from_version_1(record) if header["version"] == 1 else record
            return _build(model, functools.reduce(operator.or_, classes.values()), classes, "model")
        except ModelFileError:
            raise
        except _DAMAGE as error:
            raise ModelFileError(f"{name} is damaged ({error}). Copy it again, or fit and save a new model.") from error


def _foreign(name: str) -> ModelFileError:
    return ModelFileError(f"{name} is not a napari-evidence model. Choose an .npz file written by `model.save`.")


def _newer(name: str, detail: str) -> ModelFileError:
    return ModelFileError(f"{name} was saved by a newer napari-evidence ({detail}). Upgrade the package to read it.")


def _read_header(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if "header.npy" not in archive.namelist():
        raise _foreign(name)
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES or archive.getinfo("header.npy").file_size > MAX_HEADER_BYTES:
        raise ModelFileError(
            f"{name} is too large for a model: it unpacks to {size >> 20} MiB, and the limits are {MAX_BYTES >> 20} "
            f"MiB in all and {MAX_HEADER_BYTES >> 20} MiB of header. Check that it is the right file."
        )
    header = json.loads(_read_array(archive, "header").tobytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(name)
    if type(header["version"]) is not int or header["version"] < 1:
        raise ValueError("it has no valid version")
    if header["version"] > VERSION:
        raise _newer(name, f"format version {header['version']}, and this release reads up to {VERSION}")
    return header


def _read_array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    member = archive.getinfo(f"{key}.npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{key} has an unknown compression")
    with archive.open(member) as stream:
        # NumPy allocates whatever shape an array claims, so check the claim first.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.char not in _TYPES or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(f"{key} claims shape {shape} and type {dtype}, which is not what it holds")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _encode(value: Any, key: str, arrays: dict[str, Any]) -> Any:
    """The JSON form of a value. Its arrays go into `arrays`, named by where they lie in the model."""
    if hasattr(value, "stored_fields"):
        stored = value.stored_fields.items()
        fields = {name: _encode(getattr(value, attribute), f"{key}.{name}", arrays) for name, attribute in stored}
        return {"kind": value.kind, "fields": fields}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype.char in _TYPES:
        arrays[key] = value
        return {"array": key}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"{key} is a {type(value).__name__}, which a model file cannot hold.")


def _read_value(archive: zipfile.ZipFile, value: Any, key: str) -> Any:
    """The reverse of `_encode`, as far as records."""
    if isinstance(value, list):
        return [_read_value(archive, item, f"{key}.{index}") for index, item in enumerate(value)]
    if isinstance(value, dict) and value.get("array") != key:
        fields = {name: _read_value(archive, item, f"{key}.{name}") for name, item in value["fields"].items()}
        return Record(value["kind"].lower(), fields)  # version 1 capitalised the kinds of parts
    if isinstance(value, dict):
        value = _read_array(archive, key)
        value = value.astype(value.dtype.newbyteorder("="), copy=False)
    if isinstance(value, float | np.ndarray) and np.isnan(value).any():
        raise ValueError(f"{key} holds NaN")
    return value


def _form(annotation: Any) -> Any:
    """An annotation without its parameters. It looks through `type` aliases, and NDArray is one in recent NumPy."""
    form = typing.get_origin(annotation) or annotation
    return _form(form.__value__) if hasattr(form, "__value__") else form


def _build(value: Any, annotation: Any, models: Mapping[str, Any], key: str) -> Any:
    """A field's value from what the file has, if the field's annotation allows it."""
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    for option in typing.get_args(annotation) if union else (annotation,):
        form, arguments = _form(option), typing.get_args(option)
        if isinstance(value, Record):
            cls = models.get(value.kind, form)
            if dataclasses.is_dataclass(form) and issubclass(cls, form) and cls.kind == value.kind:  # type: ignore[arg-type]
                return _instance(value, cls, models, key)
        elif form is tuple and isinstance(value, list | tuple):
            pairs = zip(value, arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments, strict=True)
            return tuple(_build(*pair, models, f"{key}.{index}") for index, pair in enumerate(pairs))
        elif form is float and isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
        elif isinstance(value, str) and value in arguments if form is typing.Literal else type(value) is form:
            return value
    raise ValueError(f"{key} has the wrong type")


def _instance(record: Record, cls: Any, models: Mapping[str, Any], key: str) -> Any:
    """A field that the file lacks takes its default, and one that the class lacks is passed over."""
    hints = typing.get_type_hints(cls)
    fields = {
        attribute: _build(record.fields[name], hints[attribute], models, f"{key}.{name}")
        for name, attribute in cls.stored_fields.items()
        if name in record.fields
    }
    return cls(**fields)
