"""Remake the README's picture: the default method on several of scikit-image's pictures."""

from pathlib import Path

import matplotlib.pyplot as plt
from skimage import data

import napari_evidence as ne
from napari_evidence.core.simulation import noisy_image

IMAGES = {
    "Coins": data.coins()[:, 40:343],
    "Vessels": data.retina(),
    "Shaded print": data.page()[:, :191],
    "Galaxies": data.hubble_deep_field()[200:600, 300:700],
    "40% salt and pepper": noisy_image(0.4)[0][:, 36:364],
}

if __name__ == "__main__":
    figure, axes = plt.subplots(2, len(IMAGES), figsize=(2 * len(IMAGES), 4.3), layout="constrained")
    for (above, below), (title, image) in zip(axes.T, IMAGES.items(), strict=True):
        above.imshow(image, "gray")
        above.set_title(title, size=10)
        below.imshow(ne.evidential_em(image, channel_axis=-1 if image.ndim == 3 else None).foreground, "gray")
        above.axis("off")
        below.axis("off")
    figure.savefig(Path(__file__).parents[1] / "docs/images/gallery.jpg", dpi=110)
