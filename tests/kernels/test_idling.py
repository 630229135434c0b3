import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier import kernels
from jaxfourier.kernels.idling import unless_idle


def test_active_runs_get_what_they_would_alone_and_no_loop_waits_for_an_idle_one():
    def halvings(values, live):
        top = jax.jit(lambda: kernels.largest(values, live, count=1)[0][0])()
        return top, jax.lax.while_loop(lambda now: now[0] != 1, lambda now: (now[0] / 2, now[1] + 1), (top, 0))[1]

    values, live = jnp.float32([[2, -8, 64], [3, 3, 3], [1, 4, 2]]), jnp.int32([2, 3, 3])  # 3 never halves to 1
    run = jax.jit(jax.vmap(lambda active, *arrays: unless_idle(active, halvings, *arrays)))
    tops, turns = run(np.array([True, False, True]), values, live)
    assert tops.tolist() == [8, 0, 4] and turns.tolist() == [3, 0, 2]
