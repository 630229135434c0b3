import jax
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.oracles.table import from_replicates
from tests import brute

KEY = jax.random.key(0)


def test_the_optimal_tree_matches_brute_force_and_is_smallest():
    for seed in range(6):
        table = brute.random_table(seed, 5) if seed else np.ones(32)
        table[: 5 * seed] = 1
        errors = [brute.best_tree_error(table, t) for t in range(1, 9)]
        for t, error in enumerate(errors, 1):
            best = jf.optimal_tree(jf.from_table(table), t=t)
            assert best.error == error == np.mean(brute.walk(best.tree, brute.cube(5)) != table)
            assert best.tree.leaves == 1 + errors.index(error)
        assert jf.optimal_tree(jf.from_table(table), t=10**9).error == 0


def test_the_optimal_tree_matches_the_reference(data, reference):
    wanted = {name: entry.get("output_0", {}).get("best_tree_error_by_leaves") for name, entry in reference.items()}
    wanted = {name: errors for name, errors in wanted.items() if errors}
    assert len(wanted) == 8
    for name, errors in wanted.items():
        f = jf.from_table(brute.read_truth(data / name))
        assert [float(jf.optimal_tree(f, t=t).error) for t in range(1, 17)] == pytest.approx(errors, abs=1e-6)


def test_twelve_inputs_and_sixteen_leaves():
    parity = brute.cube(12)[:, [0, 5, 8, 11]].prod(1)
    table = np.where(np.random.default_rng(0).random(4096) < 0.1, -parity, parity)
    best = jf.optimal_tree(jf.from_table(table), t=16)
    assert (brute.walk(best.tree, brute.cube(12)) == parity).all() and best.error == np.mean(table != parity)


def test_a_wide_circuit_needs_only_its_wired_inputs(data):
    f = jf.load_oracle(data / "epfl/adder.aig", 1)
    best, x = jf.optimal_tree(f, t=12), brute.uniform(0, 64, 256)
    a, b = x[:, :2] < 0, x[:, 128:130] < 0
    assert best.error == 0 and (brute.walk(best.tree, x) < 0).tolist() == list(a[:, 1] ^ b[:, 1] ^ a[:, 0] & b[:, 0])
    assert "b[1] (x129) = True" in str(best.tree)
    proof = jf.certify(KEY, f, t=4)
    assert (proof.lower_bound, proof.queries, proof.exact) == (0.25, 16, True)


def test_replicates_count_by_their_share():
    f = from_replicates(np.array([0, 0, 0, 1, 2, 3, 3]), np.array([1, 1, -1, -1, 1, -1, 1]), None, False)
    assert jf.optimal_tree(f, t=2).error == pytest.approx((1 / 3 + 1 / 2) / 4)
    assert (1 / 3 + 1 / 2) / 4 - 1e-5 < float(jf.certify(KEY, f, t=2).lower_bound) <= (1 / 3 + 1 / 2) / 4


def never(x):
    raise AssertionError("it asked before refusing")


TABLE = jf.from_table([1, 1, 1, -1])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: jf.optimal_tree(jf.from_python(never, 18), t=16), "limit is 17. Use fit_tree"),
        (lambda: jf.optimal_tree(jf.from_python(never, 5000), t=2), "reads 5,000 inputs"),
        (lambda: jf.optimal_tree(jf.from_python(never, 3, random=True), t=2), "random labels"),
        (lambda: jf.optimal_tree(jf.from_table([1, 0.5, 1, 1]), t=2), "must be \\+1 or -1"),
        (lambda: jf.optimal_tree(TABLE, t=2.5), "integer"),
        (lambda: jf.optimal_tree(never, t=2), "expected an oracle"),
        (lambda: jf.fit_tree(KEY, TABLE, t=2, eps=0), "eps must be"),
        (lambda: jf.fit_tree(KEY, jf.from_python(never, 64), t=2, eps=0.1, max_queries=100), "at least 128"),
        (lambda: jf.certify(KEY, TABLE, t=0), "at least 1"),
        (lambda: jf.certify(KEY, TABLE, t=2, delta=1), "delta must be"),
        (lambda: jf.certify(0, TABLE, t=2), "key must be"),
        (lambda: jax.jit(lambda: jf.optimal_tree(TABLE, t=2))(), "under jit"),
        (lambda: jax.jit(lambda f: jf.certify(KEY, f, t=2))(TABLE), "under jit"),
        (lambda: jax.vmap(lambda key: jf.fit_tree(key, TABLE, t=2, eps=0.1))(KEY[None]), "under jit or vmap"),
    ],
)
def test_bad_input_is_refused_at_once(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
