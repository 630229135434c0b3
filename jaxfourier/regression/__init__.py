"""Sparse polynomials for real values, from samples or from a budget of queries."""
