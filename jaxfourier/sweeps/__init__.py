"""Many runs at once: their grid, their lanes on the devices, and their records on disk."""
