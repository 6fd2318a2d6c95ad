"""The default without strokes: a learnt guess, the levels that EM fits from it, and the neighbours, fused."""
