"""The algorithms as they were published. docs/theorem.md maps the papers to them."""
