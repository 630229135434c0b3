"""How a run ended."""

import enum

RUNNING = -1  # held in a loop's state only; no result carries it


class Status(enum.IntEnum):
    """How a run ended. A result's `.status` is an int32 array: compare it with `==`.

    - `CONVERGED`: the stopping rule fired.
    - `BUDGET_SPENT`: the run needed more queries than it was allowed.
    - `STEP_LIMIT`: the plan's steps ran out first.
    - `CAPACITY_FULL`: the run needed more terms or samples than the plan has room for,
      or a traced `t` or `eps` lay outside the plan.
    - `BAD_ORACLE`: a traced run met a value that the oracle must not give.
    """

    CONVERGED = 0
    BUDGET_SPENT = 1
    STEP_LIMIT = 2
    CAPACITY_FULL = 3
    BAD_ORACLE = 4


def status_name(status: object) -> str:
    """The lower-case name that records, JSON and printed results use."""
    return Status(int(status)).name.lower()  # type: ignore[call-overload]
