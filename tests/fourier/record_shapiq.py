"""Writes shapiq_values.json, so that the tests need no shapiq. Run `python -m tests.fourier.record_shapiq`."""

import json
from pathlib import Path

import numpy as np

from tests import brute

N = 5
ORDERS = {"SV": [1], "BV": [1], "Moebius": [N], "SII": [2, 3], "k-SII": [2, 3], "FSII": [2, 3], "BII": [2, 3]}

if __name__ == "__main__":
    import shapiq

    coefficients = np.random.default_rng(1).normal(size=1 << N).round(2).tolist()
    terms = {brute.members(index): c for index, c in enumerate(coefficients)}
    values = {}
    for index, orders in ORDERS.items():
        for order in orders:
            exact = shapiq.ExactComputer(n_players=N, game=lambda kept: brute.evaluate(terms, 1.0 - 2 * kept))
            found = exact(index, order=order)
            values[f"{index} {order}"] = [round(float(found[members]), 6) for members in terms]
    record = {"shapiq": shapiq.__version__, "n": N, "coefficients": coefficients, "values": values}
    Path(__file__).with_name("shapiq_values.json").write_text(json.dumps(record) + "\n")
