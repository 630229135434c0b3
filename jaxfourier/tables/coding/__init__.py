"""From columns of levels, sequences or mutations to inputs of two values."""
