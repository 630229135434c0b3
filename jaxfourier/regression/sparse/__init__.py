"""A few terms, found by a search."""
