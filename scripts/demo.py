"""Open napari and segment a photograph of coins in uneven light. scripts/demo installs what this needs."""

import argparse
from pathlib import Path

import napari
from driving import open_widget, screenshot, settle

parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
parser.add_argument("--screenshot", type=Path, metavar="FILE", help="save the window and exit")
picture = parser.parse_args().screenshot

viewer = napari.Viewer()
viewer.open_sample("napari-evidence", "coins")
widget = open_widget(viewer, "Evidential EM")
widget.tabs.setCurrentIndex(1)
widget.run.native.click()
if picture is None:
    napari.run()
else:
    settle(widget)
    if widget.outcome is None:
        raise SystemExit(widget.status.value)
    screenshot(viewer, widget).save(picture)
    viewer.close()
