"""The tables of docs/accuracy.md. Each task has a `table`, a `mean` that sums it up, and `ABLATIONS`."""
