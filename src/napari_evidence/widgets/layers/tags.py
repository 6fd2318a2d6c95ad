"""What this plugin notes in a layer's metadata."""

from typing import Any

from napari.layers import Layer

TAG = "napari_evidence"


def tag_of(layer: Layer) -> dict[str, Any]:
    return layer.metadata.get(TAG, {})


def role_of(layer: Layer) -> str | None:
    return tag_of(layer).get("role")
