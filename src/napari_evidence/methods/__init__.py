"""The segmentation methods, each written once as a generator of iterations."""
