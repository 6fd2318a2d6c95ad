"""Use an installed napari-evidence as a newcomer would. The argument is the Qt binding to expect, or "none"."""

import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import version
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import tifffile

import napari_evidence
from napari_evidence.core.simulation import noisy_image

PROGRAMS = Path(sysconfig.get_path("scripts"))


def use_function_and_command():
    image, truth = noisy_image(0.2)
    labels = napari_evidence.evidential_em(image).labels
    assert (labels == truth).mean() > 0.99
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(Path(folder, "horse.tif"), image)
        subprocess.run([PROGRAMS / "napari-evidence", "segment", "horse.tif", "-o", "out"], cwd=folder, check=True)
        assert (tifffile.imread(Path(folder, "out", "horse_labels.tif")) == labels).all()


def open_widgets_and_samples():
    import napari
    import npe2

    subprocess.run([PROGRAMS / "npe2", "validate", "--imports", "napari-evidence"], check=True)
    offered = npe2.PluginManifest.from_distribution("napari-evidence").contributions
    viewer = napari.Viewer()
    for widget in offered.widgets:
        viewer.window.add_plugin_dock_widget("napari-evidence", widget.display_name)
    for sample in offered.sample_data:
        assert viewer.open_sample("napari-evidence", sample.key)
    viewer.close()
    print(f"Opened {len(offered.widgets)} widgets and {len(offered.sample_data)} samples.")


if __name__ == "__main__":
    assert Path(napari_evidence.__file__).is_relative_to(sys.prefix)
    assert files("napari_evidence").joinpath("py.typed").is_file()
    bindings = [name for name in ("PyQt5", "PyQt6", "PySide2", "PySide6") if find_spec(name)] or ["none"]
    assert bindings == sys.argv[1:], bindings
    print(", ".join(f"{name} {version(name)}" for name in ("napari", "numpy", "numba", "dask", "zarr", "tifffile")))
    use_function_and_command()
    if bindings != ["none"]:
        open_widgets_and_samples()
