"""Tables of measurements: from cells to inputs and a label."""
