"""Every bound: each goes from fresh labels and a delta to a number. docs/proofs.md and docs/trees.md derive them.

Nothing here depends on a heuristic. The callers choose sizes and variables, which can make a bound weak but not wrong.
"""
