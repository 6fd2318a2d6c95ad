"""A stored model keeps giving the same labels."""

import pytest
from make_golden import FOLDER, load_case
from scenes import agreement

from napari_evidence import load_model
from napari_evidence.methods.loading import MODELS


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in FOLDER.glob("*.model.npz")))
def test_a_stored_model_gives_its_stored_labels(name):
    images, options, labels = load_case(FOLDER / f"{name}.case.npz")
    # The published variants and the baselines are exact, though another processor may round a near tie the other way.
    least = (
        0.9995 if name.removesuffix("-2") in ("published", "shape-published", "mixture", "kmeans-per-image") else 0.98
    )
    assert agreement(load_model(FOLDER / f"{name}.model.npz").apply(*images, **options).labels, labels) > least


def test_every_kind_of_model_is_stored():
    models = [load_model(path) for path in FOLDER.glob("*.model.npz")]
    assert {type(part) for model in models for part in (model, *getattr(model, "models", ()))} == set(MODELS)
