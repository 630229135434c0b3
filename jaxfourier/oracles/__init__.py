"""Functions on the hypercube that can be queried."""
