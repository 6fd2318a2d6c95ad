"""Tiles, lattices, samples and threads: how work on a scene is cut up and bounded."""
