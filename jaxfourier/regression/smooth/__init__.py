"""Many small terms, from a Gaussian process."""
