"""What users meet at the prompt, in their editor and in their type checker."""

import inspect
import pydoc
import re
from pathlib import Path

import pytest

import napari_evidence as ne

SCRIPT = """
import numpy as np
import napari_evidence as ne

image = np.zeros((8, 8))
result = ne.evidential_em(image, variant="published")
result.model.save("model.npz")
print(ne.load_model("model.npz").apply(image, adapt=True).uncertainty, ne.__version__.split("."))
print(ne.shape_em([image]).prior, ne.kmeans.options, next(ne.detect_change.steps(image, image)).preview().labels)
ne.evidential_em(image, variant="robsut")  # wrong
print(result.uncertanity)  # wrong
result.model.aply(image)  # wrong
"""


def test_a_type_checker_finds_the_mistakes_in_a_script_and_nothing_else(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(Path(ne.__file__).parents[1]))
    (tmp_path / "script.py").write_text(SCRIPT)
    report = api.run(["--follow-imports=silent", "--config-file=", str(tmp_path / "script.py")])[0]
    wrong = [number for number, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")]
    assert [int(line) for line in re.findall(r"script\.py:(\d+): error", report)] == wrong, report


@pytest.mark.parametrize("name", ["evidential_em", "shape_em", "kmeans", "gaussian_mixture", "detect_change"])
def test_help_shows_the_signature_and_explains_every_parameter(name):
    method = getattr(ne, name)
    assert inspect.isfunction(method)
    assert "max_iterations: int = 100" in pydoc.render_doc(method, renderer=pydoc.plaintext)
    section = inspect.getdoc(method).split("----------\n")[1].split("\n\n")[0]
    explained = ", ".join(line for line in section.splitlines() if not line.startswith(" ")).split(", ")
    assert sorted(explained) == sorted(inspect.signature(method).parameters)
