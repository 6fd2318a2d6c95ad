"""Makes the weights of the starting guess from generated scenes: `python -m training`."""
