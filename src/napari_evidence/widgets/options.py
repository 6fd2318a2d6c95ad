"""The controls for one method's options, made from its signature."""

from collections.abc import Callable
from typing import Any

from .base import Workbench
from .fields import button, option_field
from .naming import ClassNames


class OptionFields:
    def __init__(self, form: Workbench, knobs: tuple[str, ...], swap: Callable[[], None]) -> None:
        """The `knobs` are in plain view, in their order. The rest are folded away."""
        self._form, self._declared = form, form.method.options
        for name in dict.fromkeys([*knobs, *form.method.__signature__.parameters]):
            section = form.main_section if name in knobs else form.folded_section
            if name in ("prior", "class_prior"):
                form.inputs.add_layer(section, name)
            elif name == "class_names":
                tooltip = "Type a name for each class. Click its number to paint strokes of it."
                section.add(ClassNames(name=name, label="Names", tooltip=tooltip))
            elif name in self._declared:
                tooltip = "Exchange foreground and background. Of more classes, the next becomes the background."
                beside = [button("swap", "Swap background", tooltip, swap)] if name == "classes" else []
                section.add(option_field(name, *self._declared[name]), *beside)

    @property
    def values(self) -> dict[str, Any]:
        """An option that the chosen variant does not read is at its default."""
        return {
            name: self._form[name].value if self.is_read(name) else default
            for name, (_, default) in self._declared.items()
        }

    def is_read(self, name: str) -> bool:
        """Whether the chosen variant has any use for a field."""
        declared = self._declared
        variant = declared[name][0].variant if name in declared else "robust" if name == "class_prior" else None
        return variant is None or "variant" not in declared or self._form.variant.value == variant

    def disable_unused(self) -> None:
        form = self._form
        needs = {"scope": form.seeds.value is not None, "shared_model": "t" in (form.axes.value or "")}
        for name in (*self._declared, "class_prior"):
            if hasattr(form, name):
                form[name].enabled = self.is_read(name) and needs.get(name, True)
