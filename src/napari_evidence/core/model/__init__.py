"""Models, results, the loop around a fit, and model files."""
