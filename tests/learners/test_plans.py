import itertools

import jax
import numpy as np
import pytest

import jaxfourier as jf

KEY = jax.random.key(0)
NEVER_ASKED = jf.from_python(pytest.fail, 64)
PLAN = jf.make_plan(64, t=8, eps=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"t": 0.5}, "t must be"),
        ({"t": float("nan")}, "t must be"),
        ({"t": [4, 8]}, "one number"),
        ({"eps": 1e-200}, "float32"),
        ({"eps": 0}, "eps must be"),
        ({"eps": "0.1"}, "eps must be"),
        ({"delta": 1}, "delta must be"),
        ({"mode": "exact"}, "'sparse' or 'dense'"),
        ({"mode": "dense"}, "n = 64.*sparse"),
        ({"max_queries": 10}, "too small.*at least 160"),
        ({"max_queries": 1000.5}, "integer"),
        ({"plan": PLAN, "t": 9}, "conflicts"),
        ({"plan": PLAN, "eps": 0.01}, "conflicts"),
        ({"plan": PLAN, "delta": 0.01}, "conflicts"),
        ({"plan": PLAN, "mode": "dense"}, "conflicts"),
        ({"plan": PLAN, "max_queries": 1000}, "conflicts"),
        ({"plan": jf.make_plan(10, t=8, eps=0.05)}, "n = 10"),
    ],
)
def test_refuses_bad_arguments_before_asking(options, cause):
    with pytest.raises(ValueError, match=cause):
        jf.agnostic_learn(KEY, NEVER_ASKED, **{"t": 8, "eps": 0.05} | options)


def test_refuses_what_is_no_oracle_and_tracing_without_a_plan():
    with pytest.raises(ValueError, match="from_jax"):
        jf.agnostic_learn(KEY, abs, t=8, eps=0.05)
    with pytest.raises(ValueError, match="make_plan"):
        jax.jit(lambda t: jf.agnostic_learn(KEY, NEVER_ASKED, t=t, eps=0.05))(8.0)


def test_plans_are_values():
    assert len({PLAN, jf.make_plan(64, t=8.0, eps=0.05), jf.make_plan(64, t=16, eps=0.05)}) == 2


@pytest.mark.parametrize(("mode", "budget"), [("sparse", 161), ("sparse", 1e3), ("dense", 97)])
@pytest.mark.slow
def test_a_budget_is_kept_and_every_query_is_counted(mode, budget):
    asked, rng = [], np.random.default_rng(0)
    f = jf.from_python(lambda x: asked.append(len(x)) or rng.choice([-1, 1], len(x)), 5, random=True)
    fit = jf.agnostic_learn(KEY, f, t=2, eps=0.1, mode=mode, max_queries=budget)
    assert budget / 2 < sum(asked) == fit.queries <= budget and fit.status == jf.Status.BUDGET_SPENT


@pytest.mark.parametrize("n", [1, 5, 12, 1000])
def test_no_plan_promises_more_than_its_budget(n):
    for budget, eps in itertools.product((160, 161, 255, 1000, 4097, 10**5, 10**7, 10**13), (0.001, 0.02, 0.6)):
        for mode in ["sparse", "dense"][: 1 + (n <= 12 and budget >= 1 << n)]:
            assert jf.make_plan(n, t=16, eps=eps, mode=mode, max_queries=budget).max_queries <= budget
