"""The tabs that use a finished result."""
