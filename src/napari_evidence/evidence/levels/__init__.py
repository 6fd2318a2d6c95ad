"""Appearance as a source of evidence: the level of each class, under shading that varies over the image."""
