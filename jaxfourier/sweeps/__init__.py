"""Many runs at once: their grid, their batches on the devices, and their records on disk."""
