"""Ways to find the large Fourier coefficients of a function from queries."""
