"""From labels to numbers: objects, their tables, and scores against a truth."""
