"""Model files: one .npz with a JSON header and plain arrays, written and checked from the model's annotations.

docs/model-files.md describes the format.
"""

from __future__ import annotations

import dataclasses
import json
import math
import os
import tokenize
import types
import typing
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "napari-evidence model"
VERSION = 1
MAX_BYTES = 2**30
"""The most that a model may hold once unpacked."""
MAX_HEADER_BYTES = 2**24
_TYPES = "?fd" + np.typecodes["AllInteger"]
"""Boolean, float32, float64 and the integers: what the kernels take."""

# What zipfile, NumPy, json and a model's own checks raise on bytes that are not what they claim to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, ArithmeticError),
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
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_model(path: str | os.PathLike[str], known: Iterable[type]) -> Any:
    """Read a model of one of the known classes, which are told apart by their `kind`."""
    name = Path(path).name
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise _foreign(name)
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive, name)
                return _Decoder(archive, tuple(known), name).decode(header["model"], None, "model")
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
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {name: _encode(getattr(value, name), f"{key}.{name}", arrays) for name in names}
        return {"kind": _kind(type(value)), "fields": fields}
    if isinstance(value, tuple):
        return [_encode(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype.char in _TYPES:
        arrays[key] = value
        return {"array": key}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"{key} is a {type(value).__name__}, which a model file cannot hold.")


def _kind(cls: type) -> str:
    return getattr(cls, "kind", cls.__name__)


def _form(annotation: Any) -> Any:
    """An annotation without its parameters. It looks through `type` aliases, and NDArray is one in recent NumPy."""
    form = typing.get_origin(annotation) or annotation
    return _form(form.__value__) if hasattr(form, "__value__") else form


@dataclasses.dataclass
class _Decoder:
    """Rebuilds values from their JSON form, accepting only what the annotations allow."""

    archive: zipfile.ZipFile
    known: tuple[type, ...]
    name: str

    def decode(self, stored: Any, annotation: Any, key: str) -> Any:
        """`annotation` is None for the model itself, which may be of any known class."""
        union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
        for option in typing.get_args(annotation) if union else (annotation,):
            if build := self._builder(stored, option, key):
                return build()
        if annotation is None and isinstance(stored["kind"], str):
            raise _newer(self.name, f"it holds a model of the unknown kind {stored['kind'][:40]!r}")
        raise ValueError(f"{key} has the wrong type")

    def _builder(self, stored: Any, annotation: Any, key: str) -> Callable[[], Any] | None:
        """How to build the value, if what is stored has the annotated form."""
        form = _form(annotation)
        if isinstance(stored, dict) and "array" in stored:
            return (lambda: self._array(key)) if form is np.ndarray and stored["array"] == key else None
        if isinstance(stored, dict):
            if form is not None and not dataclasses.is_dataclass(form):
                return None
            classes = [cls for cls in self.known if form is None or issubclass(cls, form)] or [form]  # type: ignore[arg-type, list-item]
            cls = next((cls for cls in classes if _kind(cls) == stored["kind"]), None)
            return (lambda: self._dataclass(stored["fields"], cls, key)) if cls else None
        if isinstance(stored, list) and form is tuple:
            return lambda: self._tuple(stored, typing.get_args(annotation), key)
        if form is typing.Literal:
            return (lambda: stored) if stored in typing.get_args(annotation) else None
        if form is float and type(stored) in (int, float) and not math.isnan(stored):
            return lambda: float(stored)
        return (lambda: stored) if form is type(stored) and form is not float else None

    def _array(self, key: str) -> np.ndarray:
        array = _read_array(self.archive, key)
        if np.isnan(array).any():
            raise ValueError(f"{key} holds NaN")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def _tuple(self, stored: list[Any], annotations: tuple[Any, ...], key: str) -> tuple[Any, ...]:
        if annotations[-1] is Ellipsis:
            annotations = annotations[:1] * len(stored)
        if len(stored) != len(annotations):
            raise ValueError(f"{key} has {len(stored)} items instead of {len(annotations)}")
        return tuple(self.decode(item, annotations[index], f"{key}.{index}") for index, item in enumerate(stored))

    def _dataclass(self, stored: Any, cls: Any, key: str) -> Any:
        annotations = typing.get_type_hints(cls)
        names = [field.name for field in dataclasses.fields(cls) if field.init]
        if sorted(stored) != sorted(names):
            raise ValueError(f"{key} should have the fields {', '.join(names)}")
        return cls(**{name: self.decode(stored[name], annotations[name], f"{key}.{name}") for name in names})
