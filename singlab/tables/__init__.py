"""Tables of results: a YAML lists rows, seeds and columns, and the runner trains what is missing."""
