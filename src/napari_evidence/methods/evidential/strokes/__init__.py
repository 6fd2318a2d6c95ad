"""The default with seeds: the colours of the strokes, and nearness to them."""
