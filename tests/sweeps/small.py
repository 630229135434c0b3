"""Sweeps so small that they share a few programs."""

import jaxfourier as jf
from tests import brute

TABLE = brute.random_table(0, 4)
F = jf.from_table(TABLE)
SETTINGS = {"t": [1, 2], "eps": 0.05, "mode": "dense"}


def noisy_tree(key):
    return jf.with_flips(key, jf.random_tree(key, 4, 4), 0.2)


def counted(asked, table=TABLE):
    return jf.from_python(lambda b: asked.append(len(b)) or table[b @ [1, 2, 4, 8]], 4, bits=True)


def sweep(oracle=F, seeds=range(3), **options):
    return jf.sweep(oracle, seeds=seeds, **SETTINGS | options)
