"""The Python call that repeats a widget's result, in napari's console or any script that has `viewer`."""

from typing import Any

from napari.layers import Layer

from ..core.model.steps import Method
from .layers.snapshot import Snapshot
from .running.request import RunRequest, read
from .running.segmenting import Outcome
from .running.stepping import takes_stack


def read_layers(*images: Layer, stack: bool = False, **settings: Any) -> tuple[list[Any], dict[str, Any]]:
    """A method's positional and keyword arguments, read from layers as the widgets read them.

    `settings` are `axes`, `channels`, `more_channels`, and the layers `seeds`, `mask`, `prior` and `class_prior`.
    `stack` is for `shape_em`.
    """
    inputs = read(RunRequest.of(*images, **settings))
    return inputs.packed_images, inputs.arguments(stack=stack)


def python_call(method: Method[...], outcome: Outcome) -> str:
    """Passes the layers' data directly, unless some of it had to be selected, reshaped or resampled."""
    request, inputs, stack = outcome.request, outcome.inputs, takes_stack(method)
    arrays = inputs.overlays | inputs.priors
    if outcome.model_file:
        arrays.pop("prior", None)
    layers = {name: request.layers[name] for name in arrays}
    pairs = zip([*request.images, *layers.values()], [*inputs.images, *arrays.values()], strict=True)
    lines = ["import napari_evidence as ne"]
    if inputs.axes.is_packed and all(array is layer.data and layer.direct for layer, array in pairs):
        arguments = [f"{_quote(image)}.data" for image in request.images]
        arguments += [f"{name}={_quote(layer)}.data" for name, layer in layers.items()]
        arguments += [f"{name}={value!r}" for name, value in inputs.geometry(stack=stack).items() if value is not None]
    else:
        settings = [*map(_quote, request.images), f"axes={request.axes.letters!r}"]
        settings += ["stack=True"] * stack + [f"channels={request.channels}"] * (request.channels is not None)
        settings += [f"more_channels=[{', '.join(map(_quote, request.more_channels))}]"] * bool(request.more_channels)
        settings += [f"{name}={_quote(layer)}" for name, layer in layers.items()]
        lines += [f"from {__name__} import read_layers", f"images, arguments = read_layers({', '.join(settings)})"]
        arguments = ["*images", "**arguments"]

    if outcome.model_file:
        model = f"ne.load_model({str(outcome.model_file)!r})"
        if "sensitivity" in request.options and hasattr(outcome.result.model, "sensitivity"):
            model += f".with_sensitivity({request.options['sensitivity']!r})"
        return "\n".join([*lines, f"result = {model}.apply({', '.join(arguments)})"])
    arguments += [f"{name}={value!r}" for name, value in request.options.items() if value != method.options[name][1]]
    return "\n".join([*lines, f"result = ne.{method.__name__}({', '.join(arguments)})"])


def _quote(layer: Snapshot) -> str:
    return f"viewer.layers[{layer.name!r}]"
