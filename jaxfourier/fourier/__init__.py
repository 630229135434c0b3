"""Points, sets, the Walsh-Hadamard transform, polynomials and their projection."""
