"""Plans: every size of a run, fixed before it starts."""

import math
from dataclasses import dataclass, field

import optax

from jaxfourier.core.checks import (
    check_budget,
    check_dense,
    check_fraction,
    check_integer,
    check_n,
    check_number,
    check_t,
    check_untraced,
)
from jaxfourier.core.sizes import power_above, power_below, round_up
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.learners import holdout, policy
from jaxfourier.learners.adaptive import Adaptive
from jaxfourier.learners.dense import PrimalDual
from jaxfourier.learners.measuring import room_for, samples_for_interval
from jaxfourier.learners.method import Measuring, Method
from jaxfourier.learners.rounding import THRESHOLDS
from jaxfourier.learners.textbook import Textbook
from jaxfourier.search.plain import proven_search
from jaxfourier.search.pool import COSETS

DEFAULT_DELTA = 0.05
MODES = ("sparse", "dense")
# Terms, and points on each coset of the pool. So few sizes let most settings share a compiled program.
_SIZES = ((256, 1 << 12), (512, 1 << 14), (1024, 1 << 16), (4096, 1 << 18), (8192, 1 << 20), (16384, 1 << 22))
_MOST_CALLS = 1 << 30  # calls of the oracle are counted in int32
_TEXTBOOK_HOLDOUT = 1 << 14
_TEXTBOOK_FINEST_EPS = 0.005  # a textbook plan does not know eps, and leaves room to measure down to this


@dataclass(frozen=True)
class Plan:
    """The sizes of a run. It is hashable, and no run under it asks more than `max_queries` points.

    The other fields are unstable: they may change in any release.
    """

    n: int
    mode: str
    t: float | None  # the largest that it is good for; None for any
    eps: float | None  # the smallest
    delta: float
    max_queries: int
    method: Method = field(repr=False)
    budget: int | None = field(repr=False, default=None)  # as it was asked for
    words_held: int = field(repr=False, default=0)  # roughly, where no limit on the sizes keeps them small


def make_plan(
    n: int,
    *,
    t: float,
    eps: float,
    delta: float = DEFAULT_DELTA,
    mode: str = "sparse",
    max_queries: int | None = None,
) -> Plan:
    """The plan that `agnostic_learn` makes by default. It is good for any smaller `t` and larger `eps` too.

    Make it yourself to run under `jit` or `vmap` over `t` and `eps`, or to vary them without compiling again.

    >>> make_plan(64, t=16, eps=0.02, max_queries=102_400).max_queries
    102400
    """
    n = check_n(n)
    t, eps, delta = _check_goal(t, eps, delta)
    check_mode(mode)
    method, queries = (_dense if mode == "dense" else _sparse)(n, t, eps, delta, max_queries)
    return Plan(n, mode, t, eps, delta, queries, method, max_queries and int(max_queries))


def textbook_plan(
    n: int,
    *,
    steps: int,
    eta: float | optax.Schedule,
    theta: float | None = None,
    delta: float = DEFAULT_DELTA,
) -> Plan:
    """Gopalan, Kalai and Klivans's loop to the letter, for `steps` steps of size `eta` (a number or a schedule).

    With `theta` it is the efficient loop, `P <- KM(proj(P - eta * KM(g, theta)), theta)`, with a new KM at
    each step. Without, it is the idealised `P <- proj(P - eta * g)` on all 2**n coefficients. It has no
    stopping rule, so its status is `STEP_LIMIT`.

    >>> textbook_plan(10, steps=100, eta=0.1).mode
    'dense'
    """
    n, steps = check_n(n), check_integer("steps", steps, 1)
    check_untraced(eta=eta, theta=theta, delta=delta)
    check_fraction("delta", delta)
    if not callable(eta):
        check_number("eta", eta, lambda v: v > 0, "a step size above 0, or an optax schedule")
        eta = float(eta)
    if theta is None:
        check_dense(n, "the dense textbook loop", "give theta, for the sparse loop")
        search, capacity = None, 1 << n
    else:
        check_number("theta", theta, lambda v: 0 < v <= 1, "above 0 and at most 1")
        search = proven_search(n, float(theta), delta / (2 * steps))
        capacity = min(min(steps, 4) * search.capacity, 1 << n)  # enough for any P with L2(P) <= 2
    measuring = room_for(_TEXTBOOK_FINEST_EPS, delta, holdout.BATCH)
    method = Textbook(
        n, steps, eta, search, float(theta or 0), capacity, _TEXTBOOK_HOLDOUT, THRESHOLDS, False, measuring
    )
    return _textbook(method, None, None, float(delta))


def provable_plan(n: int, *, t: float, eps: float, delta: float = DEFAULT_DELTA) -> Plan:
    """The textbook loop with the theorem's constants: error at most `opt_t + eps` with probability 1 - delta.

    It takes `1 / eps**2` steps of size `eps`, with KM at `theta = eps / (4 t)`. That is polynomial and huge:
    read `.max_queries` first. `agnostic_learn` refuses a plan that cannot fit.

    >>> f"{provable_plan(30, t=4, eps=0.2).max_queries:.0e}"
    '1e+10'
    """
    n = check_n(n)
    t, eps, delta = _check_goal(t, eps, delta)
    steps, thresholds = (math.ceil(round(size, 9)) for size in (1 / eps**2, 8 / eps))
    search = proven_search(n, eps / (4 * t), delta / (2 * steps))
    samples = round_up(57 * math.log(4 * (steps + 1) * thresholds / delta) / eps**2, holdout.BATCH)
    capacity = min(steps * search.capacity, 1 << n)
    measuring = room_for(eps, delta, holdout.BATCH)
    return _textbook(
        Textbook(n, steps, eps, search, 0.0, capacity, samples, thresholds, True, measuring), t, eps, delta
    )


def check_mode(mode: object) -> None:
    if mode not in MODES:
        raise ValueError(f"mode must be 'sparse' or 'dense', not {mode!r}")


def _check_goal(t: float, eps: float, delta: float) -> tuple[float, float, float]:
    check_untraced(t=t, eps=eps, delta=delta)
    check_t(t)
    check_fraction("eps", eps)
    check_fraction("delta", delta)
    return float(t), float(eps), float(delta)


def _textbook(method: Textbook, t: float | None, eps: float | None, delta: float) -> Plan:
    n, search = method.n, method.search
    each_step = search.queries(random=True) if search else 1 << n
    queries = method.step_limit * each_step + method.holdout_size + method.measuring.most_samples
    words = method.holdout_size * (4 + words_for(n)) + 3 * method.step_limit
    words += search.words_held + 8 * method.capacity * (1 + words_for(n)) if search else 0
    return Plan(n, "sparse" if search else "dense", t, eps, delta, queries, method, words_held=words)


def _sparse(n: int, t: float, eps: float, delta: float, budget: int | None) -> tuple[Method, int]:
    needed = policy.pool_needed(n, t, eps)
    capacity, largest = next((size for size in _SIZES if size[0] >= t / eps and size[1] >= needed), _SIZES[-1])
    if 1 << n <= 4 * capacity:  # a small cube's optimum fits its noise too, with most of its sets
        capacity = 1 << n
    first = max(capacity, WORD)
    batch = min(first, 1024)
    if budget is None:
        measuring = Measuring(batch, max(room_for(eps, delta, batch).most_calls, largest // batch))
        # Room for the largest pool, and for decoding two sets that are barely visible in it.
        learning = min((COSETS + 2 * n) * largest // batch, _MOST_CALLS)
        total = learning + measuring.most_calls
    else:
        budget = check_budget(budget, (COSETS + 1) * WORD, "it cannot both fit a hypothesis and measure it")
        batch = min(batch, max(power_below(budget / 32), WORD))
        total = min(budget // batch, _MOST_CALLS)
        measuring = room_for(eps, delta, batch, total)
        learning = total - min(round_up(samples_for_interval(eps, delta), batch) // batch, total // 4)
        first = min(first, max(power_below(learning * batch / (4 * COSETS)), batch))
        largest = min(largest, power_above(learning * batch / COSETS))
    return Adaptive(n, capacity, batch, first, largest, learning, total, measuring, step_limit=128), total * batch


def _dense(n: int, t: float, eps: float, delta: float, budget: int | None) -> tuple[Method, int]:
    check_dense(n, "dense mode", "use mode='sparse'")
    cube = 1 << n
    # Random labels: enough passes to know every point's likelier label, or every coefficient, whichever is fewer.
    wanted = power_above(min((0.35 / eps) ** 2, 8 * (power_above(max(t, 16)) / eps) ** 2 * math.log(2 * cube) / cube))
    passes, measuring = wanted, room_for(eps, delta, 1024)
    if budget is not None:
        budget = check_budget(budget, cube, f"dense mode asks all 2**{n} points, while sparse mode needs fewer")
        for_measuring = min(measuring.most_samples, max(budget // 4, min(cube, WORD)))
        passes = min(wanted, (budget - for_measuring) // cube)
        batch = min(power_below(for_measuring), 1024)
        measuring = room_for(eps, delta, batch, (budget - passes * cube) // batch)
    step_limit = min(power_above(max(32 / eps, 256)), 1 << 16)
    method = PrimalDual(n, passes, passes == wanted, measuring, step_limit)
    return method, max(passes * cube + measuring.most_samples, cube)
