"""Everything that knows napari.

Each widget is a short file on `method.MethodWidget` or `base.Workbench`. `layers` reads and writes napari layers,
`running` is what happens off the main thread, and `panels` are the tabs under the Run button.
"""
