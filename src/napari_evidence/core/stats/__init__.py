"""Gaussians, noise, windows and the fusion of evidence."""
