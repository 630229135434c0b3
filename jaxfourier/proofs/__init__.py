"""Lower bounds on opt_t that run inside the engine. docs/proofs.md derives them."""
