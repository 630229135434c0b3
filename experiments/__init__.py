"""Benchmarks and studies. They use only the public API of jaxfourier."""
