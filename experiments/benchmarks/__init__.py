"""`python -m experiments.benchmarks`: every mark, with its peer measured in the same run."""
