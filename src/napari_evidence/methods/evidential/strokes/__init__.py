"""The default with seeds: one fusion of what the classes look like, and of where their strokes lie."""
