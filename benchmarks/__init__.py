"""Timings of napari-evidence beside its peers. Run `python -m benchmarks --help` in the checkout."""
