import jax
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
        ({"max_queries": 1e5}, "integer"),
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


@pytest.mark.parametrize("n", [1, 5, 12, 1000])
def test_every_budget_that_is_accepted_is_kept(n):
    for budget in (160, 161, 255, 1000, 4097, 10**5, 10**7, 10**13):
        for eps in (0.001, 0.02, 0.6):
            plan = jf.make_plan(n, t=16, eps=eps, max_queries=budget)
            sizes = plan.method
            assert sizes.total_calls * sizes.batch == plan.max_queries <= budget
            assert 4 * sizes.first_pool <= sizes.learning_calls * sizes.batch < plan.max_queries
            assert sizes.batch <= sizes.first_pool <= sizes.largest_pool
            if n <= 12 and budget >= 1 << n:
                assert jf.make_plan(n, t=16, eps=eps, mode="dense", max_queries=budget).max_queries <= budget
