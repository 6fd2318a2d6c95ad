"""The default without seeds. Start at `fit.py`, which gives the `model.py` that every image is segmented with."""
