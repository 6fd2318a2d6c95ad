"""The learnt start: a small network's guess at what the objects are."""
