"""The sources of evidence that methods fuse, one to a module."""
