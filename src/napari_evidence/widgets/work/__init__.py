"""Save the work on an image, and take it up again."""
