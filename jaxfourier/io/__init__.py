"""File formats. No other folder knows them."""
